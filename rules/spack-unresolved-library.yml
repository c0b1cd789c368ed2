id: spack-unresolved-library
severity: info
profile: min
tags: [spack, loader, excused]
summary: A library is not found, as the package's Spack recipe expects
explanation: |
  A recipe names in `unresolved_libraries` what its files need and the package does not provide,
  such as a driver. Such a library is reported here instead of under `missing-library`. Skip this
  rule to have it reported as an error.

  The list is read from the copy of the recipe in the prefix, which is not run. So it counts only
  where the recipe's own class assigns a literal list.
check: packages.spack_unresolved
when: [package]
supersedes: [missing-library]
message: "{name} is not found, as the recipe of {package} expects"
run_time: '"{name}: cannot open shared object file"'
fix: nothing, unless the files that need {name} are used on this node; then install it
