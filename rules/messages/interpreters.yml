# Python, Perl, R and Julia. docs/writing-rules.md describes the keys.

messages:
  # Python
  python-standard-library:
    match:
      - No module named 'encodings'
      - failed to get the Python codec of the filesystem encoding
      - Unable to get the locale encoding
      - Failed to import encodings module
      - Could not find platform independent libraries
      - "ImportError: No module named site"
    meaning: Python cannot find its standard library; PYTHONHOME names another Python, or the installation was moved or removed
    fix: unset PYTHONHOME and PYTHONPATH; recreate a virtual environment whose base Python is gone
    causes: {dangling-symlink: the virtual environment's base Python is gone}
  python-foreign-path:
    match: [SRE module mismatch, "ImportError: bad magic number", "cannot import name MAXREPEAT"]
    meaning: this Python imports the standard library or .pyc files of another version
    fix: unset PYTHONPATH and PYTHONHOME, and delete stale .pyc files
  python-extension-version:
    match:
      - "Python version mismatch: module was compiled for Python"
      - "undefined symbol: _Py{}"
      - "undefined symbol: PyUnicode{}"
      - "undefined symbol: PyString_{}"
      - "undefined symbol: PyInt_{}"
      - "undefined symbol: Py_InitModule{}"
      - "undefined symbol: PyCMethod_New"
      - "of module '{}' does not match runtime version"
      - "of module '{}' was newer than runtime version"
      - Python C API version mismatch for module
      - "undefined symbol: PyObject_{}"
      - "undefined symbol: PyExc_{}"
      - "undefined symbol: PyType_{}"
      - "undefined symbol: PyFloat_{}"
      - "undefined symbol: PyLong_{}"
      - "undefined symbol: PyTuple_{}"
      - "undefined symbol: PyModule_{}"
      - "undefined symbol: PyErr_{}"
      - "undefined symbol: PyFrame_{}"
      - "undefined symbol: PyThreadState_{}"
      - "undefined symbol: PyBaseObject_{}"
      - "undefined symbol: PyCapsule_{}"
      - "undefined symbol: PyEval_{}"
    exclusive: true
    meaning: the extension was built for another Python version, or libpython's symbols are not global in an embedding program
    causes:
      python-version-mismatch: {why: it was built for another Python, named: false}
      missing-symbol: this Python does not export the symbol
    fix: reinstall the package with this interpreter and clear PYTHONPATH; an embedding program opens libpython with RTLD_GLOBAL
  python-init-function:
    match: [dynamic module does not define module export function, dynamic module does not define init function]
    meaning: the file has no initialisation function for this module name; it is for another Python, was renamed, or is no extension
    causes: {python-version-mismatch: it was built for another Python}
    fix: rebuild it with this interpreter, under the name that it is imported by
  python-optional-module:
    match:
      - No module named '_ctypes'
      - No module named '_ssl'
      - No module named '_sqlite3'
      - No module named '_bz2'
      - No module named '_lzma'
      - No module named '_tkinter'
      - ssl module in Python is not available
      - because the SSL module is not available
      - No module named '_curses'
      - No module named 'zlib'
    meaning: this Python was built without that library's headers, or the library does not load
    fix: install the development package (libffi, OpenSSL, SQLite, bzip2, xz, zlib, ncurses or Tk) and rebuild Python
  python-ctypes:
    match:
      - "python: undefined symbol"
      - "bin/python3: undefined symbol"
      - "AttributeError: python3: undefined symbol"
      - "AttributeError: * bin/python3.{}: undefined symbol"
      - "AttributeError: python3.{}: undefined symbol"
    exclusive: true
    meaning: ctypes found no library, so it opened Python itself and looked for the function there
    causes: {python-library-missing: {why: find_library returned None, named: false}}
    fix: install the library that defines the function, or put its directory on LD_LIBRARY_PATH
  python-program-symbol:
    match: ["symbol lookup error: * python: undefined symbol: {}", "symbol lookup error: * python3: undefined symbol: {}"]
    subject: symbol
    exclusive: true
    meaning: the interpreter has loaded another build of libpython, or of another library that it needs
    causes: {missing-symbol: LD_LIBRARY_PATH selects another build}
  python-library-search:
    match: [Could not find library geos_c, Could not find lib geos_c, failed to find libmagic, Could not find the GDAL library,
            Unable to find zbar shared library, Could not find libspatialindex_c, sndfile library not found,
            Cannot find the ecCodes library]
    meaning: the package opens a C library with ctypes or cffi, and found none
    causes: {python-library-missing: }
    fix: install that library, or put its directory on LD_LIBRARY_PATH
  python-old-openssl:
    match: [only supports OpenSSL 1.1.1]
    meaning: this Python's ssl module is built with an OpenSSL that urllib3 2 does not support
    fix: use a Python built with a newer OpenSSL, or install urllib3<2
  python-binding-twice:
    match: ["generic_type: type * is already registered"]
    meaning: two pybind11 extensions register one C++ type, or one extension is loaded from two paths
    fix: remove the second installation, or declare the binding with py::module_local()
  python-binary-type:
    match:
      - size changed, may indicate binary incompatibility
      - does not export expected C function
      - does not export expected C variable
      - "C function {} has wrong signature"
      - has the wrong size, try recompiling
    meaning: a Cython extension was built against another version of the package that defines this type or function
    fix: rebuild the extension against the installed package (pip install --no-binary NAME --no-build-isolation)
  numpy-abi:
    match:
      - numpy.dtype size changed
      - numpy.dtype size changed, may indicate binary incompatibility
      - numpy.ndarray size changed, may indicate binary incompatibility
      - numpy.ufunc size changed, may indicate binary incompatibility
      - numpy.dtype has the wrong size
      - numpy.{} has the wrong size, try recompiling
      - compiled using NumPy 1.x
      - _ARRAY_API not found
      - numpy.core.multiarray failed to import
      - numpy._core.multiarray failed to import
      - module compiled against ABI version
      - module compiled against API version
      - module was compiled against NumPy C-API version
    meaning: an extension was built for another NumPy than the one that is imported
    causes: {numpy-abi: }
    fix: upgrade or rebuild the package that fails, or install the NumPy that it was built for (numpy<2 for a 1.x build)
  numpy-core-absent:
    match:
      - No module named 'numpy.core._multiarray_umath'
      - No module named 'numpy._core._multiarray_umath'
    meaning: the NumPy that comes first on sys.path has no extension for this Python
    causes:
      python-version-mismatch: it was built for another Python, and comes from PYTHONPATH or ~/.local
      python-file-missing: its installation is incomplete
    fix: unset PYTHONPATH, set PYTHONNOUSERSITE=1, or reinstall NumPy with this interpreter
  numpy-import-failed:
    match: [Importing the numpy C-extensions failed, Importing the multiarray numpy extension module failed]
    generic: true
    meaning: NumPy's extension did not load; the line "Original error was" says why
    causes:
      python-version-mismatch: it was built for another Python
      missing-library: a library that it needs is on no search path
      python-file-missing: its installation is incomplete
  numpy-pickle:
    match: ["No module named 'numpy._core'", "No module named 'numpy._core.numeric'"]
    kind: not-link
    meaning: a pickle or package from NumPy 2 is read by NumPy 1
    fix: upgrade NumPy
  torch-extension:
    match:
      - "undefined symbol: _ZN3c10{}"
      - "undefined symbol: _ZNK3c10{}"
      - "undefined symbol: _ZN2at{}"
      - "undefined symbol: _ZNK2at{}"
      - "undefined symbol: _ZN5torch{}"
      - "undefined symbol: _ZN6caffe2{}"
      - "operator torchvision::nms does not exist"
    subject: symbol
    exclusive: true
    meaning: the extension was built for another PyTorch release or C++ ABI
    causes:
      missing-symbol: the installed libtorch is not the one that it was built with
      cxx-dual-abi: _GLIBCXX_USE_CXX11_ABI differs from PyTorch's
    fix: install the matching build, or rebuild it against the installed torch (pip install --no-build-isolation)
  python-shared-library:
    match:
      - Python shared library not found
      - Couldn't find libpython
    meaning: the embedding program found no shared libpython for the selected Python
    fix: select a Python built with --enable-shared, and install its libpython package
  torch-core-absent:
    match:
      - Failed to load PyTorch C extensions
    kind: maybe
    meaning: torch._C has no extension for this Python; torch is imported from its source directory, or was installed for another Python
    causes: {python-version-mismatch: it was built for another Python}
    fix: leave the source directory, or reinstall torch with this interpreter

  # Perl
  perl-xs-version:
    match:
      - loadable library and perl binaries are mismatched
      - Perl API version * does not match
      - "undefined symbol: Perl_{}"
      - "undefined symbol: PL_{}_key"
      - "undefined symbol: PL_{}_sp"
      - "undefined symbol: PL_current_context"
      - Perl lib version * doesn't match executable
    exclusive: true
    meaning: a compiled module was built for another Perl version or thread setting than the perl that runs
    causes: {missing-symbol: PERL5LIB or local::lib holds another Perl's modules}
    fix: unset PERL5LIB and PERL_LOCAL_LIB_ROOT, or reinstall the module with this perl
  perl-module-version:
    match: [does not match bootstrap parameter]
    meaning: a module's .pm file and its compiled part are of different versions
    fix: remove the second copy from @INC, and reinstall the module
  perl-module-absent:
    match: ["Can't locate {} in @INC", Can't locate loadable object for module, "in @INC (you may need to install the"]
    kind: not-link
    meaning: the module, or its compiled part, is not installed for the perl that runs
    fix: install it with that perl, or correct PERL5LIB or the script's `#!` line
  perl-load-failed:
    match: ["Can't load '{}' for module"]
    generic: true
    meaning: Perl could not load a compiled module; the rest of the message says why
    causes: {missing-library: , missing-symbol: }
  perl-too-old:
    match:
      - required--this is only
    kind: not-link
    meaning: the perl or module that loaded is older than the code requires
    fix: load a newer one, or remove another Perl's directories from PERL5LIB

  # R
  r-load-failed:
    match: [unable to load shared object]
    generic: true
    meaning: R could not load a package's library; the next line says why
    causes:
      missing-library: a library that it was built with is on no search path
      missing-symbol: it was built for another R, or another version of a library
    fix: load the modules that it was built with, or reinstall the package
  r-package-version:
    match:
      - was installed before R 4.0.0
      - was built before R {}
      - was installed by an R version with different internals
      - Graphics API version mismatch
      - "undefined symbol: Rf_{}"
    exclusive: true
    meaning: the package was built for another version of R
    causes: {missing-symbol: this R does not export a function that the package uses}
    fix: update.packages(checkBuilt = TRUE), and keep one R_LIBS_USER for each version of R
  r-dependency-version:
    match: ["not provided by package '{}'"]
    meaning: a package was compiled against another version of the package named, such as Rcpp or Matrix
    fix: update the package named, then reinstall the failing one from source
  r-home:
    match: [unable to open the base package, cannot find system Renviron]
    meaning: R cannot find its own files; R_HOME is wrong, or the installation was moved
    fix: unset R_HOME, or reinstall R where it is now
  jvm-not-found:
    match: ["libjvm.{}: cannot open shared object file"]
    subject: library
    meaning: the Java installation's lib/server directory is on no search path, or that Java was removed
    causes: {missing-library: libjvm.so is on no search path}
    fix: load or install Java and add $JAVA_HOME/lib/server to LD_LIBRARY_PATH; for R, run `R CMD javareconf`
  r-dll-limit:
    match: [maximal number of DLLs reached]
    kind: not-link
    meaning: R has reached its limit of loaded libraries
    fix: raise R_MAX_NUM_DLLS in ~/.Renviron, and `ulimit -n`
  r-api-symbol:
    match:
      - "/libs/*.so: undefined symbol: R_{}"
      - "/libs/*.so: undefined symbol: DATAPTR"
      - "/libs/*.so: undefined symbol: SETLENGTH"
      - "/libs/*.so: undefined symbol: ALTREP"
      - "/libs/*.so: undefined symbol: EXTPTR_PTR"
    subject: symbol
    exclusive: true
    meaning: the R that runs does not export this function, usually because the package was built for another version of R
    causes: {missing-symbol: the package was built for a newer or older R}
    fix: reinstall the package from source with this R, or run the R version that it was built for
  r-built-under:
    match:
      - was built under R version
    kind: maybe
    secondary: true
    meaning: the package was built by a newer R than the one that runs; this is harmless unless it fails to load
    fix: if it fails, reinstall it with this R, or upgrade R
  r-namespace-version:
    match:
      - "namespace '{}' * is already loaded, but"
      - "namespace '{}' * is being loaded, but"
    kind: not-link
    meaning: the copy of this package that loads first has another version than a dependent requires
    fix: update it and restart R; check .libPaths() for an older copy
  r-package-absent:
    match:
      - there is no package called
    kind: not-link
    meaning: the package is in no directory of .libPaths() for this version of R
    fix: install it with this R, or correct R_LIBS_USER
  r-shared-library:
    match:
      - R was not built as a library
      - R shared library * not found. If this is a custom build
    meaning: the embedding program found no libR.so for this R
    fix: use an R configured with --enable-R-shlib

  # Julia
  julia-load-failed:
    match: ['could not load library "{}"']
    generic: true
    meaning: a library could not be opened; the rest of the message says why
    causes: {missing-library: , missing-version: , missing-symbol: }
    look: ["with Julia, LD_LIBRARY_PATH, which overrides its bundled libraries and artifacts"]
  julia-symbol:
    match: ['could not load symbol "{}"', "ccall: could not find function"]
    generic: true
    meaning: the library that Julia opened lacks the function, so it is another version or build
    fix: remove other copies from LD_LIBRARY_PATH, or name the right library in the ccall
  julia-processor:
    match:
      - Unable to find compatible target in system image
      - Unable to find compatible target in cached code image
      - Target architecture mismatch. Please delete or regenerate
    kind: not-link
    meaning: Julia's system or package image was compiled for another processor
    fix: set JULIA_CPU_TARGET to cover every node type, and compile the image again
  julia-mpi:
    match:
      - under a different `mpiexec` than the one used by MPI.jl
      - MPI library has changed
      - libmpi could not be found
      - MPI library could not be found
    meaning: MPI.jl is configured for another MPI than the one that is loaded or launches it
    fix: load the MPI's module, run MPIPreferences.use_system_binary() (Pkg.build before MPI.jl 0.20), and restart Julia
  mpitrampoline-unset:
    match: [MPITRAMPOLINE_LIB is not set]
    meaning: MPItrampoline has not been told which MPI to forward to
    fix: build MPIwrapper with the site's MPI, and set MPITRAMPOLINE_LIB to it
  julia-blas:
    match: [no BLAS/LAPACK library loaded]
    meaning: libblastrampoline has no BLAS of the integer width that the caller uses
    fix: forward one with BLAS.lbt_forward, such as OpenBLAS32_jll for a 32-bit caller
  julia-system-image:
    match: [System image file failed consistency check, Unable to load dependent library]
    generic: true
    meaning: Julia's system image or one of its own libraries belongs to another build, or does not load
    fix: remove other Julia and compiler directories from LD_LIBRARY_PATH, and rebuild a custom system image with this Julia
  julia-package-absent:
    match:
      - is required but does not seem to be installed
      - "Package {} not found in current path"
    kind: not-link
    meaning: the package is not in the active Julia project or depot
    fix: run Pkg.instantiate() or Pkg.add, with the job's --project and JULIA_DEPOT_PATH
  julia-cuda-system-library:
    match:
      - CUDA runtime library * was loaded from a system path
    secondary: true
    meaning: CUDA.jl loaded a system CUDA library in place of its own artifact
    causes: {library-overridden: LD_LIBRARY_PATH selects another build}
    fix: remove the toolkit from LD_LIBRARY_PATH, or select it with CUDA.set_runtime_version!(local_toolkit=true)
