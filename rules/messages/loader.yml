# The kernel's exec, and the dynamic loader. docs/writing-rules.md describes the keys.

messages:
  library-not-found:
    match: ["{}: cannot open shared object file"]
    subject: library
    meaning: the loader found no file of this name
    causes:
      missing-library: it is on no search path
      needs-library-path: it is found only through LD_LIBRARY_PATH, which the job did not have
    look:
      - the compute node may lack a package that this one has; audit its image with --sysroot
      - if the program opens it with dlopen, name it with --dlopen
      - if the file exists, it may be for another architecture, or a dangling link
    fix: load the module or install the package that provides this exact name, or rebuild against the version that is installed
  version-not-found:
    match: ["version `{}' not found", "not found (required by"]
    meaning: the library that loaded is older than the one the code was built with
    causes:
      missing-version: an old copy comes first on the search path, or is the only one
      library-overridden:
        why: LD_LIBRARY_PATH puts another build ahead of the RUNPATH
        named: false
    look: [the compute node may have an older system than this one; audit its image with --sysroot]
    fix: put the build that the code was linked with first on the search path, or rebuild the code on this system
  no-version-information:
    match: ["{}: no version information available"]
    subject: library
    secondary: true
    meaning: the library that loaded is another build than the one the code was linked with
    causes:
      missing-version: a copy without symbol versions, often a module's, comes first
  undefined-symbol:
    match: ["undefined symbol: {}"]
    subject: symbol
    meaning: no loaded file defines this symbol, or this version of it
    causes:
      missing-symbol: a library is underlinked, or an older build of one is loaded
      missing-version: the library that loaded lacks the symbol's version
      module-breaks-system-tools: a module's library shadows the system's from ssh, git or Lmod
  undefined-cxx-symbol:
    match: ["undefined symbol: _Z{}"]
    subject: symbol
    meaning: no loaded file defines this C++ symbol
    causes:
      missing-symbol: a library is underlinked, or another version of one is loaded
      cxx-dual-abi: the same symbol with or without __cxx11 exists, so _GLIBCXX_USE_CXX11_ABI differs
  undefined-cxx-string-symbol:
    match: ["undefined symbol: _Z{}__cxx{}", "undefined symbol: _Z{}B5cxx{}", "undefined symbol: _Z{}RKSs"]
    subject: symbol
    meaning: no loaded file defines this C++ symbol, whose name depends on the std::string ABI
    causes:
      cxx-dual-abi: the same symbol with or without __cxx11 exists, so _GLIBCXX_USE_CXX11_ABI differs
      missing-symbol: a library is underlinked, or another version of one is loaded
  undefined-cxx-runtime-symbol:
    match:
      - "undefined symbol: _ZSt{}"
      - "undefined symbol: _ZNSt{}"
      - "undefined symbol: _ZNSt7__cxx11{}"
      - "undefined symbol: _ZNKSt7__cxx11{}"
      - "undefined symbol: _ZTTNSt7__cxx11{}"
      - "undefined symbol: _ZTVNSt7__cxx11{}"
      - "undefined symbol: _ZTVN10__cxxabiv1{}"
      - "undefined symbol: __cxa_{}"
      - "undefined symbol: __gxx_personality_{}"
    subject: symbol
    meaning: the C++ run-time that loaded is older than the compiler's, or none is linked
    causes:
      missing-symbol: an old libstdc++ comes first, or the file was linked with the C driver
      missing-version: the libstdc++ that loaded lacks the symbol's version
    fix: load the compiler's libstdc++, or relink with its C++ driver
  undefined-mpi-symbol:
    match: ["undefined symbol: ompi_{}", "undefined symbol: opal_{}", "undefined symbol: MPIR_{}",
            "undefined symbol: mpi_{}", "undefined symbol: PMPI_{}"]
    subject: symbol
    meaning: code built for one MPI has loaded another, none, or parts of two installations
    causes:
      mpi-mixed:
        why: the MPI that loads is not the one that the code was compiled against
        named: false
      missing-symbol: a library is underlinked, or an older build of one is loaded
    fix: load the MPI that it was built with, or rebuild it with the loaded MPI's wrappers
  undefined-slurm-symbol:
    match: ["undefined symbol: slurm_{}"]
    subject: symbol
    meaning: a Slurm plugin or client cannot resolve libslurm's symbols, or binds to another release's
    causes:
      slurm-plugins-hidden:
        why: libslurm was loaded with dlopen, so its symbols are not global
        named: false
      scheduler-library-stale:
        why: the libslurm that loads is of another release
        named: false
      missing-symbol: a library is underlinked, or an older build of one is loaded
  static-tls:
    match: ["{}: cannot allocate memory in static TLS block", cannot load any more object with static TLS]
    subject: library
    meaning: a library opened with dlopen needs more thread-local storage than glibc reserves; it may be an unintended copy
    causes:
      static-tls:
        inconclusive: the space also depends on the other plugins that the job had opened
      library-overridden: LD_LIBRARY_PATH selects another build, which uses static TLS
    look: [several smaller libraries may exhaust the reserve together; name them all with --dlopen]
    fix: first check that the path in the message is the intended copy, and if not, remove its directory from LD_LIBRARY_PATH; otherwise preload it (LD_PRELOAD), or import it first
  executable-stack:
    match: ["{}: cannot enable executable stack"]
    subject: library
    meaning: a library opened with dlopen asks for an executable stack
    causes: {executable-stack: }
    look: [SELinux can also forbid it; see the node's audit log]
    fix: clear the flag with `patchelf --clear-execstack FILE`, or relink with -Wl,-z,noexecstack
  copy-size:
    match: ["Symbol `{}' has different size in shared object", has different size in shared object]
    meaning: a library's variable has changed size since the program was linked
    causes: {copy-size-changed: }
    fix: relink the program with the library that it loads
  library-denied:
    match:
      - "{}: cannot open shared object file: Permission denied"
      - "{}: cannot open shared object file: Operation not permitted"
    exclusive: true
    meaning: this user may not read the library, or may not search a directory on its path
    causes: {library-permissions: }
    fix: find the component with `namei -l FILE`; grant read access to the file and search access to its directories
    look: [an SELinux or AppArmor policy]
  library-io-error:
    match:
      - "{}: cannot open shared object file: Stale file handle"
      - "{}: cannot open shared object file: Input/output error"
      - "{}: cannot open shared object file: Transport endpoint"
      - "{}: cannot open shared object file: Cannot send after transport"
      - "{}: cannot read file data: Input/output error"
      - "{}: cannot read file data: Stale file handle"
    exclusive: true
    kind: not-link
    meaning: the file system failed to deliver the library, or the file was replaced from another node
    look: ["the mount on that node (dmesg), and whether the software was reinstalled during the job"]
  library-descriptor-limit:
    match:
      - "cannot open shared object file: Too many open files"
      - "cannot open shared object file: Error 24"
      - "cannot open shared object file: Error 23"
    exclusive: true
    kind: not-link
    meaning: the process or the node has no file descriptor left to open the library with
    fix: raise `ulimit -n`, or close the descriptors that the program leaks
  preload-not-found:
    match:
      - "object '{}' from * cannot be preloaded (cannot open shared object file"
      - cannot be preloaded (cannot open shared object file
    exclusive: true
    secondary: true
    meaning: LD_PRELOAD or /etc/ld.so.preload names a file that is absent or unreadable; the program runs without it
    causes: {missing-library: the preloaded file does not exist on this node or in this container}
    fix: correct or remove that entry; for a container, unset LD_PRELOAD on the host or bind the file
  preload-failed:
    match: [cannot be preloaded]
    generic: true
    meaning: the loader ignored an entry of LD_PRELOAD or /etc/ld.so.preload
    causes:
      missing-library: the file is absent
      unloadable-library: the file is for another architecture, or damaged
    fix: correct or remove that entry
  wrong-elf-class:
    match: ["{}: wrong ELF class: ELFCLASS", "cannot be preloaded (wrong ELF class"]
    exclusive: true
    meaning: the only library of this name is 32-bit and the program 64-bit, or the reverse
    causes:
      missing-library: no copy of the program's word size is on the search path
      unloadable-library: it is named by path or preloaded, and has the other word size
    fix: install the library for the program's architecture, and name that one in LD_LIBRARY_PATH or LD_PRELOAD
  segment-not-mapped:
    match:
      - "{}: failed to map segment from shared object"
      - cannot be preloaded (failed to map segment from shared object
    exclusive: true
    kind: not-link
    meaning: the file exists, but mmap was refused, by a noexec mount, a security policy or a memory limit
    look:
      - "`findmnt -T FILE` for noexec; move the file, or set TMPDIR if it is unpacked to /tmp"
      - the SELinux, AppArmor or fapolicyd log
      - the limit on address space (ulimit -v, h_vmem)
  loader-out-of-memory:
    match:
      - cannot map zero-fill pages
      - "failed to map segment from shared object: Cannot allocate memory"
      - "cannot open shared object file: Cannot allocate memory"
      - cannot allocate memory for thread-local data
      - cannot allocate TLS data structures for initial thread
    exclusive: true
    kind: not-link
    meaning: the loader could not reserve memory, because of a limit or very large static arrays
    fix: raise the limit on address space (ulimit -v, h_vmem) or the job's memory
  relocation-denied:
    match:
      - cannot restore segment prot after reloc
      - cannot make segment writable for relocation
      - cannot change memory protections
      - cannot apply additional memory protection after relocation
    kind: not-link
    meaning: mprotect was refused, usually by SELinux, as for a library with text relocations
    fix: rebuild the library with -fPIC or label it textrel_shlib_t; in a container, relabel the image's files
    look: ["the audit log (ausearch -m avc), and vm.max_map_count if the error is about memory"]
  segment-misaligned:
    match:
      - ELF load command address/offset not properly aligned
      - ELF load command address/offset not page-aligned
      - ELF load command alignment not page-aligned
    meaning: the file's segments cannot be mapped on this node
    causes:
      unloadable-library: strip or an old patchelf damaged it, or it was linked for smaller pages than the node's
    fix: reinstall it and do not strip after patchelf; for 64 KiB pages, relink with -Wl,-z,max-page-size=65536
  library-damaged:
    match:
      - "{}: file too short"
      - ELF load command past end of file
      - object file has no loadable segments
      - object file has no dynamic section
      - ELF file's phentsize not the expected size
    meaning: the library is empty, truncated or corrupt, as after a full disk or a copy that lost symbolic links
    causes: {unloadable-library: the first file of that name is not a whole library, damaged-file: }
    fix: reinstall the file, or restore the symbolic link
  library-not-elf:
    match: ["{}: invalid ELF header", "{}: only ET_DYN and ET_EXEC can be loaded"]
    meaning: the file is not a Linux shared library
    causes:
      unloadable-library: it is a linker script, an archive, a Git LFS pointer, a macOS or Windows file, or corrupt
    fix: see what `file FILE` says; reinstall it for Linux, or open the versioned name in place of a linker script
  library-not-openable:
    match: [cannot dynamically load, cannot be dlopen()ed]
    meaning: dlopen was given a program, or a library that is linked with -z nodlopen
    causes: {unloadable-library: }
    fix: build it with -shared and without -pie or -z nodlopen
  loader-too-old:
    match:
      - ELF file OS ABI invalid
      - ELF file ABI version invalid
      - unexpected reloc type 0x
      - unexpected PLT reloc type
      - unsupported version * of Verneed record
      - unsupported version * of Verdef record
    meaning: the file needs a newer glibc than this one, or was damaged by patchelf or strip
    causes: {unloadable-library: , damaged-file: }
    fix: reinstall it, or rebuild it on this system
  loader-assertion:
    match: [Inconsistency detected by ld.so]
    kind: maybe
    meaning: an assertion failed in the loader
    causes:
      damaged-file: patchelf or strip damaged a file, as when a removed library keeps its version references
    look: [a libc or libpthread of another glibc than the loader's, a bug in this glibc release]
  glibc-too-old:
    match: ["version `GLIBC_{}' not found", "version GLIBC_{}' not found", "version GLIBC_{} not found"]
    meaning: the code was built on a system with a newer glibc than the one that it runs with
    causes: {missing-version: the node's or container's glibc is too old for the file that requires it}
    fix: rebuild that file on this system, take a build for an older one, or use a newer container; do not put another libc on LD_LIBRARY_PATH
  glibc-mixed:
    match:
      - "version `GLIBC_PRIVATE' not found"
      - "undefined symbol: {}, version GLIBC_PRIVATE"
      - "symbol {}, version GLIBC_PRIVATE not defined in file * with link time reference"
      - "symbol {} version GLIBC_PRIVATE not defined in file * with link time reference"
    exclusive: true
    meaning: parts of two glibc builds are in one process; ld.so, libc, libm, libpthread and librt must match
    causes:
      missing-symbol: a copied or bundled piece of glibc comes before the system's
      missing-version: a copied or bundled piece of glibc comes before the system's
    fix: remove that copy, or its directory from LD_LIBRARY_PATH, RPATH or the container's binds
  cxx-runtime-too-old:
    match:
      - "version `GLIBCXX_{}' not found"
      - "version `CXXABI_{}' not found"
      - "version GLIBCXX_{}' not found"
      - "version CXXABI_{}' not found"
    meaning: the libstdc++ that loaded is older than that of the compiler that built the code
    causes:
      missing-version: the system's copy, or one bundled with conda, MATLAB or Julia, is loaded first
      library-overridden:
        why: LD_LIBRARY_PATH puts another build ahead of the RUNPATH
        named: false
    fix: load the compiler's module, or update or remove the old copy that the message names
  symbol-version-undefined:
    match:
      - "symbol {}, version * not defined in file"
      - "symbol {} version * not defined in file"
      - with link time reference
    subject: symbol
    meaning: the library that loaded lacks this version of the symbol, so it is an older or another build
    causes:
      missing-symbol: another build of the library comes first, or is the only one
      missing-version: the library that loaded lacks the symbol's version
      module-breaks-system-tools: a module's library shadows the system's from ssh, git or Lmod
    fix: load the build that the code was linked with, or rebuild the code on this system
  finite-math-symbol:
    match: ["undefined symbol: __{}_finite", "undefined reference to `__{}_finite"]
    exclusive: true
    meaning: an object was compiled with -ffast-math against glibc 2.30 or older, and linked with a newer one
    causes: {missing-symbol: {why: newer glibc keeps these functions only for old binaries, named: false}}
    fix: recompile that object or static library against the current headers
  kernel-too-old:
    match: ["FATAL: kernel too old"]
    kind: not-link
    meaning: the glibc of this container or static program needs a newer kernel than the node's
    fix: use an image or a build that is based on an older distribution
  processor-unsupported:
    match:
      - CPU ISA level is lower than required
      - CPU does not support x86-64-v
      - Please verify that both the operating system and the processor support
      - This program was not built to run on the processor in your system
      - This program was not built to run in your system
      - but your machine doesn't support
      - instructions, but these aren't available on your machine
      - instructions, which your CPU and/or operating system do not support
    meaning: the code was built for processor features that this node lacks
    causes: {cpu-level: {inconclusive: most files do not record their processor level}}
    fix: rebuild for the oldest node (no -march=native or -xHost; Intel's -x options also reject AMD), or select newer nodes
  exec-format:
    match: [Exec format error, cannot execute binary file]
    kind: maybe
    meaning: the file is for another architecture or system, is damaged, or is a script without a `#!` line
    fix: compare `file PROGRAM` with `uname -m`, and use a build or an image for this node
    look: ["a binary that was passed to bash or sh as if it were a script"]
  script-interpreter:
    match: ["{}: bad interpreter"]
    meaning: the script's `#!` line names a program that is absent or not executable, or was cut off at the kernel's length limit
    causes: {bad-interpreter: }
    fix: correct the line, or recreate the virtual environment in a short path; `python SCRIPT` bypasses the line
  script-line-endings:
    match:
      - "^M: bad interpreter"
      - "\\r': No such file or directory"
      - "\\r': command not found"
      - script contains DOS line breaks
    exclusive: true
    kind: not-link
    meaning: the script has DOS line endings
    fix: dos2unix SCRIPT
  program-interpreter:
    match: ["cannot execute: required file not found", bad ELF interpreter]
    meaning: the file exists, but the ELF loader or `#!` interpreter that it names does not
    causes:
      missing-interpreter: the program is for 32 bits, musl or another prefix
      bad-interpreter: "the script's `#!` line names a program that is absent"
    fix: install that loader or interpreter, or use a build for this system; dos2unix for a script with DOS line endings
  musl-loader:
    match: ["Error relocating * symbol not found", "Error loading shared library {}: No such file or directory"]
    meaning: musl's loader, as in Alpine, lacks a library or symbol; often the file was built for glibc
    fix: install the library, or use a musl build or a glibc image
  file-busy:
    match: ["bad interpreter: Text file busy"]
    exclusive: true
    kind: not-link
    meaning: a process still has the script open for writing
    fix: let the copy or editor finish, then run it again
  ifunc-relink:
    match: ["Relink `{}' with * for IFUNC symbol", "IFUNC symbol * creates an unsatisfiable circular dependency"]
    meaning: a library uses an IFUNC symbol of a file that is relocated after it, usually because it does not list that file as needed
    fix: relink it with the second file, or `patchelf --add-needed libm.so.6 LIBRARY` (libc.so.6 if that is the one named); Intel's libimf and libirc are known cases
  foreign-object-format:
    match: [ELF file data encoding not, ELF file version does not match current one]
    meaning: the library is for a processor of another byte order, or is corrupt
    causes: {unloadable-library: }
    fix: install the build for this node
  locale-absent:
    match:
      - Setting locale failed
      - "setlocale: LC_{}: cannot change locale"
      - unsupported locale setting
      - "_S_create_c_locale name not valid"
      - Setting LC_CTYPE failed
    kind: not-link
    secondary: true
    meaning: LANG or an LC_ variable names a locale that this node or container lacks
    fix: set LC_ALL=C.UTF-8, or install the locale
  static-program-nss:
    match:
      - in statically linked applications requires at runtime
    secondary: true
    meaning: the static program calls a glibc function that opens shared libraries of the build's glibc version
    fix: link glibc dynamically, or run on the same glibc version
