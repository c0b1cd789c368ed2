id: search-path-relative
severity: warning
profile: post-build
tags: [search-path, security]
summary: An RPATH or RUNPATH entry is relative or empty
explanation: |
  Such an entry is taken from the working directory, not from the file's own. The program loads
  different libraries depending on where it is started, including any that someone left there. An
  entry such as `RIGIN/../lib` is `$ORIGIN` after make has expanded the `$O`.
check: search.search_path
data:
  problem: relative
  fixes:
    in-use: >-
      {name} has no other path to {libraries}, so relink it with the absolute or $ORIGIN directory
      of that in place of the entry
message: "{entry} in {tag} means the working directory decides which libraries load"
fix: "drop the entry: patchelf {options} {cleaned:q} {file:q}"
