id: python-version-mismatch
severity: error
profile: min
tags: [loader, python]
summary: A Python program imports a package that was built for another Python
explanation: |
  Python imports the first package of a name on `sys.path`, and then ignores its extensions if their
  file names carry another version. The usual cause is a PYTHONPATH that a module or a shell profile
  set for another interpreter. The rule applies to the imports of an audited Python program that no
  `try` or undecided condition guards.
symptoms:
  - "No module named 'numpy.core._multiarray_umath'"
  - "No module named 'numpy._core._multiarray_umath'"
  - Importing the numpy C-extensions failed
check: python.import_failure
data: {kinds: [foreign-build]}
message: "{package} in {directory} is built for Python {built_version}, not {version}"
run_time: '"No module named ''{name}''", or another ImportError'
fix: reinstall {package} with {python}, or run the program with Python {built_version}
cases:
  path:
    fix: >-
      remove {directory} from PYTHONPATH, or unload the module that adds it, and use a {package}
      for Python {version}; or run the program with Python {built_version}
