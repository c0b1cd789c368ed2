id: scr-resource-manager
severity: warning
tags: [scheduler]
summary: libscr was built for another resource manager
explanation: |
  SCR takes the job's id from the one variable that `SCR_RESOURCE_MANAGER` chose at build time.
  Under `-v` the rule also confirms a match. `mpi-mixed` says whether libscr was built for this MPI.

  `Failed to read username or jobname from environment` is not a link fault: `SCR_JOB_NAME` is
  unset. Set it, or set `SCR_LOG_ENABLE=0`. Open MPI's `exiting without calling "finalize"` only
  follows from a process exiting early.
symptoms:
  - Failed to record jobid
  - Failed to read username or jobname from environment
  - Failed to read username or prefix from environment
  - exiting without calling "finalize"
check: scheduler.scr_resource_manager
when: [scr]
data:
  managers:
    SLURM: {variables: [SLURM_JOBID, SLURM_JOB_ID], schedulers: [slurm]}
    APRUN: {variables: [PBS_JOBID], schedulers: [openpbs, torque]}
    LSF: {variables: [LSB_JOBID], schedulers: [lsf]}
    FLUX: {variables: [FLUX_JOB_ID], schedulers: [flux]}
message: "{library} was built for {built_for}, but this site runs {site}"
run_time: every job has the id "defjobid", so jobs share one cache directory
fix: "{rebuild}set SCR_JOB_ID in each job"
cases:
  aborts:
    severity: error
    run_time: '"Failed to record jobid"'
  matches:
    severity: info
    message: "{library} was built for {built_for}, which matches this site's {site}"
    run_time: ""
    fix: nothing; "Failed to read username or jobname" only means that SCR_JOB_NAME is unset
  unneeded:
    severity: info
    message: "{library} was built for {built_for}, so under {site} it takes its job id from SCR_JOB_ID"
    run_time: ""
    fix: set SCR_JOB_ID in each job
