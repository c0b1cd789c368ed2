id: unloadable-library
severity: error
profile: min
tags: [loader]
summary: The search for a library ends at a file that cannot be loaded
explanation: |
  The loader ignores a file built for another processor. Any other bad file of the right name
  (empty, truncated, a linker script, a program) ends the search, even if a good copy comes later.

  Segments must be aligned to the page size, and up to glibc 2.34 to their own `p_align`, which
  patchelf and strip can break. The page size is this machine's. For another processor's file, one
  that needs pages under 64 KiB is a warning. dlopen also refuses a program, and a library linked
  with `-z nodlopen`, even as a dependency.
symptoms:
  ["*: file too short", invalid ELF header, cannot dynamically load,
   ELF load command, "cannot be dlopen()ed"]
check: loading.unloadable_library
data:
  fixes:
    shadowing: remove {file:q} so that the search continues to the next copy, or install it again
    misaligned: >-
      rebuild {name} with the linker's default -z max-page-size; if it needs strip and patchelf, run
      strip first
message: "{path} cannot be loaded: {problem}"
run_time: '"file too short", "invalid ELF header", "ELF load command ... aligned" or a bus error'
fix: replace {file:q} with a working build of the library
cases:
  preload:
    severity: warning
    run_time: '"cannot be preloaded ... ignored"'
  cut-short:
    severity: warning
    message: "{path} is truncated, though the part that the loader maps is complete"
    run_time: it loads, but linkers and debuggers refuse it
    fix: install {file:q} again
  nodlopen:
    message: "{path} was linked with -z nodlopen, and dlopen would load it"
    run_time: '"shared object cannot be dlopen()ed"'
    fix: relink {name} without -z nodlopen, or run the program with LD_PRELOAD={path:q}
  program:
    message: "{path} is a program, which dlopen refuses"
    run_time: '"cannot dynamically load executable"'
    fix: rebuild {name} with -shared -fPIC
  page-size:
    severity: warning
    message: "{path} cannot be loaded by a kernel with 64 KiB pages"
    run_time: '"ELF load command ... aligned" or a crash on such a kernel, as on RHEL 8'
    fix: relink {name} with -Wl,-z,max-page-size=65536
