id: fast-math
severity: warning
profile: post-build
tags: [numerics]
summary: A library flushes denormal numbers to zero for the whole process
explanation: |
  Linking with `-ffast-math`, `-Ofast` or `-funsafe-math-optimizations` adds a constructor that sets
  the processor's flush-to-zero mode. Before GCC 13 and Clang 19 it is added to shared libraries too,
  where it changes the arithmetic of every program that loads them.

  The constructor is recognised by its instructions, so stripping does not hide it. A program's own
  choice is not reported.
symptoms: [The value of the smallest subnormal for]
check: machine.constructor
data:
  instructions: # all of these, at the start of the last constructor
    x86-64: [0f ae, 40 80 00 00] # stmxcsr; or 0x8040
    aarch64: [00 20 a0, 00 44 1b d5] # mov 0x1000000; msr fpcr
message: "{library} was linked with -ffast-math, and makes the whole process flush denormals to zero"
run_time: no message; very small numbers become zero in unrelated code
fix: >-
  relink {library} without -ffast-math, -Ofast and -funsafe-math-optimizations; they may stay on the
  compile lines; if it is not yours to relink,
  get a build made by GCC 13, Clang 19 or later
