id: archive-replaces-libc
severity: warning
profile: post-build
tags: [archives, symbols]
summary: A static archive defines a name of the C library
explanation: |
  A program that links the member uses its definition everywhere, and exports it to its shared
  libraries, although they were compiled with the C library's headers. A bundled `regcomp` with
  another `regex_t` corrupts memory in this way. Allocators, sanitizers and the C library's own
  archives are not reported, and a wrapper that finds the original with `dlsym` is `info`.
when: [archive]
check: archives.c_library
data:
  library_paths: [/lib64/libc.so.6, /lib/*-linux-*/libc.so.6, /lib/libc.so.6, /lib32/libc.so.6,
                  /usr/*-linux-*/lib/libc.so.6]
  # An archive that defines one of these is a C library or a sanitizer.
  runtime_symbols:
    [__libc_start_main, __asan_init, __tsan_init, __lsan_init, __msan_init, __hwasan_init,
     __memprof_init, __dfsan_init]
  wrapper_imports: [dlsym, dlvsym]
  # Reserved names, the allocator, and functions with no state or type of their own.
  replaceable:
    [_*, malloc*, calloc, realloc, reallocarray, free, cfree, memalign, posix_memalign, aligned_alloc,
     valloc, pvalloc, mallinfo*, mallopt, getopt, getopt_long, getopt_long_only, optarg, opterr,
     optind, optopt, explicit_bzero, "mem[cms][ceop][mptv]*", strnlen, strndup, strdup, strsep,
     strcasecmp, strncasecmp, strverscmp, asprintf, vasprintf, bindresvport]
message: "{archive} defines {names}, which the C library also defines"
run_time: a crash or wrong results in code that expects the C library's definition
fix: >-
  rename each such symbol (objcopy --redefine-sym {symbol:q}=NEW_NAME {archive:q}, and in its
  header), or rebuild the archive to use the C library's
cases:
  incompatible:
    severity: error
    message: "{archive} defines {names} as another kind of symbol than the C library does"
  wrapper:
    severity: info
    message: "{archive} wraps the C library's {names}"
    fix: none is needed, if the wrapper is intended
