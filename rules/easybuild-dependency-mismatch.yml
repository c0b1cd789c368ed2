id: easybuild-dependency-mismatch
severity: warning
profile: post-build
tags: [easybuild]
summary: An EasyBuild installation loads a library from somewhere other than its dependencies
explanation: |
  The software was compiled against the dependency's headers and runs with other code, usually the
  system's. It breaks on a node that lacks that package, or after an OS update.

  The rule runs in the EasyBuild hook and in `linkaudit modules`. Only the hook knows the build
  dependencies.
check: packages.easybuild_dependencies
when: [module]
data:
  # The compiler's libraries, whose age other rules check, and device drivers.
  from_the_system:
    [libstdc++.so*, libgcc_s.so*, libgfortran.so*, libquadmath.so*, libgomp.so*, libatomic.so*,
     "lib*san.so*", libcuda.so*, libnvidia-*, libudev.so*]
message: "{needed_by} loads {library} from {source}, not from its dependency {declared}"
run_time: no message; the program runs with another build of the library
fix: >-
  relink {needed_by} with -Wl,--disable-new-dtags,-rpath,{directory:q} ahead of its other -rpath
  options
cases:
  build-only:
    message: "{needed_by} loads {library} from {source}, since {declared} is only a build dependency"
    fix: move {declared} from builddependencies to dependencies in the easyconfig
  other-soname:
    message: >-
      {needed_by} loads {library} from {source}, since its dependency {declared} provides
      {declared_library}
    fix: rebuild {needed_by} against {declared}, or depend on a version that provides {library}
  undeclared:
    message: "{needed_by} loads {library} from {source}, which is not a run-time dependency"
    run_time: '"cannot open shared object file", once that installation is removed'
    fix: list {source} in the easyconfig's dependencies
