id: mpi-fortran-mangling
severity: error
profile: post-build
tags: [mpi, abi]
summary: Fortran code has its own MPI_IN_PLACE, which the MPI does not recognise
explanation: |
  An MPI exports its Fortran routines in every name mangling, so code that is compiled with
  -fsecond-underscore or -fno-underscoring links. MPI_IN_PLACE, however, is a variable in a COMMON
  block, which the MPI knows under one name and recognises by address. Under another name, or hidden
  by a version script, the block is a second copy, and the MPI reads it as an ordinary buffer.

  It is an error if the code refers to its copy, and a warning if the file does not show whether it
  does. MPI_BOTTOM and MPI_STATUSES_IGNORE fail in the same way.
check: mpi.fortran_sentinels
when: [mpi-provider]
data:
  # The offset of MPI_IN_PLACE in each block: Open MPI's, and the MPICH family's.
  blocks: {mpi_fortran_in_place: 0, mpipriv1: 4}
  # Those that accept MPI_IN_PLACE.
  routines:
    [mpi_allreduce, mpi_reduce, mpi_allgather, mpi_allgatherv, mpi_gather, mpi_gatherv, mpi_scatter,
     mpi_scatterv, mpi_alltoall, mpi_alltoallv, mpi_alltoallw, mpi_reduce_scatter,
     mpi_reduce_scatter_block, mpi_scan, mpi_exscan, mpi_iallreduce, mpi_ireduce, mpi_iallgather,
     mpi_iallgatherv, mpi_igather, mpi_igatherv, mpi_iscatter, mpi_iscatterv, mpi_ialltoall,
     mpi_ialltoallv]
message: "{caller} has another Fortran name mangling than {mpi}, and so its own MPI_IN_PLACE"
run_time: no message; a collective with MPI_IN_PLACE returns zeros or garbage, or crashes
fix: >-
  recompile {caller} with the MPI's compiler wrapper, without options that change external names
  (-fsecond-underscore, -fno-underscoring, -ff2c, -assume 2underscores, -names uppercase)
cases:
  unproven: {severity: warning}
  unused:
    severity: info
    run_time: none while the code does not use MPI_IN_PLACE, MPI_BOTTOM or MPI_STATUSES_IGNORE
  hidden:
    message: "{caller} hides its copy of MPI_IN_PLACE from {mpi}"
    fix: relink {caller} with the listed COMMON block under `global:` in its version script
