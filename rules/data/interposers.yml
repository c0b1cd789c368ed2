# Kinds of library for the rules about interposers that interfere.
libraries:
  allocator:
    defines: [malloc]
  dlopen-provider:
    defines: [dlopen]
  unwinder:
    defines: [_Unwind_GetLanguageSpecificData, _Unwind_GetIP, _Unwind_SetIP]
  # Copies of libgcc's unwinder, which share one layout of _Unwind_Context.
  gcc-unwinder:
    defines: [__register_frame_info_table_bases]
    soname: [libgcc_s*]
  # A PMPI tool, or the MPI itself.
  mpi-wrapper:
    defines: [MPI_Init, MPI_Init_thread, MPI_Finalize, mpi_init_, mpi_init_thread_, mpi_finalize_]
