id: python-file-missing
severity: error
profile: min
tags: [loader, python]
summary: A shared library that a Python package's RECORD lists is gone
explanation: |
  A scratch purge, an interrupted copy, or the removal of another package that shared the file
  leaves a package that pip still lists as installed. It is an error if an import certainly loads
  the file, and otherwise a warning. Packages that conda, dpkg or RPM installed are not compared,
  since those tools change files and keep RECORD.
symptoms: [Importing the numpy C-extensions failed]
check: python.import_failure
data: {kinds: [removed-file]}
message: "{path} is gone, and {distribution} needs it"
run_time: an ImportError or OSError
fix: "reinstall the package: pip install --force-reinstall --no-deps {distribution:q}"
cases:
  listed:
    severity: warning
    message: a shared library of {distribution} is gone
    run_time: an ImportError or OSError where the package uses it
