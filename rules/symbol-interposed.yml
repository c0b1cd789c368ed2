id: symbol-interposed
severity: error
profile: post-build
tags: [symbols, interposition]
summary: A library's reference binds to another file's definition
explanation: |
  The loader gives every reference the first definition of its name in load order. Symbol versions
  do not help: a definition without a version satisfies a versioned reference. So a program's
  private `regcomp` replaces the C library's for every library in the process.

  A reference is displaced when it binds anywhere but the library that its version names, its own
  definition, or its direct dependency. Duplicate names alone are not reported.

  - Error: functions that share opaque state (regex, glob, part of an allocator) are taken from the
    C library or split between two providers; a stub interposes part of the real library's
    API; a function and a variable share a name; a trap replaces a function; a variable is smaller than its users
    expect; debug data shows that a parameter, result or member differs.
  - Warning: a strong definition is displaced, and nothing shows that the two have one source; both
    files' constructors use a variable that they now share; two unrelated libraries each serve part
    of one API.
  - Info: the replacement forwards to the original, is a complete allocator, is preloaded, is the
    same constant, or is the same source linked or compiled twice. That takes the same instructions
    or, on x86-64, the same strings and callees. A few matching instructions do not show it. Also a
    vendor's maths library, a portable version of a function that some C libraries lack, and a
    program's override within an API that it uses extensively, or of an empty versioned function.
  - Not reported, unless one of the errors applies: C++ templates, inline functions and parts of
    `std`, weak defaults, Fortran common blocks, glibc's own duplicates and designed override points
    such as `xerbla_`.

  Where there is debug data, the finding gives each definition's source line and signature. With
  `--build-dir` it also names the object file or archive member.
symptoms: [keyvalue regex compilation failed, Parse error in file]
check: interposition
data:
  relation: names
  fixes:
    # In place of the usual fix: where the interposer is the C library, or a C or C++ program.
    c-library: in {source}, rename them, since the C library has the same names
    program: in {source}, rename them or hide them (compile their file with -fvisibility=hidden)
    # Added where it works, for someone who cannot change the source.
    reorder: where nothing calls {winner}, you can also link {loser} ahead of it
    symbolic: or relink {loser} with -Wl,-Bsymbolic-functions, so that it keeps its own
    symbol-versions: >-
      or give both libraries symbol versions (link each with -Wl,--default-symver), and relink their
      users
    preload: or stop preloading {winner}
message: "{first} and {second} define the same symbols, and a reference gets the wrong one"
fix: >-
  in {sources}, rename them; where no other file uses them, you can hide them instead (link with
  -Wl,--version-script=FILE, where FILE is `{{ local: NAME; }};`)
cases:
  unexplained:
    severity: warning
    run_time: no message; wrong results or a crash if the two definitions differ
  family:
    message: "{winner} replaces {owner}'s {family} for {victim}"
    run_time: "{symptom}"
  kind:
    message: "{first} and {second} use one name for different kinds of symbol"
    run_time: a crash, usually a segmentation fault
  smaller:
    message: "{winner} replaces a variable of {loser} with a smaller one"
    run_time: no message; {victim} reads and writes past its end
  trap:
    message: "{winner} replaces a function of {loser} with a trap instruction"
    run_time: SIGILL or SIGTRAP when {victim} calls it
  mismatch:
    message: "{first} and {second} define the same symbols with different types"
    run_time: no message; wrong results or a crash
  initialized-twice:
    severity: warning
    message: "{first} and {second} share variables that the constructors of both use"
    run_time: an entry registered twice before main, or a double free at exit
    fix: move the code that both hold into one shared library
  partial-allocator:
    message: "{winner} replaces free, but not every allocator function that {victim} calls"
    run_time: a crash or heap corruption, when one allocator gets a block of the other
    fix: define the listed functions in {winner} too, or do not use its allocator
  split:
    message: "{winner} serves some {api} calls, and {loser} the others"
    run_time: wrong results, or a crash when {loser} gets a handle that it did not create
    fix: link only one of them, and recompile its callers with that one's headers
  split-unproven:
    severity: warning
    message: "{winner} serves some {api} calls, and {loser} the others"
    run_time: wrong results or a crash, if a handle or setting of one reaches the other
    fix: link only one of them, and recompile its callers with that one's headers
  same-source:
    severity: info
    message: "{first} and {second} hold builds of the same code, and one is used for both"
    fix: nothing while the two stay in sync
  override:
    severity: info
    message: "{winner} overrides part of the API of {loser}"
    fix: nothing, if that is intended
  standard:
    severity: info
    message: "{first} and {second} both implement functions of the C library"
    fix: nothing
  compatible:
    severity: info
    message: "{first} and {second} implement one interface, with the same symbol versions"
    fix: nothing
  deliberate:
    severity: info
    message: "{winner} wraps or replaces symbols of {loser}, by design"
    fix: nothing, if that is intended
  identical:
    severity: info
    message: "{first} and {second} hold the same code, and one copy is used for both"
    fix: nothing while the two stay in sync
