id: bad-interpreter
severity: error
profile: post-build
tags: [installation]
summary: A script's `#!` line names no usable interpreter, or is too long
explanation: |
  Installers write an absolute path into the `#!` line, which breaks when the prefix is moved or its
  Python is removed. The kernel reads 255 bytes of the line, or 127 before Linux 5.1; the limit of
  the running kernel is applied. The rule covers an executable script that you name, and in a walk
  those in `bin`, `sbin` and `libexec`. There, an interpreter that the system merely lacks, such as
  `/bin/csh`, is `info`, and the command after `env` is not searched for.
symptoms: [bad interpreter, "cannot execute: required file not found"]
check: installation.script_interpreter
data:
  system_directories: [/bin, /usr/bin]
  # On conda-forge's build machines: such a script was already broken in its package.
  packager_directories: [/home/conda/, /opt/conda/bin/perl]
  # Read by a shell of that kind, and seldom executed.
  sourced_suffixes: [.csh, .tcsh, .fish, .zsh, .ksh, .ps1, .nu, .in]
message: "the #! interpreter {interpreter} {problem}"
run_time: '"bad interpreter", or "required file not found"'
fix: >-
  put the absolute path of an installed interpreter in the first line of {script:q}, or reinstall
  the package; or restore {interpreter:q}
cases:
  system:
    severity: info
    fix: install the system package that provides {interpreter}, if the script is used
  packaged:
    severity: warning
  too-long:
    message: "the #! line {problem}"
    run_time: '"bad interpreter", "Exec format error", or a shell''s syntax errors'
    fix: >-
      in the first line of {script:q}, name a shorter symlink to the interpreter's prefix, or use
      `#!/usr/bin/env NAME` with its directory on PATH; or install under a shorter prefix
  crlf:
    message: "the #! line {problem}"
    fix: "convert the line endings: sed -i 's/\\r$//' {script:q}"
