id: library-permissions
severity: warning
profile: post-build
tags: [installation]
summary: Every user may run a program, but not read one of its libraries
explanation: |
  The program works for whoever installed it. For other users the loader cannot open the library, or
  enter a directory above it, and usually reports that it does not exist. A restrictive umask or a
  dependency in a home directory causes this. A program that is itself restricted is not reported.
  Only mode bits are read, not access control lists.
symptoms: ["cannot open shared object file: Permission denied"]
check: installation.permissions
message: "other users cannot load {library}: {path} denies them access"
run_time: '"cannot open shared object file", for other users only'
fix: >-
  chmod o+rX {paths}; or install the library in a public directory and relink; or, if it is
  restricted on purpose, restrict the program likewise
