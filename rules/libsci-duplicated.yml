id: libsci-duplicated
severity: warning
profile: post-build
tags: [numerics, duplicates]
summary: Several builds of Cray LibSci are in the process
explanation: |
  Cray's compiler wrappers choose a LibSci by compiler and by whether OpenMP is on. Parts built with
  different choices load one each, and all calls bind to the first: threaded code gets the serial
  library, or the reverse. The `_mpi` and `_acc` libraries are add-ons, not further copies.
symptoms: [Application linked against multiple cray-libsci libraries]
check: providers.count
when: [libsci]
supersedes: [symbol-interposed, library-embedded, library-duplicated]
data:
  only_one:
    the BLAS and LAPACK part:
      soname:
        [libsci_cray*, libsci_gnu*, libsci_intel*, libsci_nvidia*, libsci_pgi*, libsci_aocc*,
         libsci_amd*]
      other_than: ["*_mpi*"]
message: "{names} are both loaded, and one serves the users of all"
run_time: '"[CRAYBLAS_WARNING] Application linked against multiple cray-libsci libraries"'
fix: >-
  link every part in one programming environment, and either all with OpenMP or all without, so that
  the wrappers choose the same LibSci
