id: dlopen-wrapped
severity: warning
profile: post-build
tags: [interposition, plugins]
summary: A wrapper of dlopen disables its caller's RUNPATH
explanation: |
  glibc takes RUNPATH, RPATH and $ORIGIN from the file that calls the real `dlopen`. Under a
  wrapper, such as a sanitizer, profiler or checkpoint library, that file is the wrapper. A library
  that only the original caller's path reaches is then not found, or another copy is.

  The names come from the caller's constants. If it computes them, the finding is about a directory
  on its path that holds libraries and supplies no DT_NEEDED entry. A wrapper that tail-calls
  `dlopen`, or reads its caller's search path, is not reported.
symptoms: [cannot open shared object file]
check: interposers.dlopen_wrapper
when: [dlopen-provider]
supersedes: [symbol-interposed]
data:
  keeps_search_path:
    queries the loader: {imports: [dlinfo]}
    expands the path itself: {imports: [dladdr, dladdr1, dl_iterate_phdr], contains: [$ORIGIN]}
message: "{wrapper} wraps dlopen, which disables the search path by which {caller} finds {plugins}"
run_time: '"cannot open shared object file" for a file that exists, or another copy is loaded'
fix: add {directories:q} to LD_LIBRARY_PATH, or run without the dlopen wrapper of {wrapper}
cases:
  computed:
    message: "{wrapper} wraps dlopen, which disables the search path of {caller} to {directories}"
  origin:
    message: "{wrapper} wraps dlopen, which changes the $ORIGIN by which {caller} finds {plugins}"
    fix: pass dlopen an absolute path in {caller}, or run without the dlopen wrapper of {wrapper}
