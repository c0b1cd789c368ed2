id: slurm-conf-unreadable
severity: error
profile: post-build
tags: [scheduler]
summary: slurm.conf cannot be read to its end
explanation: |
  The file, or one that it includes, is missing, unreadable, includes itself or has a line that is
  not `key=value`. That is an error for a program that calls libslurm, and a warning for any other
  MPI program. The other rules continue with the part that could be read.
symptoms:
  - Parse error in file
  - '"Include" failed in file'
  - retrying in 1sec up to 60sec
  - Could not establish a configuration source
  - Unable to process configuration file
check: scheduler.slurm_conf_readable
when: [scheduler-client, mpi-provider]
message: "slurm.conf cannot be read: {problem}"
run_time: '"Unable to process configuration file"; a missing file is first awaited for 60 seconds'
fix: correct {path}, or the Include or SLURM_CONF that names it
cases:
  site:
    severity: warning
  elsewhere:
    severity: warning
    message: "{library} looks for {built_in}, not for this site's slurm.conf"
    run_time: '"Could not establish a configuration source", or a wait of 60 seconds'
    fix: export SLURM_CONF={path:q}, or use the site's own libslurm
