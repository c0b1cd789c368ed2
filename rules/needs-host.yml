id: needs-host
severity: info
profile: min
tags: [loader, symbols, plugins]
summary: A library works only in a process that supplies what it lacks
explanation: |
  The library leaves symbols undefined, or cannot find a dependency, and a file installed with it
  supplies them. That is normal for a plugin and common in underlinked libraries. A private library
  is audited only in the processes of the files that need it, and is not reported.

  It is a warning where a library that people link with `-l` finds its own dependency only through
  its dependents' search paths, and where the supplying file is linked by nothing and opens nothing.

  A library that nothing is seen to load, and that is incomplete by itself, is not checked: this
  rule is listed as skipped for it.
symptoms: [undefined symbol]
check: plugins.needs_host
message: "{library} relies on its process for what {others} provides"
fix: >-
  nothing, if it is a plugin or is never linked alone; otherwise relink {library} with the libraries
  that it uses
cases:
  search-path:
    severity: warning
    message: "{library} has no search path to {others}, so it loads only in programs that have one"
    run_time: '"cannot open shared object file", in a new program that links it'
    fix: relink {library} with -Wl,-rpath,{directory:q}
  stray:
    severity: warning
    message: "{library} needs symbols of {others}, but nothing installed loads the two together"
    run_time: '"undefined symbol", in a program that does not supply them'
