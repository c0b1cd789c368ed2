id: library-embedded
severity: warning
profile: post-build
tags: [duplicates, interposition]
summary: Two files hold a copy of one library, and one copy's users get the other
explanation: |
  A library linked statically into another still exports its symbols by default. Whichever
  copy loads first then serves the users of both, and the copies may be of different releases. Two
  libraries with different names and the same interface (libnl and libnl-3) do the same.

  It is an error where the definitions are seen to differ in kind, size or (from debug data) type,
  and `info` where they are the same source linked or compiled twice, carry the same symbol versions
  (two wheels' copies of libgfortran), or the first forwards to the second. Even equal copies are a
  warning if the constructors of both use a variable that they now share.
check: interposition
data: {relation: embedded}
message: "{first} and {second} both hold {library}, and one copy's users get the other"
run_time: no message; wrong results or a crash if the copies differ
fix: >-
  build both against one shared copy, or hide the embedded one by relinking the file that has it: with
  -Wl,--exclude-libs,ARCHIVE.a if it came from a static archive, or else with a version script
cases:
  family: {severity: error}
  kind: {severity: error}
  smaller: {severity: error}
  trap: {severity: error}
  mismatch:
    severity: error
    run_time: no message; wrong results or a crash, since the copies' types differ
  initialized-twice:
    message: "{first} and {second} both hold {library}, and the constructors of both use its variables"
    run_time: an entry registered twice before main, or a double free at exit
  same-source:
    severity: info
    message: "{first} and {second} hold builds of the same source of {library}"
    run_time: ""
  deliberate:
    severity: info
    message: "{winner} wraps or replaces {loser}, by design"
    run_time: ""
    fix: nothing, if that is intended
  identical:
    severity: info
    message: "{first} and {second} hold the same code of {library}"
    run_time: ""
  compatible:
    severity: info
    message: "{first} and {second} are builds of {library} with the same symbol versions"
    run_time: ""
    fix: nothing
