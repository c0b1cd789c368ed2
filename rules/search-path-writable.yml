id: search-path-writable
severity: warning
profile: post-build
tags: [search-path, security]
summary: Any user can put a library on an RPATH or RUNPATH
explanation: |
  The directory is world-writable, or is absent and any user could create it, as under `/tmp`.
  Whoever puts a library there runs code as everyone who starts the program.
check: search.search_path
data:
  problem: writable
  fixes:
    in-use: >-
      {name} has no other path to {libraries}, so take away other users' write access if the
      directory is yours, or install that elsewhere and relink
message: any user can write to {directory}, and so to the {tag} entry {entry}
fix: "drop the entry: patchelf {options} {cleaned:q} {file:q}"
