id: condor-dedicated-scheduler
severity: warning
tags: [scheduler, mpi]
summary: HTCondor's DedicatedScheduler is set but not advertised
explanation: |
  An MPI job that stays idle is not a link fault. The parallel universe uses only execute nodes that
  set `DedicatedScheduler = "DedicatedScheduler@SCHEDD"` and list that name in `STARTD_ATTRS`, and
  only for jobs submitted to that schedd. The rule reads this node's configuration. On a submit host
  the setting is normally absent, which is `info`.

  Current releases list the name in their built-in `SYSTEM_STARTD_ATTRS`, which is enough. That
  default is read from the installed libcondor_utils.
symptoms: [Analysis is meaningless for MPI universe jobs]
check: scheduler.condor_dedicated
when: [mpi-provider]
message: DedicatedScheduler is set on this node, but STARTD_ATTRS does not advertise it
run_time: parallel jobs stay idle, unless HTCondor's built-in SYSTEM_STARTD_ATTRS lists the name
fix: add the line STARTD_ATTRS = $(STARTD_ATTRS), DedicatedScheduler and run condor_reconfig
cases:
  malformed:
    message: DedicatedScheduler is not a quoted string of the form "DedicatedScheduler@SCHEDD"
    fix: write DedicatedScheduler = "DedicatedScheduler@SCHEDD", with the schedd's full name
    run_time: parallel jobs stay idle
  unset:
    severity: info
    message: this node's HTCondor configuration has no DedicatedScheduler
    run_time: parallel jobs stay idle if the execute nodes have none either
    fix: run the same audit on an execute node
