id: executable-stack
severity: error
profile: post-build
tags: [loader, plugins]
summary: A library needs an executable stack, which glibc 2.41 refuses to dlopen
explanation: |
  One assembly file without a `.note.GNU-stack` section marks a whole library as needing an
  executable stack. So do trampolines, for nested C functions or Fortran internal procedures passed
  as arguments. From glibc 2.41, dlopen fails on such a library unless the stack is executable already.

  The release is that of the program's own loader, or `--assume glibc=2.41`. Under an older glibc the
  finding is `info`: it works until the upgrade. Libraries loaded at start-up are not affected.
symptoms: [cannot enable executable stack]
check: machine.executable_stack
message: "{library} needs an executable stack, which glibc {glibc} refuses to dlopen"
run_time: '"cannot enable executable stack as shared object requires"'
fix: >-
  link the program that opens it with -Wl,-z,execstack, or rebuild {library} with
  -ftrampoline-impl=heap (GCC 14 and later) and -Wl,-z,noexecstack; only if it has no trampolines,
  which would then crash, patchelf 0.18 can clear the flag: patchelf --clear-execstack {path:q}
cases:
  library:
    severity: warning
    message: "{library} needs an executable stack, so under glibc {glibc} it can be linked but not opened"
  older-glibc:
    severity: info
    message: "{library} needs an executable stack; glibc {glibc} allows dlopen that, but 2.41 will not"
  forbidden:
    message: "{library} needs an executable stack, which glibc.rtld.execstack=0 forbids"
    fix: >-
      take glibc.rtld.execstack=0 out of GLIBC_TUNABLES, or rebuild {library} with
      -ftrampoline-impl=heap (GCC 14 and later) and -Wl,-z,noexecstack
