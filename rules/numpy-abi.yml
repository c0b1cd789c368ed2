id: numpy-abi
severity: error
profile: min
tags: [loader, python, abi]
summary: A Python extension was compiled for another NumPy than the installed one
explanation: |
  NumPy 2 refuses an extension that was compiled with NumPy 1's headers. One that was compiled with
  NumPy 2's runs on both, back to the release that it names. The rule compares each extension with
  the first NumPy on its search path. An optional extension gives a warning.

  pybind11 uses NumPy without its headers, and its files do not show whether they do, so such
  extensions are not covered.
symptoms:
  - numpy.dtype size changed
  - compiled using NumPy 1.x
  - _ARRAY_API not found
  - numpy.core.multiarray failed to import
  - module compiled against ABI version
  - module was compiled against NumPy C-API version
check: python.numpy_abi
when: [python-extension]
data:
  imports: [PyImport_ImportModule]
  # Every string of one entry marks NumPy 1's headers, unless `numpy_2` is present as well.
  numpy_1:
    - ["numpy.core._multiarray_umath\0", "_ARRAY_API\0"]
    - ["numpy.core._multiarray_umath\0", "_UFUNC_API\0"]
    - ["numpy.core.multiarray\0", module compiled against ABI version]
    - [numpy.core.multiarray failed to import, "size changed, may indicate binary"]  # Cython
  numpy_2: numpy._core
  minimum: 'C-API version 0x%x \(NumPy (\d{1,3})\.(\d{1,3})\)'
message: "{package} was compiled for NumPy 1, and NumPy {version} is installed"
run_time: '"numpy.core.multiarray failed to import", or "numpy.dtype size changed"'
fix: upgrade {package} or rebuild it with NumPy 2, or install 'numpy<2'
cases:
  old:
    message: "{package} needs NumPy {minimum} or later, and NumPy {version} is installed"
    run_time: '"module was compiled against NumPy C-API version"'
    fix: install 'numpy>={minimum}', or rebuild {package} with NumPy {version}
