# MKL, BLAS, OpenMP and HDF5. docs/writing-rules.md describes the keys.

messages:
  mkl-layer:
    match: ["MKL FATAL ERROR: Cannot load", Cannot load libmkl_,
            cpu specific dynamic library is not loaded]
    meaning: MKL could not open the library that holds its code for this processor
    causes:
      mkl-layers-hidden: MKL's layers were loaded with dlopen, so their symbols are not global
    look: [whether that file is installed beside libmkl_core.so]
  blas-parameter:
    match: [parameter number * had an illegal value, Parameter * was incorrect on entry to]
    kind: maybe
    meaning: BLAS or LAPACK rejected an argument
    causes:
      blas-integer-width: 32-bit and 64-bit integer interfaces are mixed
    look: ["the argument itself: a leading dimension that is too small, or NaN in the input"]
  metis-input:
    match: ["Input Error: Incorrect", Memory allocation failed for * Requested size]
    kind: maybe
    meaning: METIS rejected an option, or asked for more memory than there is
    causes:
      metis-integer-width: 32-bit and 64-bit index widths are mixed
    look: ["the options passed, and the job's memory limit"]
  openmp-twice:
    match: ["OMP: Error #15", multiple copies of the OpenMP runtime have been linked,
            Found Intel OpenMP * and LLVM OpenMP]
    meaning: a second OpenMP run-time has started; KMP_DUPLICATE_LIB_OK only hides that
    causes: {openmp-duplicated: }
    look: [the second may come with a plugin or Python extension; name it with --dlopen]
  hdf5-version:
    match: [HDF5 library version mismatched, HDF5 header files used to compile this application do not match]
    meaning: code compiled with one release's headers has loaded another release of HDF5
    causes:
      library-duplicated: two releases of HDF5 are loaded
      library-embedded: another library holds a copy of HDF5
      library-overridden: LD_LIBRARY_PATH selects another build
    look: ["the two versions in the message: one soname can cover several releases"]
    fix: rebuild with the headers of the library that loads, or load the release that it was built with
  mkl-threading:
    match: [is incompatible with libgomp]
    meaning: MKL's Intel threading layer is selected, and GNU OpenMP is already loaded
    causes: {openmp-duplicated: }
    fix: set MKL_THREADING_LAYER=GNU
  mkl-symbol:
    match: ["undefined symbol: mkl_{}"]
    subject: symbol
    exclusive: true
    meaning: MKL's interface, threading and core layers are not all loaded globally, or are of different releases
    causes:
      mkl-layers-hidden: {why: "the layers were loaded with dlopen, so their symbols are not global", named: false}
      missing-symbol: a layer is absent from the link, or is another release's
    fix: link with libmkl_rt, or with all three layers of one release and -Wl,--no-as-needed
  openmp-symbol:
    match: ["undefined symbol: __kmpc_{}", "undefined symbol: GOMP_{}", "undefined symbol: omp_{}"]
    subject: symbol
    exclusive: true
    meaning: the OpenMP run-time that the code was compiled for is not linked, or an older one is loaded
    causes: {missing-symbol: "libiomp5, libomp or libgomp is absent from the link, or too old"}
    fix: link with the compiler's OpenMP option, and load that compiler's run-time
  itt-symbol:
    match: ["undefined symbol: iJIT_{}"]
    subject: symbol
    exclusive: true
    meaning: this PyTorch build needs a symbol that MKL and intel-openmp 2024.1 and later no longer export
    causes: {missing-symbol: the installed MKL is too new for it}
    fix: install mkl=2024.0, or a newer PyTorch
  thread-limit:
    match:
      - "blas_thread_init: pthread_create"
      - "libgomp: Thread creation failed"
      - System unable to allocate necessary resources for OMP thread
      - tried to allocate too many memory regions
    kind: not-link
    meaning: a library started more threads than the limits on processes or memory, or its own build, allow
    fix: set OMP_NUM_THREADS and OPENBLAS_NUM_THREADS to the job's cores, or raise `ulimit -u` and `ulimit -v`
    look: ["in a container, an old seccomp profile that rejects clone3"]
  openblas-openmp:
    match: [Detect OpenMP Loop and this application may hang]
    secondary: true
    meaning: a pthreads build of OpenBLAS is called from an OpenMP region
    fix: use its OpenMP build, or set OPENBLAS_NUM_THREADS=1
  subnormals-flushed:
    match: [The value of the smallest subnormal for]
    secondary: true
    meaning: a loaded library has made the processor flush subnormal numbers to zero
    causes: {fast-math: }
    fix: relink that library without -ffast-math or -Ofast
  fortran-internal-unit:
    match: ["get_unit(): Bad internal unit KIND"]
    meaning: the code runs with a libgfortran of another version than its compiler's
    causes: {fortran-runtime-old: }
  hdf5-filter:
    match:
      - "can't open directory: * /plugin"
      - "can't open directory (* /plugin"
      - "required filter * is not registered"
      - "Can't read data (can't open directory"
      - "Can't synchronously read data (can't open directory"
      - "Can't synchronously read data (can't find plugin"
      - "NetCDF: Filter error: undefined filter"
    kind: not-link
    meaning: the data is compressed with an HDF5 filter whose plugin is not installed or not found
    fix: install the filter and set HDF5_PLUGIN_PATH; in Python, import hdf5plugin
  hdf5-h5py-version:
    match: [h5py is running against HDF5]
    meaning: h5py has loaded another HDF5 release than the one it was built with
    causes: {library-overridden: LD_LIBRARY_PATH selects another build, library-duplicated: }
    fix: rebuild h5py against this HDF5, or remove the other one from the search path
  hdf5-locking:
    match: ["unable to lock file, errno", file locking disabled on this file system]
    kind: not-link
    meaning: another process has the HDF5 file open, or the file system has no locks
    fix: close the other writer; without locks, set HDF5_USE_FILE_LOCKING=FALSE
  hdf5-not-parallel:
    match: [h5py was built without MPI support, "undefined symbol: H5Pset_fapl_mpio", "undefined symbol: H5Pset_dxpl_mpio", "undefined symbol: H5Pget_fapl_mpio", "undefined symbol: H5Pget_dxpl_mpio"]
    exclusive: true
    meaning: a serial HDF5 or h5py is in use where a parallel one is needed
    causes: {missing-symbol: the serial libhdf5 comes first on the search path}
    fix: load the parallel HDF5, and build h5py against it with HDF5_MPI=ON
  netcdf-hdf-error:
    match:
      - "NetCDF: HDF error"
    kind: maybe
    generic: true
    meaning: an HDF5 call failed inside netCDF; the message has several causes and does not identify one
    causes: {library-duplicated: "two HDF5 builds are loaded, as with the h5py and netCDF4 wheels; then the import order changes the result"}
    look: ["a truncated file, a full disk or quota, file locking (HDF5_USE_FILE_LOCKING=FALSE), and concurrent access from threads or processes"]
