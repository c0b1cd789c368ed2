id: library-overridden
severity: warning
tags: [search-path, environment]
summary: LD_LIBRARY_PATH replaces a library that a file's RUNPATH names
explanation: |
  LD_LIBRARY_PATH comes before RUNPATH, so a module can substitute another build of a library that
  the program was linked with. Replacing a system library is how modules work, and is `info`. A copy
  of the same build is not reported.
check: search.library_path
data: {effect: replaces}
message: LD_LIBRARY_PATH replaces the {name} that {needed_by} was linked with
run_time: no message; the program runs with another build of the library
fix: >-
  take {directory:q} out of LD_LIBRARY_PATH, or relink {needed_by} with -Wl,--disable-new-dtags so
  that its own path comes first
cases:
  system:
    severity: info
    message: LD_LIBRARY_PATH replaces the system's {name}
    fix: if that is not intended, take {directory:q} out of LD_LIBRARY_PATH
