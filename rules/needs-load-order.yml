id: needs-load-order
severity: info
tags: [search-path]
summary: A library is found only because something else loaded it first
explanation: |
  The loader does not search for a name that is already loaded. A library can therefore work in one
  program and fail in another, or get a different copy from the one that its own search path names.
check: search.load_order
message: "{needed_by} finds {name} only because it is already loaded"
fix: relink {needed_by} with {flag}{directory:q}
cases:
  other-copy:
    message: "{needed_by} gets a {name} that is already loaded, not the one on its own search path"
    fix: build everything in the process against one {name}
