id: module-conflict
severity: error
profile: min
tags: [modules]
summary: Two modules work alone, and one breaks when both are loaded
explanation: |
  `linkaudit modules --conflicts` runs this rule. One module's LD_LIBRARY_PATH or LD_PRELOAD changes
  what another's programs load, or Lmod swaps a dependency that both need in different versions. The
  finding gives a load order in which it happens, and the error that results. A pair that the module
  tool refuses to load together, or of which it unloads one, is not reported.
check: packages.module_conflict
when: [module]
message: "{offender} breaks {victim} when both are loaded: {error}"
run_time: "{symptom}"
fix: >-
  declare a `conflict` with the other in the modulefiles of {victim} and {offender}; or link their
  files with RPATH, and remove LD_LIBRARY_PATH and LD_PRELOAD from those modulefiles
