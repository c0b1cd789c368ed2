id: unwinder-mixed
severity: warning
profile: post-build
tags: [interposition, abi]
summary: One unwinder's context is passed to another unwinder
explanation: |
  libunwind and LLVM's unwinder export the same `_Unwind_*` functions as libgcc_s, with another
  layout of the context. glibc always unwinds a thread that exits or is cancelled with libgcc_s. If
  the other unwinder is first in load order, the C++ personality routine passes it that context.

  It is reported where the program, or C++ code, calls `pthread_exit` or `pthread_cancel`, and where
  exceptions are raised by one unwinder and inspected by another, as with -static-libgcc.
symptoms: [Segmentation fault]
check: interposers.unwinders
when: [unwinder]
data:
  personality_routines: [__gxx_personality_v0]
  accessors:
    [_Unwind_GetLanguageSpecificData, _Unwind_GetRegionStart, _Unwind_GetIPInfo, _Unwind_GetIP,
     _Unwind_SetGR, _Unwind_SetIP]
  entry_points: [_Unwind_RaiseException, _Unwind_Resume, _Unwind_ForcedUnwind]
  forced_unwinding: [pthread_exit, pthread_cancel, thrd_exit]
  table_lookups: [_dl_find_object, dl_iterate_phdr]
message: "{unwinder} interposes _Unwind_* for {runtime}, but glibc unwinds threads with {other}"
run_time: a thread that exits or is cancelled skips its destructors, or crashes
fix: >-
  link the program with -Wl,--no-as-needed -lgcc_s ahead of {unwinder}, or put libgcc_s.so.1 first in
  LD_PRELOAD, or build libunwind with --disable-cxx-exceptions
cases:
  static:
    message: "{unwinder} interposes _Unwind_* for {runtime}, but {other} resumes exceptions"
    run_time: a crash or std::terminate when an exception passes through a destructor
  split:
    severity: error
    message: "{unwinder} interposes some _Unwind_* functions for {runtime}, and {other} serves the others"
    run_time: a crash or std::terminate when an exception is thrown
