id: python-library-missing
severity: error
profile: min
tags: [loader, python]
summary: A library that Python code opens with ctypes is not found
explanation: |
  No ELF file names such a library, so it is read from the source. The rule reports an import that
  certainly fails: the name is a constant, no other name that the code tries is found, and no `try`
  ignores the error. Where `find_library` finds nothing, `CDLL(None)` opens the interpreter itself,
  and the first call fails with a misleading undefined symbol. That is a warning if the import
  itself looks up no symbol.

  In a directory it covers the import of each top-level package in `site-packages`. A device driver
  is `info`.
symptoms: ["python: undefined symbol"]
check: python.import_failure
data: {kinds: [absent-library, unused-library]}
message: "{module} opens {name}, which is not found"
run_time: 'an OSError or ImportError, or "AttributeError: python: undefined symbol"'
fix: >-
  install {name} or load its module, so that its directory is on LD_LIBRARY_PATH; or give its full
  path in {module}
cases:
  deferred:
    severity: warning
    message: "{module} opens {name}, which is not found, so it gets the interpreter instead"
  driver:
    severity: info
    message: "{module} opens {name}, which comes with a device driver that this node lacks"
    fix: audit on a node that has the device, or against its image with --sysroot
