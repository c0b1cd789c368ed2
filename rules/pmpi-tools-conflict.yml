id: pmpi-tools-conflict
severity: warning
profile: post-build
tags: [mpi, interposition]
summary: One PMPI tool takes MPI_Init from another whose other wrappers still run
explanation: |
  A profiling tool defines `MPI_Init` and calls `PMPI_Init`, so only the first tool in load order
  sees that call. The second still gets the functions that the first does not wrap, and runs them on
  state that it never initialised. The same holds for `MPI_Finalize`, where a tool writes its output.

  Not reported: a first tool that calls the next `MPI_Init` through `dlsym`, and a second tool that
  also wraps `PMPI_Init`.
symptoms: [Segmentation fault]
check: mpi.profiling_tools
when: [mpi-wrapper]
supersedes: [symbol-interposed, library-embedded]
data:
  # An MPI or its Fortran library defines these, and a tool does not.
  implementation_symbols: [PMPI_Comm_rank, pmpi_comm_rank_, pmpi_comm_rank, pmpi_comm_rank__]
  phases:
    init: [MPI_Init, MPI_Init_thread, mpi_init_, mpi_init_thread_]
    finalize: [MPI_Finalize, mpi_finalize_]
message: "{first} takes {function} from {second}, whose other MPI wrappers stay bound"
fix: link or preload only one of {first} and {second} in a run, or stack them with PnMPI
cases:
  init:
    run_time: a crash or hang in a wrapper of {second}, which was never initialised
  finalize:
    run_time: no message; {second} never writes its output
