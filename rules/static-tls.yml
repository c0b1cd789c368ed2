id: static-tls
severity: error
profile: post-build
tags: [loader, plugins]
summary: A library needs more static thread-local storage than dlopen can give
explanation: |
  Code compiled with the initial-exec model needs its thread-local variables in the block that is
  laid out when the program starts. glibc keeps 1664 bytes of it free for everything opened later.
  A block aligned more strictly than any that was there at the start (64 bytes on x86) never fits.

  It is an error for a plugin, counting its dependencies and the plugins opened before it. For a
  library that may only ever be linked it is a warning, and for an allocator or sanitizer, which is
  meant to be there from the start, `info`.
symptoms: [cannot allocate memory in static TLS block]
check: machine.static_tls
data:
  reserve: 1664
  start_up_only: [malloc, je_malloc, mallocx]
message: "opening {library} takes {total} bytes of static TLS, and glibc keeps {reserve} spare"
run_time: '"cannot allocate memory in static TLS block"'
fix: >-
  rebuild {users} with -ftls-model=global-dynamic and no tls_model attribute, or run with
  LD_PRELOAD={path:q}, or (glibc 2.32 and later) with GLIBC_TUNABLES=glibc.rtld.optional_static_tls={tuning}
cases:
  marginal:
    severity: warning
    run_time: '"cannot allocate memory in static TLS block", unless alignment leaves a little more'
  library:
    severity: warning
    message: "{library} can be linked but not opened with dlopen: that takes {total} bytes of static TLS"
  start-up-only:
    severity: info
    message: "{library} must be loaded at start-up: dlopen would take {total} bytes of static TLS"
  alignment:
    message: >-
      {library} needs static TLS aligned to {alignment} bytes, and dlopen can give {max_alignment}
    fix: >-
      rebuild {users} with -ftls-model=global-dynamic and no tls_model attribute, or run with
      LD_PRELOAD={path:q}
  library-alignment:
    severity: warning
    message: >-
      {library} can be linked but not opened with dlopen: its static TLS is aligned to {alignment}
      bytes
    fix: >-
      rebuild {users} with -ftls-model=global-dynamic and no tls_model attribute, or run with
      LD_PRELOAD={path:q}
