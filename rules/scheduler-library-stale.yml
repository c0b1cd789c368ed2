id: scheduler-library-stale
severity: error
profile: post-build
tags: [scheduler, scheduler-library]
summary: A scheduler's library is of another release than the site's
explanation: |
  Each Slurm release has its own `libslurm.so.N`. An earlier one stays in use when a program, a
  copied libpmi, an Open MPI component, Hydra or a DRMAA library was linked with it. The finding
  shows that chain, and names the file to rebuild.

  It is an error when the library is missing, is outside the releases that the daemons accept, finds
  plugins of another version or none, or is a link to another release's file. It is a warning when
  nothing calls it, when only host-list functions are called, or when it still works.

  The client libraries of Grid Engine, HTCondor, OpenPBS, Torque, LSF and Flux are checked likewise.
  Under `--assume slurm=RELEASE` the site's own library counts as replaced by that release's.
symptoms:
  - Incompatible versions of client and server code
  - Incompatible Slurm plugin
  - Zero Bytes were transmitted or received
  - Protocol version has changed, re-link your code
  - Couldn't find the specified plugin name for
  - cannot find auth plugin for
  - cannot create auth context for
  - denied, client uses old GDI version
check: scheduler.scheduler_library
when: [scheduler-client, gridengine-library, drmaa, mpi-provider]
supersedes: [missing-library]
message: "{user} loads {name} of {theirs}, but this site runs {site}"
fix: "{remedy}"
cases:
  protocol:
    message: "{user} loads {name} of {theirs}, which the daemons of {site} do not accept"
    run_time: '"Incompatible versions of client and server code", or "Zero Bytes were transmitted or received"'
  newer:
    message: "{user} loads {name} of {theirs}, which is newer than the daemons of {site}"
    run_time: '"Incompatible versions of client and server code", or "Zero Bytes were transmitted or received"'
  plugins:
    message: "{user} loads {name} of {theirs}, which refuses the plugins of another version"
    run_time: '"Incompatible Slurm plugin", and then every request fails'
    fix: "{remedy}, or let it load that installation's library"
  no-plugins:
    message: "{user} loads {name} of {theirs}, which does not find its plugins"
    run_time: '"cannot find auth plugin for", and then every request fails'
    fix: "{remedy}, or let it load that installation's library"
  symlinked:
    message: "{user} was built for {name}, but that name resolves to the library of {theirs}"
    run_time: wrong values or a crash, since structures change between releases
    fix: "{remedy}, then remove the link"
  missing:
    message: "{user} needs {name} of {built_for}, which is missing: this site runs {site}"
    run_time: &absent '"{name}: cannot open shared object file"'
  missing-unused:
    message: "{user} needs {name} of {built_for}, which is missing, though it is only overlinked"
    run_time: *absent
    fix: &unlink relink {holder} without {surplus}, or run patchelf --remove-needed {surplus:q} {path:q}
  removed:
    message: "{user} needs {name} of {built_for}, which the change to {site} removes"
    run_time: *absent
  removed-unused:
    message: "{holder} is only overlinked with {name}, but the change to {site} removes that"
    run_time: *absent
    fix: *unlink
  launcher:
    message: "the launcher {user} cannot start, since {name} is not found"
    run_time: *absent
    fix: install {name} of {site}, or rebuild {user} without it
  other-release:
    severity: warning
    run_time: nothing, until the configuration or the daemons are upgraded
  overlinked:
    severity: warning
    message: "{holder} is only overlinked with {name} of {theirs}; this site runs {site}"
    run_time: nothing, until that library is removed
    fix: relink {holder} without {surplus}, or run patchelf --remove-needed {surplus:q} {path:q}
  offline:
    severity: warning
    message: "{user} loads {name} of {theirs} on a site with {site}, but reaches no daemon with it"
    run_time: nothing, until that library is removed
  foreign:
    severity: warning
    message: "{user} loads {name} of {theirs}, but this site runs {site}"
    run_time: the library cannot connect to a server
