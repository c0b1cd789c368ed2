id: deepbind-allocator
severity: warning
profile: post-build
tags: [interposition, plugins]
summary: A library is opened with RTLD_DEEPBIND while malloc is replaced
explanation: |
  A library that is opened with RTLD_DEEPBIND searches its own dependencies first, so its `malloc`
  and `free` are glibc's. The rest of the process, including glibc's `strdup` and `asprintf`, uses
  the replacement. A block that passes between the two is freed by the wrong allocator.

  The flag is read from the x86-64 code that calls `dlopen`. Not reported: a wrapper that forwards
  to glibc's allocator, an allocator that sets the malloc hooks of glibc 2.33 or earlier, and a
  library opened by a constant name that is absent, is loaded already or does not use the heap.
symptoms:
  ["free(): invalid pointer", "munmap_chunk(): invalid pointer", "realloc(): invalid pointer",
   with RTLD_DEEPBIND flag which is incompatible with]
check: interposers.deepbind
when: [allocator]
supersedes: [symbol-interposed]
data:
  # GLib loads libmount, which uses the flag only to mount a dm-verity device.
  ignored_callers: [libmount.so.1]
  heap_functions:
    [malloc, calloc, realloc, free, posix_memalign, aligned_alloc, _Znwm, _Znam, _ZdlPv, _ZdlPvm,
     _ZdaPv]
message: "{caller} passes RTLD_DEEPBIND to dlopen, while {allocator} replaces malloc"
run_time: '"free(): invalid pointer" or a crash, when a block passes between the two allocators'
fix: >-
  build {caller} without RTLD_DEEPBIND, or run without the allocator of {allocator}, or add the opened
  library to LD_PRELOAD
