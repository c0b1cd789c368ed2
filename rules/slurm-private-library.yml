id: slurm-private-library
severity: warning
profile: post-build
tags: [scheduler, scheduler-library]
summary: Software outside Slurm links one of Slurm's private libraries
explanation: |
  `libslurmfull.so` and `libslurm_pmi.so` have no version in their names, and their interface may
  change in any release. After an upgrade the program still loads, and then misreads structures or
  misses a symbol. `libslurmfull.so` also exports generic names such as `error` and `list_create`.
check: scheduler.slurm_private_library
when: [scheduler-client, mpi-provider]
data:
  names: [libslurmfull.so, libslurm_pmi.so]
message: "{user} links Slurm's private {name}"
run_time: a crash or an undefined symbol after any Slurm upgrade
fix: "{remedy}"
