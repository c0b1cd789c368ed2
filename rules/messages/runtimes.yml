# Signals, allocators, common C++ libraries, the linker and modules.
# docs/writing-rules.md describes the keys.

messages:
  illegal-instruction:
    match: [Illegal instruction, SIGILL, "cause 'illegal operand'"]
    kind: maybe
    meaning: the process executed an unsupported instruction, or a deliberate trap
    causes:
      cpu-level:
        why: the program or a library was built for a newer processor than the node's
        inconclusive: most files do not record their processor level
    look:
      - few files record their processor level, so check the build for -march=native or -xHost
      - to audit for another node's processor, add --assume cpu=NAME
  bus-error:
    match: [Bus error]
    kind: maybe
    meaning: the process accessed a page of a mapped file that does not exist
    causes:
      damaged-file: a program or library is truncated
      unloadable-library: a library on the search path is truncated
    look: ["a full /dev/shm, the job's memory limit, or a file that was replaced while the job ran"]
  segmentation-fault:
    match: [Segmentation fault, SIGSEGV, Segmentation violation]
    kind: maybe
    generic: true
    meaning: most often a bug in the program, though some link faults give no other sign
    causes:
      symbol-interposed: a library's reference binds to another file's definition
      library-duplicated: two versions of one library are loaded
      mpi-mixed: code built for one MPI runs with another
      blas-integer-width: 32-bit and 64-bit integer BLAS are mixed
    look: ["a backtrace (gdb, or the core file), and the stack limit (ulimit -s)"]
  heap-corruption:
    match:
      - "free(): invalid pointer"
      - "munmap_chunk(): invalid pointer"
      - "realloc(): invalid pointer"
      - double free or corruption
      - "free(): double free detected"
      - Attempt to free invalid pointer
    kind: maybe
    secondary: true
    meaning: an allocator was given a block that it does not own, through a bug, two allocators or one library loaded twice
    causes:
      symbol-interposed: two allocators are mixed, or two files construct and destroy one variable
      library-embedded: one static library is linked into two files
      library-duplicated: two versions of one library are loaded
      deepbind-allocator: a library opened with RTLD_DEEPBIND bypasses a replaced malloc
    look: ["a memory bug in the program (valgrind, -fsanitize=address)"]
  heap-overwritten:
    match:
      - "malloc(): corrupted top size"
      - "malloc(): memory corruption"
      - corrupted size vs. prev_size
      - corrupted double-linked list
      - "free(): invalid next size"
      - stack smashing detected
    kind: maybe
    secondary: true
    meaning: something wrote past the end of a buffer, most often through a bug in the program
    causes:
      interface-mismatch: a caller and a library disagree about the size of a type
      blas-integer-width: 32-bit and 64-bit integer BLAS are mixed
    look: ["a memory bug in the program (valgrind, -fsanitize=address)"]
  registered-twice:
    match:
      - "Option '{}' registered more than once"
      - inconsistency in registered CommandLine options
      - is being linked both statically and dynamically
      - was defined more than once (in files
      - "Inconsistency between flag object and registration for flag"
    meaning: the constructors of one library (LLVM, gflags, Abseil) ran twice, so it is in the process twice
    causes:
      library-embedded: {why: its static archive is linked into two files, named: false}
      symbol-interposed: {why: two copies share one registry, named: false}
      library-duplicated: {why: two versions of it are loaded, named: false}
    fix: link every user with one shared copy, or hide each static copy with -Wl,--exclude-libs,ALL
  protobuf-registered-twice:
    match: [File already exists in database, is already defined in file * GeneratedDatabase]
    meaning: the generated code of one .proto file is in two loaded files that share a libprotobuf
    causes:
      symbol-interposed: both files define its descriptors
      library-embedded: a static libprotobuf or message library is linked twice
      library-duplicated: two versions of the library that holds it are loaded
    fix: put the generated code in one shared library, or give each file a hidden static libprotobuf
  protobuf-version:
    match: [of the Protocol Buffer runtime library]
    meaning: code generated for one protobuf release runs with another libprotobuf
    causes:
      library-duplicated: two releases of libprotobuf are loaded
      library-embedded: another library exports its own copy
      library-overridden: LD_LIBRARY_PATH selects another build
    fix: regenerate and rebuild everything with one release's protoc, headers and library
  protobuf-generated-code:
    match:
      - Descriptors cannot be created directly
      - Descriptors cannot not be created directly
      - Protobuf Gencode/Runtime
      - cannot import name 'builder' from 'google.protobuf.internal'
      - cannot import name 'runtime_version' from 'google.protobuf'
      - version of protoc which is
      - Protobuf C++ gencode is built with an incompatible version
    kind: not-link
    meaning: the code was generated by a protoc that does not match the installed protobuf package
    fix: regenerate it, or install the protobuf release that it was generated for (3.20 for the oldest code)
  sanitizer-order:
    match: [ASan runtime does not come first in initial library list]
    meaning: a library is built with AddressSanitizer and the program is not, or another library is preloaded first
    fix: put `$(gcc -print-file-name=libasan.so)` first in LD_PRELOAD
  sanitizer-deepbind:
    match: [with RTLD_DEEPBIND flag which is incompatible with]
    meaning: a library is opened with RTLD_DEEPBIND, which would bypass the sanitizer's allocator
    causes: {deepbind-allocator: }
    fix: open it without that flag in the sanitized build
  threads-not-linked:
    match: ["Enable multithreading to use std::thread"]
    meaning: the program uses std::thread and was linked without libpthread
    fix: link with -pthread
  unwinder-absent:
    match: [must be installed for pthread_cancel to work, must be installed for pthread_exit to work]
    meaning: glibc could not open libgcc_s to end a thread; it is absent, or memory or descriptors ran out
    fix: install libgcc_s, or link or preload it so that it loads at start-up
  qt-mixed:
    match: [Cannot mix incompatible Qt library]
    meaning: libraries or plugins of two Qt releases are loaded
    causes: {library-overridden: LD_LIBRARY_PATH selects another build, library-duplicated: }
    fix: remove the other Qt from LD_LIBRARY_PATH and QT_PLUGIN_PATH
  qt-platform-plugin:
    match: [Could not load the Qt platform plugin, no Qt platform plugin could be initialized]
    kind: maybe
    generic: true
    meaning: Qt has no display, or its platform plugin lacks a library or belongs to another Qt
    look: ["the output with QT_DEBUG_PLUGINS=1", "DISPLAY; in a batch job, set QT_QPA_PLATFORM=offscreen"]
  openssl-mismatch:
    match: [OpenSSL version mismatch. Built against]
    meaning: a system tool has loaded another OpenSSL than the one it was built with
    causes:
      module-breaks-system-tools: a module or conda environment puts its libcrypto on LD_LIBRARY_PATH
    fix: remove that directory from LD_LIBRARY_PATH, or run the tool with the variable unset
  matlab-mex:
    match: [Invalid MEX-file]
    generic: true
    meaning: MATLAB could not load the MEX file; the rest of the message says why
    causes:
      missing-version: MATLAB's bundled libstdc++ or libgfortran is older than the compiler's
      missing-library: a library that it needs is on no search path
  java-native-library:
    match: [in java.library.path]
    meaning: Java found no JNI library of this name
    fix: add its directory to -Djava.library.path or LD_LIBRARY_PATH
  link-version-undefined:
    match: ["undefined reference to * @GLIBC_", "undefined reference to * @GLIBCXX_", "undefined reference to * @CXXABI_"]
    meaning: a library on the link line needs a newer glibc or libstdc++ than the linker finds
    fix: link with the compiler and system that built the library; with conda, do not mix its linker or sysroot with the system's
  link-dual-abi:
    match: ["undefined reference to `std::__cxx11::", "undefined reference to `{}[abi:cxx11]"]
    kind: maybe
    meaning: the objects and libraries may differ in _GLIBCXX_USE_CXX11_ABI
    fix: compile all of them with one value, and link with the C++ driver of the newest compiler used
    look: [a library that is absent from the link line]
  link-dependency-absent:
    match: ["not found (try using -rpath or -rpath-link)"]
    meaning: the linker cannot find a library that another library needs
    fix: load its module, or pass its directory with -Wl,-rpath-link
  link-library-absent:
    match: [DSO missing from command line, "ld: cannot find -l{}"]
    meaning: the link line lacks a library, or the directory or development package that holds it
    fix: add -lNAME after the objects that use it, and its directory with -L
  link-duplicate-symbol:
    match: ["multiple definition of `{}'", multiple definition of, "error: duplicate symbol"]
    meaning: two objects or archives on the link line define one name
    causes: {archive-conflict: {named: false}}
    fix: remove or rename one definition; declare a C variable in a header `extern` (GCC 10 and later default to -fno-common)
  link-not-pic:
    match: [recompile with -fPIC, recompile with -fPIE]
    meaning: position-dependent code, often a static library, is linked into a shared library or PIE
    fix: rebuild that object with -fPIC, or link the shared build of its library
  link-code-model:
    match: ["relocation truncated to fit: R_X86_64"]
    meaning: the program's static data or code exceeds 2 GiB
    fix: compile with -mcmodel=medium, or allocate the large arrays at run time
  module-load-failed:
    match: [Lmod has detected the following error, Unable to locate a modulefile, "Module ERROR:"]
    kind: maybe
    generic: true
    meaning: a module did not load; it is unknown, needs or conflicts with another, or its modulefile fails
    causes: {module-load-failed: }
    look: ["`module spider NAME` or `module avail NAME`, and MODULEPATH in the job"]
  module-command-absent:
    match: ["module: command not found"]
    kind: not-link
    meaning: this shell has not read the module system's start-up file
    fix: start the script with `#!/bin/bash -l`, or source that file from /etc/profile.d
  proj-database:
    match: [It comes from another PROJ installation]
    kind: not-link
    meaning: PROJ has opened the proj.db of another release
    fix: unset PROJ_DATA and PROJ_LIB, or point them at this PROJ's data
  mesa-driver:
    match: ["MESA-LOADER: failed to open", "libGL error: failed to load driver"]
    kind: maybe
    generic: true
    meaning: a Mesa driver is absent or does not load, often because an older bundled libstdc++ is already loaded
    causes: {missing-version: the driver needs a newer libstdc++ than the one loaded}
    look: [the output with LIBGL_DEBUG=verbose]
