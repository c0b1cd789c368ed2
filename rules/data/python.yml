# Modules whose package ships one build for each implementation of a library, and selects it with
# an import hook. The hook opens the first of `libraries` in the prefix's `lib` or on the loader's
# path. `library_variable` replaces that search, and `variant_variable` names the build.
python_variants:
  mpi4py.MPI:
    libraries: [libmpi.so, libmpi.so.12, libmpi.so.40]
    library_variable: MPI4PY_LIBMPI
    variant_variable: MPI4PY_MPIABI
    aliases: {impi: mpich, open mpi: openmpi, open-mpi: openmpi}
