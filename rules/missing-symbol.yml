id: missing-symbol
severity: error
profile: min
tags: [loader, symbols]
summary: Nothing in the process defines a symbol that something needs
explanation: |
  A variable, or any symbol in a file linked with `-z now`, fails at load time. A function fails at
  its first call, which may be hours into a job. Weak references may stay undefined.

  A name that a library keeps only for old binaries, as glibc does `__log_finite`, comes from an
  object that was compiled against older headers. That object has to be recompiled.
symptoms: [undefined symbol]
check: loading.missing_symbol
data:
  fixes:
    shadowed: "{precedence}"
    absent: >-
      rebuild {needed_by} against this library; or, with DIR for the directory of the one that it was
      linked with, {precedence}
    dependency: >-
      rebuild {needed_by} against the installed {dependency}, or reinstall that dependency with the
      options that {needed_by} was built against
    underlinked: relink {needed_by} with {link_options} after its object files
    # A plugin leaves its host's symbols undefined, so --no-undefined would reject a correct link.
    plugin: >-
      relink {needed_by} with the library or object file that defines what it uses, or rebuild it
      against the program that loads it; that program must be linked with -rdynamic
    glibc: >-
      rebuild {needed_by} against this system's glibc, or run it in a container of the system that it
      was built for; another libc on the search path does not work with this loader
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
    retired: >-
      recompile the objects and static archives in {needed_by} that use {retired} against the current
      headers of {retired_by}; relinking alone has no effect
    partly-retired: >-
      recompile the objects and static archives in {needed_by} that use {retired} against the current
      headers of {retired_by}, and link it with the libraries that define the other symbols
message: "{needed_by} needs {names}, which nothing defines"
run_time: '"undefined symbol: {symbol}" {when}'
fix: >-
  relink {needed_by} with the library that defines what it uses (-Wl,--no-undefined checks this), or
  rebuild it against the libraries now installed; a plugin's program must be linked with -rdynamic
cases:
  dropped:
    message: "{library} lacks {names}, which {needed_by} expects of it"
    fix: load the build of that library that {needed_by} was linked with, or rebuild against this one
  shadowed:
    message: "{library} lacks {names}, and hides a copy that is complete"
  component:
    severity: info
    message: "the optional {needed_by} is not used: nothing installed defines {names}"
    run_time: ""
    fix: nothing, unless you want that component; then install the product that defines them
