id: fortran-runtime-old
severity: warning
profile: post-build
tags: [runtimes, abi]
summary: libgfortran is older than the compiler that built the code
explanation: |
  Five or more releases of GCC share one `libgfortran` soname, and most programs ask only for its
  oldest symbol version. So an old run-time loads without an error, and then lacks the input and
  output behaviour that the compiler relies on.

  The compiler is read from the file's `.comment` section, which some packagers strip. The run-time's
  age is read from its symbol versions. Red Hat's toolsets link the newer parts statically, and are
  not reported.
symptoms: ["get_unit(): Bad internal unit KIND"]
check: abi.runtime_age
when: [libgfortran]
supersedes: [library-overridden]
data:
  fixes:
    shadowed: "{precedence}"
    absent: >-
      {precedence}, where DIR is the directory that GCC {compiler}'s
      `gfortran -print-file-name=libgfortran.so` names
  self_sufficient: ["*(Red Hat *"]
  releases: # the GCC release that introduced each symbol version
    libgfortran.so.3:
      {GFORTRAN_1.0: 4.3, GFORTRAN_1.1: 4.4, GFORTRAN_1.4: 4.6, GFORTRAN_1.5: 4.8, GFORTRAN_1.6: 5,
       GFORTRAN_1.7: 6}
    libgfortran.so.4: {GFORTRAN_7: 7}
    libgfortran.so.5:
      {GFORTRAN_8: 8, GFORTRAN_9: 9, GFORTRAN_10: 10, GFORTRAN_12: 12, GFORTRAN_13: 13,
       GFORTRAN_15: 15, GFORTRAN_16: 16} # GCC 14's own run-time has no GFORTRAN_14
message: "{user} was built by GCC {compiler}, but gets a {runtime} from before GCC {limit}"
run_time: a "Fortran runtime error", or input and output that differ from the compiler's
fix: >-
  make the loader take the libgfortran of GCC {compiler}: through LD_LIBRARY_PATH, or where an RPATH
  finds the old one, through LD_PRELOAD or by relinking
