id: spack-dependency-mismatch
severity: warning
profile: post-build
tags: [spack]
summary: A Spack package loads a library from somewhere that its spec does not declare
explanation: |
  A spec says which build of each dependency a package uses. That is untrue when the build found
  the system's copy, or when LD_LIBRARY_PATH overrides a RUNPATH. The package then runs code that
  it was not tested with, and `spack gc` or an OS update can remove that code.

  A library from the system that no dependency provides is `info`. It is not reported where the spec
  has an external in a system directory such as /usr, since the library could be that external's.
check: packages.spack_dependencies
when: [package]
data:
  compilers:
    [gcc, llvm, llvm-amdgpu, aocc, acfl, nvhpc, cce, fj, intel, intel-oneapi-compilers*,
     intel-parallel-studio]
  # Packages whose libraries find each other only through a dependent's RPATH, by design.
  runtimes: ["*-runtime"]
  # What Spack leaves to the compiler or the node.
  from_the_system:
    [libstdc++.so*, libgcc_s.so*, libgfortran.so*, libquadmath.so*, libgomp.so*, libatomic.so*,
     "lib*san.so*", libcuda.so*, libnvidia-*, libudev.so*]
message: "{package} loads {library} from {source}, but its spec declares {declared}"
fix: >-
  take that directory out of LD_LIBRARY_PATH if it is there; otherwise make the recipe build
  against {declared}, and run `spack install --overwrite /{hash}`
cases:
  bypassed:
    fix: >-
      relink {needed_by} with -Wl,--disable-new-dtags,-rpath,{directory:q} ahead of its other -rpath
      options
  build-only:
    message: >-
      {package} loads {library} from {source}, since {declared} is only a build dependency
    fix: give the recipe depends_on("{dependency}", type="link"), and install it again
  other-build:
    fix: >-
      unload {source} if it is loaded; otherwise run `spack install --overwrite /{hash}`
  own-library:
    message: "{package} loads {library} from {source}, not from its own prefix"
    fix: >-
      take that directory out of LD_LIBRARY_PATH if it is there; otherwise the file that needs
      {library} must have its directory in its own search path, or inherit it from a DT_RPATH
      (Spack's `shared_linking:type:rpath`)
  undeclared:
    message: "{package} loads {library} from {source}, which its spec does not declare"
    fix: add depends_on("{dependency}") to the recipe, and install it again
  system:
    severity: info
    message: "{package} loads {library} from {source}, and no dependency in its spec provides it"
    fix: declare the dependency in the recipe, as an external if the system's copy is meant
