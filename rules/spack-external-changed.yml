id: spack-external-changed
severity: warning
profile: post-build
tags: [spack]
summary: An external is gone, or Slurm is another release than the specs record
explanation: |
  Spack records an external's version and path once, and never checks them again. After Slurm is
  upgraded, it still reuses packages built against the old release, and labels new builds with it.

  The recorded release is compared with the libslurm in the external's prefix, or with the site's
  Slurm if the prefix has none or `--assume` names another. A patch release difference is ignored.
  `scheduler-library-stale` reports which packages stop working.
check: packages.spack_externals
when: [package]
message: "the external {external} is recorded as {recorded}, but {where} Slurm {actual}"
fix: >-
  give the external the version {actual} in packages.yaml, concretize again with --fresh, and
  install what changes
cases:
  gone:
    message: "the external {external} is recorded at {prefix}, which does not exist"
    fix: restore {prefix}, or correct {name} in packages.yaml and install its dependents again
