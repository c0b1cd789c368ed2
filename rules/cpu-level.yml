id: cpu-level
severity: error
profile: post-build
tags: [machine]
summary: Code was built for a newer processor than the node has
explanation: |
  The level comes from a file's `x86 ISA needed` note, which few builds write, or from the target in
  the `.spack/spec.json` of the prefix that holds the file. Code built with `-march=native` outside
  Spack usually records neither.

  The node is the machine that linkaudit runs on, also under `--sysroot`. Name another by its archspec
  name, as in `--assume cpu=haswell`.
symptoms: [Illegal instruction, CPU ISA level is lower than required]
check: machine.cpu_level
data:
  # Features that compilers use only when the source asks for them by name.
  never_generated:
    [aes, vaes, pclmulqdq, vpclmulqdq, sha_ni, rdrand, rdseed, rdpid, pku, clzero, clflushopt, clwb,
     cldemote, flush_l1d, fsgsbase, tsc_adjust, xsavec, xsaveopt, waitpkg, serialize, movdiri,
     movdir64b, amx_bf16, amx_int8, amx_tile, cpuid, evtstrm, dcpop, dcpodp, dgh, dit, ecv, rng, ssbs,
     sb, bti, paca, pacg, pmull, sha1, sha2, sha512, sm3, sm4, uscat]
  # Spack records a target for these too, but installs them from a vendor's binaries.
  prebuilt:
    [cuda, cudnn, cutensor, nvhpc, intel-oneapi-*, intel-mkl, intel-mpi, aocc, openjdk, jdk,
     miniconda3, miniforge3, anaconda3, matlab, glibc]
message: "{name} needs an {target} processor, which is more than {node}"
run_time: '"CPU ISA level is lower than required", or before glibc 2.33 "Illegal instruction"'
fix: rebuild {name} with the -march of the oldest node that runs it, or run it only on newer nodes
cases:
  spack:
    message: "Spack built {name} for {target}, which is more than {node}"
    run_time: '"Illegal instruction"'
    fix: >-
      build it for the oldest node that runs it (spack install {name:q} target={node}), or run it only
      on {target} nodes
