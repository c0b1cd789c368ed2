"""Modules that work alone and break each other.

Loading every pair is quadratic, so three filters come first. Only the last decides a finding.

1. `candidates`: the plain audit's graph shows which names a module's targets load, and a directory
   listing shows which of them another module offers. The two files' interfaces must differ in a way
   that affects that process. A preload, a replaced search path or a swapped dependency counts too.
2. `search`: those targets are audited in a predicted environment.
3. `search`: the module tool loads the pair, and the targets are audited in its real environment.

The *victim* is the module whose target fails. The *source* changes the environment, and the
*offender* is the source or a module that loads it.
"""
