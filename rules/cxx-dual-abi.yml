id: cxx-dual-abi
severity: error
profile: post-build
tags: [symbols, abi, cxx]
summary: Two files were compiled with different settings of _GLIBCXX_USE_CXX11_ABI
explanation: |
  Since GCC 5, libstdc++ has two `std::string` and two `std::list`. A function that takes or returns
  one has a different symbol under each, so code compiled for one ABI cannot call the other. The
  finding is made when an unresolved symbol's counterpart is defined in the process.

  The old ABI comes from GCC 4, from Red Hat's toolsets on RHEL 7, from manylinux2014 wheels, or from
  the macro being set to 0.
symptoms: ["undefined symbol: _Z*cxx11", "undefined symbol: _Z*Ss"]
check: abi.dual_abi
supersedes: [missing-symbol]
message: "{old} was built with _GLIBCXX_USE_CXX11_ABI=0, and {new} with _GLIBCXX_USE_CXX11_ABI=1"
run_time: '"undefined symbol: {symbol}"'
fix: >-
  rebuild {old} with -D_GLIBCXX_USE_CXX11_ABI=1, which GCC 4 and the toolsets of RHEL 7 ignore; if
  it is not yours to rebuild, rebuild {new} and the C++ libraries that it calls with
  -D_GLIBCXX_USE_CXX11_ABI=0
