id: slurm-conf-unknown-key
severity: error
profile: post-build
tags: [scheduler]
summary: slurm.conf has a key that the program's libslurm does not know
explanation: |
  libslurm parses slurm.conf inside the program that calls it, and fails at a key from another
  release, even though the daemons accept the file. The known keys are read from the library's own
  tables, for the top level and for node and partition lines. An unknown value is not predicted.

  A library that nothing calls reads no configuration, and is not reported.
symptoms:
  - Parsing error at unrecognized key
  - Unable to process configuration file
  - something wrong with opening/reading conf file
check: scheduler.slurm_conf_keys
when: [scheduler-client, mpi-provider]
message: "{library} of {theirs} does not know {keys} in slurm.conf"
run_time: '"Parsing error at unrecognized key: {key}"'
fix: "{remedy}"
cases:
  current:
    fix: correct or remove {key} in {place}; this is the site's own library
