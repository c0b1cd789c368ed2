id: damaged-file
severity: error
profile: min
tags: [loader]
summary: A program or library in the tree is empty, truncated or corrupt
explanation: |
  A full disk, a crash or an interrupted copy leaves a file that is empty, filled with zeros, or
  truncated. This rule covers files found by walking a directory. A file without
  an ELF header counts if it has a shared library's name, or is executable and among programs,
  unless conda or pip installed it empty. A complete but invalid file that is neither executable
  nor so named is not checked. A damaged file that you name gives exit status 2.
symptoms: [Bus error]
check: loading.damaged_file
message: "{path}: {problem}"
fix: install the file again, and check the quota and free space of its file system
