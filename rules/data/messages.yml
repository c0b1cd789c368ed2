# For `linkaudit explain`. The `messages` table is in rules/messages, which no audit reads.

# With an error of these rules, part of the process is unknown and no other cause is ruled out.
hides_libraries: [missing-library, unloadable-library, missing-interpreter]

# A program that loads one of these opens plugins that an audit of the program alone does not cover.
interpreter_libraries:
  [libpython*, libR.so*, libperl.so*, libjulia*, libjli.so, libtcl*, liblua*, liboctinterp.so*,
   libruby*]
