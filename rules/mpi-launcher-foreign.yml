id: mpi-launcher-foreign
severity: warning
tags: [mpi]
summary: The mpirun on PATH belongs to another MPI
explanation: |
  Open MPI's launcher and Hydra do not start each other's programs. Two installations of one family
  usually do, but the launcher then has its own defaults and its own scheduler support.

  It is `info` for an installed program with its own MPI, unless something shows that it is launched
  in this environment: a module, `--launch`, or its directory or its MPI's on a search path.
symptoms: [rank 0 of 1, No PMIx server was reachable]
check: mpi.launcher
when: [mpi-provider]
message: "{command} on PATH cannot start programs of {mpi}"
run_time: MPI_Init aborts, or every task is rank 0 of 1
fix: launch with {own}, or load the module of {mpi} last
cases:
  compatible:
    message: &other "{command} on PATH is from another installation than {mpi}"
    run_time: ""
  other-environment:
    severity: info
    message: *other
    run_time: MPI_Init may abort, or every task be rank 0 of 1, unless PATH is changed first
  works:
    severity: info
    message: *other
    run_time: ""
