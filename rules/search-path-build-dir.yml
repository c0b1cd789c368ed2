id: search-path-build-dir
severity: warning
profile: post-build
tags: [search-path]
summary: An installed file's RPATH or RUNPATH points into a build directory
explanation: |
  The program works until the build directory is cleaned, or quietly loads the next build's
  libraries. A build directory is one named with `--build-dir`, a Spack or EasyBuild stage, or one
  that holds `CMakeCache.txt` or `config.status`. A file still inside that tree is not reported.
check: search.search_path
data:
  problem: build
  fixes:
    in-use: >-
      {name} has no other path to {libraries}, so install that outside the build directory and
      relink against the installed copy
message: an installed file's {tag} points into the build directory {directory}
fix: "drop the entry: patchelf {options} {cleaned:q} {file:q}"
