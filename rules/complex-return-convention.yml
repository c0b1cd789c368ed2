id: complex-return-convention
severity: error
profile: post-build
tags: [numerics, abi]
summary: A COMPLEX BLAS function returns its result in another way than its caller expects
explanation: |
  gfortran returns a COMPLEX result in registers. Intel Fortran and f2c pass its address as a first
  argument, which shifts all the others. MKL has an interface layer for each, with the same symbol
  names: `libmkl_gf_*` and `libmkl_intel_*`. `libmkl_rt` is Intel's unless MKL_INTERFACE_LAYER
  includes GNU.

  The caller's convention is read from the x86-64 code around each call, so C callers and code
  compiled with -ff2c are classified too. So is a BLAS of any name whose `zdotc` reads a sixth argument.
symptoms: [Segmentation fault]
check: abi.complex_result
when: [complex-blas]
data:
  argument_counts:
    {cdotc_: 5, cdotu_: 5, zdotc_: 5, zdotu_: 5, cdotc: 5, cdotu: 5, zdotc: 5, zdotu: 5,
     cdotc_64_: 5, cdotu_64_: 5, zdotc_64_: 5, zdotu_64_: 5, cdotci_: 4, cdotui_: 4, zdotci_: 4,
     zdotui_: 4, cladiv_: 2, zladiv_: 2}
  providers: # by how they return the result; the first that matches
    registers:
      GNU layer: {soname: [libmkl_gf_*]}
      selected: {soname: [libmkl_rt*], environment: ["MKL_INTERFACE_LAYER=*GNU*"]}
      built by gfortran:
        soname: [libopenblas*, libblas*, liblapack*]
        imports: [_gfortran_st_write, _gfortran_concat_string, _gfortran_etime]
    argument:
      Intel layer: {soname: [libmkl_intel_lp64*, libmkl_intel_ilp64*, libmkl_rt*]}
  selectable:
    MKL: {soname: [libmkl_rt*]}
  # A file that calls one of these selects the convention at run time.
  selectors: [MKL_Set_Interface_Layer, mkl_set_interface_layer_, mkl_set_interface_layer]
message: "{caller} expects COMPLEX results in registers, but {provider} takes a hidden first argument"
run_time: a segmentation fault or a wrong result in zdotc, zdotu, cdotc or cdotu
fix: link the program and {caller} with -lmkl_gf_{width} in place of -lmkl_intel_{width}
cases:
  argument:
  argument-detected:
    fix: link {caller} with a BLAS that gfortran built, or compile it with -ff2c -fno-second-underscore
  argument-selected:
    fix: set MKL_INTERFACE_LAYER=GNU,LP64 (GNU,ILP64 for 64-bit integers), or link {caller} with -lmkl_gf_lp64
  not-activated:
    severity: info
    fix: activate the conda environment of {provider}, which sets MKL_INTERFACE_LAYER
  registers:
    message: &reverse "{caller} passes a hidden first argument for COMPLEX results, but {provider} returns them in registers"
    fix: >-
      link {caller} with a BLAS for its compiler (-lmkl_intel_{width} for Intel Fortran), or recompile
      it with gfortran and without -ff2c
  registers-selected:
    message: *reverse
    fix: remove GNU from MKL_INTERFACE_LAYER
