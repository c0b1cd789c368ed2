id: library-path-unsafe
severity: warning
tags: [search-path, environment, security]
summary: LD_LIBRARY_PATH has a world-writable, relative or empty entry
explanation: |
  Any user can put a library in a world-writable entry. A relative or empty entry means the working
  directory, and is `info`: `LD_LIBRARY_PATH=DIR:$LD_LIBRARY_PATH` makes one whenever the variable
  was unset.
check: search.library_path_entries
data:
  fixes: # a directory such as /tmp is meant to be writable
    sticky: take {entry:q} out of LD_LIBRARY_PATH
message: any user can write to {directory}, and so to the LD_LIBRARY_PATH entry {entry}
fix: take {entry:q} out of LD_LIBRARY_PATH, or if the directory is yours, chmod o-w {file:q}
cases:
  relative:
    severity: info
    message: "{entry} in LD_LIBRARY_PATH means the working directory decides which libraries load"
    fix: keep only absolute directories in LD_LIBRARY_PATH, with no colon at either end
