id: mpi-mixed
severity: error
profile: post-build
tags: [mpi]
summary: Parts of different MPIs are in one process
explanation: |
  Open MPI, the MPICH family, HPE MPT and the standard ABI give handles and constants different
  values. An MPI is recognised by its contents, since several share a soname. The rule reports:

  - two MPIs in one process, which is a warning if they share an ABI;
  - a program or library, MKL's BLACS included, that was compiled for another family than it loads,
    even if it was linked with that one;
  - Fortran, C++ or run-time libraries or components from another installation than the C library;
  - a serial stub, such as MUMPS's libmpiseq, beside a real MPI.
symptoms:
  - Invalid communicator
  - MPI_ERR_COMM
  - Attempting to use an MPI routine before initializing
  - was called before MPI_INIT was invoked
  - "undefined symbol: ompi_"
check: mpi.mixed
when: [mpi-provider]
supersedes: [missing-symbol, symbol-interposed, library-duplicated, library-overridden, library-embedded]
message: "{first} and {second} are both loaded"
run_time: '"Invalid communicator", or a crash in the first MPI call'
fix: "{remedy}"
cases:
  same-abi:
    severity: warning
    run_time: every call goes to {first}
  compiled:
    message: "{user} was compiled for {family}, but loads {mpi}"
    run_time: '"Invalid communicator", "undefined symbol: ompi_...", or a crash in the first MPI call'
  parts:
    message: "{mpi} is loaded with {part} of another installation"
    run_time: an undefined symbol, or a failure in MPI_Init
  parts-alike:
    severity: warning
    message: "{mpi} is loaded with {part} of another installation"
    run_time: nothing, as long as the two builds agree on their internal interface
  stub:
    message: the serial stub {stub} interposes the MPI functions of {mpi}
    run_time: '"Attempting to use an MPI routine before initializing", or every task is rank 0'
    fix: &parallel link {user} with the parallel build of what needs {stub}, and drop the stub
  stub-behind:
    message: "{mpi} interposes the functions of the serial stub {stub}"
    run_time: '"Invalid communicator", or a crash, since the stub''s handles are invalid in that MPI'
    fix: *parallel
  stub-separate:
    severity: warning
    message: "the serial stub {stub} is loaded beside {mpi}, which gets none of its handles"
    run_time: nothing, unless its users start or stop that MPI while other code needs it
    fix: *parallel
