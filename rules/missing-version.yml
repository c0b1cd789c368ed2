id: missing-version
severity: error
profile: min
tags: [loader, symbols]
summary: A loaded library lacks a symbol version that something needs
explanation: |
  The library that wins the search is older than the one the code was built against. Often a newer
  copy exists, but a module put an old one first, or the program asked for the old one before a
  library could ask for the new. The finding names that copy if it is on the search path.

  A library with no versions at all makes the loader print a notice and continue: a warning. Older
  loaders abort if it uses no versioned symbol either (glibc 2.39 does, 2.41 does not): an error.
symptoms: ["version `*' not found", no version information available]
check: loading.missing_version
data:
  fixes:
    shadowed: "{precedence}"
    absent: >-
      rebuild {needed_by} against this library; or, with DIR for the directory of the one that it was
      built against, {precedence}
    MATLAB: >-
      start MATLAB with LD_PRELOAD={better_path:q}, a copy that has the version, since it loads its
      bundled copy first; or rebuild {needed_by} with a compiler that this MATLAB release supports
    glibc: >-
      rebuild {needed_by} against this system's glibc, get a build for an older system, or run it in
      a container of a newer one; another libc on the search path does not work with this loader
    bound-glibc: >-
      rebuild the image on a base whose glibc is as new as the host's, or bind a build of {needed_by}
      for an older glibc; binding the host's libc does not work with the image's loader
    bound-stray-glibc: >-
      bind only the libraries that are needed, each as FILE:/.singularity.d/libs/NAME, and not
      {stray_file:q} or its directory: it is a part of the host's glibc, and hides {original}
    image-glibc: >-
      rebuild {needed_by} inside this image, or rebuild the image on a base with a newer glibc
    stray-glibc: >-
      remove {stray_file:q}, or take its directory off the search path: it is a part of another
      glibc, and hides {original}
message: "{library} lacks version {version}"
run_time: "\"version `{version}' not found (required by {needed_by})\""
fix: >-
  rebuild {needed_by} against this library; or, unless it is a part of glibc, make the loader take
  one at least as new as the one that {needed_by} was built against
cases:
  shadowed:
    message: "{library} lacks version {version}, and hides a copy that has it"
  unversioned:
    severity: warning
    message: "{library} has no symbol versions, but {needed_by} was built against a copy with them"
    run_time: '"no version information available"'
  no-version-table:
    message: "{library} has no symbol versions, but {needed_by} was built against a copy with them"
    run_time: '"no version information available", then "Inconsistency detected by ld.so"'
  not-loaded:
    message: "{needed_by} needs symbol versions of {library}, but nothing loads that"
    run_time: "\"Inconsistency detected by ld.so ... Assertion `needed != NULL' failed\""
    fix: relink {needed_by}, or undo the patchelf --remove-needed that dropped {library}
