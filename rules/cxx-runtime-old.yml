id: cxx-runtime-old
severity: warning
profile: post-build
tags: [runtimes, abi, cxx]
summary: libstdc++ is older than the compiler that built the code
explanation: |
  GCC supports a `libstdc++` as new as the compiler, or newer. An older one usually fails on a missing
  `GLIBCXX` version, which `missing-version` reports. This rule is for code that happens to need no
  newer version: it starts, but its inline functions use a library that they were not written for.

  The compiler is read from the file's `.comment` section, which some packagers strip. Red Hat's
  toolsets, which also build manylinux wheels, link the newer parts statically and are not reported.
check: abi.runtime_age
when: [libstdc++]
supersedes: [library-overridden]
data:
  fixes:
    shadowed: "{precedence}"
    absent: >-
      {precedence}, where DIR is the directory that GCC {compiler}'s
      `g++ -print-file-name=libstdc++.so` names
  self_sufficient: ["*(Red Hat *"]
  releases: # the GCC release that introduced each symbol version
    libstdc++.so.6:
      {GLIBCXX_3.4: 3.4, GLIBCXX_3.4.13: 4.4, GLIBCXX_3.4.14: 4.5, GLIBCXX_3.4.15: 4.6,
       GLIBCXX_3.4.17: 4.7, GLIBCXX_3.4.18: 4.8, GLIBCXX_3.4.20: 4.9, GLIBCXX_3.4.21: 5,
       GLIBCXX_3.4.22: 6, GLIBCXX_3.4.23: 7, GLIBCXX_3.4.25: 8, GLIBCXX_3.4.26: 9,
       GLIBCXX_3.4.29: 11, GLIBCXX_3.4.30: 12, GLIBCXX_3.4.31: 13, GLIBCXX_3.4.33: 14,
       GLIBCXX_3.4.34: 15, GLIBCXX_3.4.35: 16}
message: "{user} was built by GCC {compiler}, but gets a {runtime} from before GCC {limit}"
run_time: often nothing; an exception or a crash where the library's behaviour has changed
fix: >-
  make the loader take the libstdc++ of GCC {compiler}: through LD_LIBRARY_PATH, or where an RPATH
  finds the old one, through LD_PRELOAD or by relinking
