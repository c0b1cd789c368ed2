id: archive-conflict
severity: warning
profile: post-build
tags: [archives, symbols]
summary: Two static archives on one link line define a name differently
explanation: |
  Name the archives in the order of the link line: `linkaudit liba.a libb.a`. A linker takes the first
  definition that it extracts. The later archive's code then uses that one with no diagnostic, or the
  link fails if its own member is extracted for another symbol. The linked program keeps no trace of
  the displaced definition.

  Definitions with equal bytes and relocations are not reported, nor weak, COMDAT and common symbols,
  nor names that are meant to be replaced. It is an error if the later archive uses the name and gets
  another kind of symbol, or a smaller variable.
symptoms: [multiple definition of, "error: duplicate symbol"]
when: [archive]
check: archives.conflict
message: "{earlier} and {later} define {names} differently"
run_time: wrong results or a crash; or "multiple definition" when linking
fix: >-
  rename each such symbol in one archive (objcopy --redefine-sym {symbol:q}=NEW_NAME {later:q}) or
  make it static; if the archives are two builds of one library, link only one
cases:
  incompatible:
    severity: error
    message: "{earlier} replaces {names} of {later} with another kind or size of symbol"
