id: missing-interpreter
severity: error
profile: min
tags: [loader]
summary: The loader that a program names cannot be started
explanation: |
  A program names its loader by path (PT_INTERP). If that file is absent, the shell says that the
  program itself does not exist. `ldd` hides the fault, because it uses the host's loader.
symptoms: ["cannot execute: required file not found", bad ELF interpreter]
check: loading.missing_interpreter
message: the interpreter {interpreter} cannot be started
run_time: '"No such file or directory", though the program exists'
fix: >-
  install or mount that loader, or name that of the glibc which the program will load:
  patchelf --set-interpreter LOADER {program:q}
