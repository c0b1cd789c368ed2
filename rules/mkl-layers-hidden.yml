id: mkl-layers-hidden
severity: error
profile: post-build
tags: [plugins, numerics]
summary: MKL's layers are loaded where its kernels cannot see them
explanation: |
  At its first call, `libmkl_core` opens the kernel library for this processor. In older releases
  the kernels link none of MKL's layers and expect them in the global scope, but an interpreter opens
  an extension, with its libraries, in a local one.

  A release whose kernels link `libmkl_core`, such as 2023.2, is not affected. Nor is `libmkl_rt`.
symptoms: [Cannot load libmkl_]
check: plugins.hidden_layers
when: [mkl-core]
data:
  plugins: [libmkl_def.so*, libmkl_avx*, libmkl_mc*]
  calls: ["*"]
  scripts: [__init__.py, "{}.py", "{}.pm"]
  script_marks: [RTLD_GLOBAL, dl_load_flags]
message: "{plugin} loads {library} in a local scope, where MKL's kernels cannot see it"
run_time: '"Intel MKL FATAL ERROR: Cannot load libmkl_avx2.so or libmkl_def.so"'
fix: >-
  link {plugin} with -lmkl_rt in place of the three layers, or put {path:q}, the threading layer and
  that layer's OpenMP run-time in LD_PRELOAD
cases:
  indirect:
    fix: >-
      link the library of {plugin} that names the three layers with -lmkl_rt instead, or put {path:q},
      the threading layer and that layer's OpenMP run-time in LD_PRELOAD
