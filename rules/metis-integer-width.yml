id: metis-integer-width
severity: error
profile: post-build
tags: [numerics, abi]
summary: Code gets a METIS with another index width
explanation: |
  IDXTYPEWIDTH makes METIS's `idx_t` 32 or 64 bits wide, and changes no symbol name. A caller that
  gets the other build passes it arrays that it misreads.

  A library's width comes from the `printf` conversions in its messages, or from its soname. A
  caller's is that of the library it was linked with.
symptoms: ["Input Error: Incorrect"]
check: providers.variants
when: [metis]
supersedes: [symbol-interposed, library-embedded, library-duplicated, library-overridden]
data:
  entry_points: [METIS_NodeND, METIS_PartGraphKway, METIS_PartGraphRecursive]
  same_in_all: [gk_*]
  variants: # the first that matches
    64-bit:
      by name: {soname: ["*metis64*", "*metis_64*", "*metis_i64*", "*metis_Int64*"]}
      by messages:
        contains:
          ["balancing constraints: %ld", "balancing constraints: %lld", "Setup: Max: %3ld"]
    32-bit:
      by messages: {contains: ["balancing constraints: %d", "Setup: Max: %3d"]}
      by default: {soname: [libmetis.so*, libmetis32*], lacks: [SCOTCH_graphInit]}
message: "{user} was linked for {wanted} indices ({loser}), but gets the {got} METIS {winner}"
run_time: a wrong partition or ordering, "Input Error", or a crash inside METIS
fix: >-
  build everything in the process with one IDXTYPEWIDTH: rebuild whatever links {loser} against
  {winner}, or the reverse
cases:
  helpers:
    message: "the {wanted} METIS {loser} runs on the helpers of the {got} {winner}"
    fix: use one IDXTYPEWIDTH, or relink {loser} with -Wl,-Bsymbolic
  substituted:
    message: "{user} expects {wanted} indices of {loser}, but loads the {got} METIS {winner}"
    fix: unload the module that selects the {got} build, or rebuild {user} for it
  layered:
    message: "{user} has {wanted} indices, but calls the {got} METIS {winner}"
    fix: build {user} and METIS with one IDXTYPEWIDTH
  together:
    severity: warning
    message: "the {got} METIS {winner} and the {wanted} {loser} are both loaded; the first gets every call"
    fix: link only the one whose idx_t the code was compiled for
