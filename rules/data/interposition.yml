# What the interposition rules know about symbols.

# Put into every file by the linker or the start-up code.
linker_symbols:
  [_init, _fini, _end, _edata, _etext, __bss_start, __bss_start__, __bss_end__, _bss_end__, __end__,
   __data_start, data_start, _start, _IO_stdin_used, __dso_handle, __TMC_END__, _DYNAMIC,
   _GLOBAL_OFFSET_TABLE_, __gmon_start__, __libc_csu_init, __libc_csu_fini, etext, edata, end]

# Names that are meant to be replaced, or whose replacement is known to work. They are still
# reported if the two definitions differ in kind, size or type.
override_points:
  # C++ allocation
  - _Znw*
  - _Zna*
  - _Zdl*
  - _Zda*
  # Entry points and handlers that a library leaves to the program
  - main
  - MAIN__
  - xerbla*
  - XERBLA*
  - lsame_
  - cblas_xerbla*
  - LAPACKE_xerbla*
  - ompt_start_tool
  - matherr
  - yywrap
  - SCOTCH_error*
  - qh_fprintf*
  - funcadd_ASL
  - ix_details_ASL
  - argp_program_*
  - argp_err_exit_status
  # Helpers that GNU programs and their libraries (readline, libiberty) each carry
  - xmalloc*
  - xcalloc
  - xrealloc
  - xfree
  - xstrdup
  - xexit
  - locale_charset
  - strlcat
  - strlcpy
  - _obstack_*
  - obstack_*
  # readline's fallbacks for functions that a shell provides
  - sh_get_env_value
  - sh_get_home_dir
  - sh_set_lines_and_columns
  - sh_single_quote
  - sh_unset_nodelay_mode
  # termcap's variables, which every user of it declares
  - PC
  - BC
  - UP
  - ospeed
  # An interpreter that holds its own run-time, whose extensions also link the shared one
  - Py[A-Z_]*
  - _Py[A-Z_]*
  # The unwinder's interface, which libgcc_s and libunwind both implement
  - _Unwind_*
  # Sun RPC, which moved from glibc to libtirpc
  - xdr_*
  - xdrmem_create
  - xdrrec_*
  - xdrstdio_create
  # HDF5's filter classes, which netCDF offers again as plugins
  - H5Z_[A-Z]*
  # Classes that Open MPI links into both its core and a component
  - mca_common_*_class
  # Tables of ucx_perftest, which its plugins also hold but must register in
  - ucx_perf_funcs
  - ucx_perf_mem_type_*
  # Processor dispatch and helpers that Intel's compilers link into each library
  - __intel_*
  - __I_MPI_*
  # The class that each X toolkit replaces, and Wayland's generated protocol tables
  - vendorShell*
  - wl_*_interface
  # OpenGL, whose libraries all forward to one dispatcher
  - gl[A-Z]*

# Variables of which only the address is used, so that their size proves nothing: MPI's Fortran
# sentinels, which are common blocks under each compiler's spelling.
sentinels:
  [mpi_fortran_*, MPI_FORTRAN_*, mpipriv*, MPIPRIV*, mpifcmb*, MPIFCMB*, MPIR_F08_MPI_*,
   MPIR_C_MPI_*]

# Routines that several libraries copy from one reference source: LAPACK's auxiliary routines.
# Two files that share several of them hold the same routines.
copied_sources:
  ["?lagge_", "?laghe_", "?lagsy_", "?lahilb_", "?lakf2_", "?laran_", "?large_", "?larnd_",
   "?laror_", "?larot_", "?latm?_", "?larnv_", "?laruv_", "[cz]symv_", "[cz]syr_", "[cz]syr2_",
   "[cz]rot_", "?combssq_"]

# Kinds of plugin that are written to bind to their host's definitions, and the kind of that host.
# Slurm's declare its variables again, and expect its `error` and not the C library's.
# Its libslurm_pmi is a second copy of libslurm.
plugins_of: {slurm-plugin: slurm, slurm: slurm}

# Emitted by a compiler into every object that uses a module, a critical section or a closure.
compiler_generated:
  ["__*_MOD___*", .gomp_critical_user_*, __BLNK__, __start_*, __stop_*, "caml_apply[0-9]*",
   "caml_curry[0-9]*", "caml_send[0-9]*", "caml_tuplify[0-9]*"]

# Namespace std and the C++ ABI's helpers. A compiler newer than its system links the additions
# into every file.
standard_library:
  [_ZSt*, _ZNSt*, _ZNKSt*, _ZNRSt*, _ZNKRSt*, _ZNOSt*, _ZN9__gnu_cxx*,
   _ZNK9__gnu_cxx*, _ZGTtNSt*, _ZN10__cxxabiv1*, _ZNK10__cxxabiv1*, "_ZNS[absiod]*", "_ZNKS[absiod]*",
   __cxa_throw_bad_array_*, __cxa_init_primary_exception, __cxa_call_terminate, __cxa_thread_atexit,
   __cxa_deleted_virtual, __cxa_pure_virtual]

# Stateless functions that portable software supplies for systems without them. No program uses these
# names by chance, so a definition that is more than a stub implements the standard function.
portable_functions:
  [strdup, strndup, strnlen, strsep, strcasestr, strcasecmp, strncasecmp, strchrnul, strverscmp,
   strtonum, strtok_r, stpcpy, stpncpy, memmem, memrchr, mempcpy, asprintf, vasprintf, mkstemp,
   mkstemps, mkdtemp, timegm, getgrouplist, getpeereid, closefrom, explicit_bzero, inet_aton,
   inet_ntop, inet_pton, "arc4random*", vis, strvis, strvisx, strnvis, strunvis]

# The parts of <math.h> that glibc defines in libc as well as in libm.
math_functions_in_libc:
  [isinf*, isnan*, finite*, __isinf*, __isnan*, __finite*, __signbit*, modf, "modf[fl]", scalbn*,
   copysign*, frexp*, ldexp*]

# Libraries of which two major versions in one process are often harmless.
coexisting_versions: [libgfortran]

# A definition that imports its own name with one of these prefixes forwards to the real function.
forwarding_prefixes: [P, p, __, __libc_, __real_]

# Functions that share opaque state, so that all must come from one implementation.
# A file that defines every name under `complete` has replaced the family on purpose. The allocator
# also needs those under `if_called` that any file in the process calls.
# Replacing part of a family with no `state` is classified like any other name.
symbol_families:
  regex:
    title: regex functions
    state: one regex_t
    members: [regcomp, regexec, regfree, regerror]
    symptoms:
      slurm: '"keyvalue regex compilation failed", or "Parse error in file" on valid lines'
  glob:
    title: glob functions
    state: one glob_t
    members: [glob, globfree]
  glob64:
    title: glob functions
    state: one glob64_t
    members: [glob64, globfree64]
  wordexp:
    title: wordexp functions
    state: one wordexp_t
    members: [wordexp, wordfree]
  fts:
    title: fts functions
    state: one FTS handle
    members: [fts_open, fts_read, fts_children, fts_set, fts_close]
  iconv:
    title: iconv functions
    state: one iconv_t
    members: [iconv_open, iconv, iconv_close]
    complete: [iconv_open, iconv, iconv_close]
  allocator:
    title: memory allocator
    state: one heap
    members:
      [malloc, free, calloc, realloc, memalign, posix_memalign, aligned_alloc, valloc, pvalloc,
       reallocarray, malloc_usable_size, cfree]
    complete: [malloc, free, calloc, realloc]
    if_called: [memalign, posix_memalign, aligned_alloc, valloc, pvalloc, malloc_usable_size]
  environment:
    members: [getenv, setenv, putenv, unsetenv]
    complete: [getenv, setenv, putenv, unsetenv]
  getopt:
    members: [getopt, getopt_long, getopt_long_only, optarg, opterr, optind, optopt]
    complete: [optarg, opterr, optind]

# An API has state, and so must come from one provider, if one of its functions has one of these
# words in its name, or if its library is of one of these kinds.
lifecycle_words:
  [init, initialize, initialise, create, open, new, alloc, plan, start, begin, setup, connect,
   finalize, finalise, fini, destroy, close, free, delete, release, cleanup]
stateful_libraries: [mpi-provider, fftw]

# Libraries that often get linked statically into others. Two files that both define all the
# names of an entry each hold a copy.
embeddable_libraries:
  zlib: [inflate, inflateEnd]
  hwloc: [hwloc_topology_init, hwloc_topology_load]
  libstdc++: [__cxa_throw, __gxx_personality_v0]
  libgfortran: [_gfortran_st_write, _gfortran_st_write_done]
  METIS: [METIS_NodeND, METIS_PartGraphKway]
  HDF5: [H5open, H5check_version]
  OpenSSL: [EVP_DigestInit_ex, EVP_DigestUpdate]
  libevent: [event_base_new, event_base_loop]
  libnl: [nl_connect, nlmsg_alloc]
  SQLite: [sqlite3_open, sqlite3_close]
  expat: [XML_ParserCreate, XML_Parse]
