id: copy-size-changed
severity: error
profile: post-build
tags: [symbols, abi]
summary: A variable that the program copies from a library has changed size
explanation: |
  A program that uses a library's variable directly reserves space for it at link time, and the
  library then uses that copy too. If the variable has since grown, the library runs past the end of
  the copy. If it has shrunk, the program may read entries that no longer exist: a warning.
symptoms: [has different size in shared object]
check: abi.copy_size
message: "{library} has a larger variable than {program} allocated"
run_time: "\"Symbol `{symbol}' has different size in shared object\", then corrupt data"
fix: rebuild {program} against the installed {library}
cases:
  shrunk:
    severity: warning
    message: "{library} has a smaller variable than {program} was built with"
    run_time: no message; the end of the program's copy stays zero
