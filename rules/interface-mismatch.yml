id: interface-mismatch
severity: error
profile: full
tags: [abi, symbols]
summary: A library's types differ from those that its caller was compiled with
explanation: |
  The loader matches names only. If a parameter, result or structure has changed since the caller
  was compiled, and the soname has not, the program starts and computes with the wrong bytes.

  For every symbol that a file takes from a library, this rule compares the caller's declaration
  with the library's definition, through pointers, members and callbacks. Both need debug data
  (`-g`, or a separate debug file); what lacks it is reported as skipped. Reading debug data is
  slow, so the rule runs only under `--profile full` or `--enable-list interface-mismatch`.
check: abi.interface_types
message: "{caller} was compiled for other types than {library} has"
run_time: no message; wrong results or a crash
fix: >-
  rebuild {caller} against the headers of {path}, or load the build of that library that it was
  compiled with
