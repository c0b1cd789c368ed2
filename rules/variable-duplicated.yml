id: variable-duplicated
severity: warning
profile: post-build
tags: [duplicates, abi]
summary: A file has a hidden copy of a C++ variable that a loaded file exports
explanation: |
  An inline variable, a template's static member and a static variable of an inline function are
  defined in every file that uses them, and the loader merges the exported definitions. A file that
  is compiled with -fvisibility=hidden, or linked with a version script, keeps its own. So does a
  program that does not export the variable to its plugins. Each side then sees other state.

  Hidden variables are read from `.symtab`, so a stripped file shows none. It is `info` where the
  file embeds a whole library privately and does not link the exporter.
check: abi.hidden_variable
data:
  ignored:
    # Guard variables, type information, virtual tables and lifetime-extended temporaries
    - _ZG*
    - _ZT*
    # Static variables in namespace std
    - _ZZNSt*
    - _ZZNKSt*
    - _ZZSt*
    - _ZZN9__gnu_cxx*
    # Constants and caches of header-only libraries, which work with any number of copies
    - _ZZN10fast_float*
    - _ZZN19simdjson_fast_float*
    - _ZZN5Eigen8internal*
    - _ZZN8pybind11*
    - _ZN5boost4asio*
    - _ZZN5boost4asio*
    - _ZN5boost6system*
    - _ZZN5boost6system*
    - _ZN5boost6python9converter6detail15registered_base*  # references into one registry
    - _ZZN5boost6python6detail*  # constant tables of signatures
    - _ZN5boost16exception_detail*
    - _ZZN5boost16exception_detail*
    # Qt's type descriptors and cached ids, which it resolves by name in one registry
    - _ZN9QtPrivate25QMetaTypeInterfaceWrapper*
    - _ZZN11QMetaTypeId*
    - _ZZN18QMetaTypeIdQObject*
    - _ZZN8nlohmann*
    - _ZN3fmt*
    - _ZZN3fmt*
message: "{holder} has its own copy of variables that {exporter} exports to be shared"
run_time: no message; a setting or registration made through one file is missing in the other
fix: >-
  export them from {holder}: declare them, or their class, with __attribute__((visibility("default"))),
  list them under `global:` in any version script, and link a program with -rdynamic
cases:
  embedded:
    severity: info
    message: "{holder} embeds a private copy of a library whose variables {exporter} exports"
    run_time: ""
    fix: nothing, unless objects of that library pass between the two
