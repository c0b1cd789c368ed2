# Kinds of library that the rules recognise. Any one matcher is enough: see docs/writing-rules.md.
libraries:
  glibc:
    soname:
      [libc.so.6, ld-linux*, ld64.so.*, libm.so.6, libmvec.so.1, libpthread.so.0, libdl.so.2,
       librt.so.1, libutil.so.1, libanl.so.1, libresolv.so.2, libnsl.so.1, libcrypt.so.1,
       libc_malloc_debug.so.0, libBrokenLocale.so.1, libmemusage.so, libnss_files.so.2,
       libnss_dns.so.2, libnss_compat.so.2, libthread_db.so.1]
  # Run-times designed to interpose other libraries.
  interposer:
    defines: [__asan_init, __tsan_init, __lsan_init, __msan_init, __hwasan_init, __memprof_init]
    soname: [libunwind.so*]
  # Other implementations of <math.h>: Intel's (also when linked statically), AMD's and OpenLibm.
  math-library:
    defines: [__libm_feature_flag, __libm_error_support, __isnand, amd_exp, isopenlibm]
  # Fallback implementations, which other libraries are expected to interpose.
  fallback:
    soname: [libgslcblas*]
  open-pal:
    soname: [libopen-pal.so*]
  slurm:
    soname: [libslurm.so*, libslurmfull.so, libslurm_pmi.so]
