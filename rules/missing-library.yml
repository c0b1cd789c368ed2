id: missing-library
severity: error
profile: min
tags: [loader]
summary: A needed library is not found
explanation: |
  The finding lists every directory that the loader tries, in order, and any file of the right name
  that it ignores. Symbols that the library might have defined are not reported separately.

  A missing preload is a warning, since the loader continues without it. A missing device driver,
  such as `libcuda.so.1` on a login node, is `info`, and accounts only for that driver's symbols.

  Where only an optional plugin or extension needs the library, it is a warning. It is `info` if the
  library belongs to a product that is not installed and that no package requires.
symptoms: [cannot open shared object file, cannot be preloaded]
check: loading.missing_library
data:
  drivers:
    [libcuda.so.1, libnvidia-*, libnvcuvid.so.1, libze_loader.so.1, libhsa-runtime64.so.1,
     libamdhip64.so.*]
  # Products that a site may well lack, for files that no package manager lists.
  optional:
    [libcuda*, libcublas*, libcudnn*, libcufft*, libcufile*, libcupti*, libcurand*, libcusolver*,
     libcusparse*, libcutensor*, libnv*, libnccl*, libgdrapi*, libhip*, librocm*, librocblas*,
     librocfft*, librocrand*, librocs*, libroct*, librocprof*, librccl*, libamd_*, libsycl*, libur_*,
     libOpenCL*, libibverbs*, librdmacm*, libibmad*, libibumad*, libmlx*, libefa*, libpsm*,
     libinfinipath*, libcxi*, libxpmem*, libugni*, libudreg*, libalps*, libportals*, libfabric*,
     "libuc?.so*", libhcoll*, libocoms*, libsharp*, libmxm*, libfca*, libfuse*, liblustre*, libgpfs*,
     libpvfs*, libim_client*, libslurm*, libpmi*, libtorque*, libpbs*, libbat.so*, liblsf*, libflux*,
     libdrmaa*, libmpi*, libtbb*, libpgf*, libpgc*, libpgmath*, libimf*, libsvml*, libintlc*, libirng*]
  fixes:
    by-path: >-
      restore {name}, or name the library's present path:
      patchelf --replace-needed {name:q} NEW_PATH {file:q}
    container: install {name} in the image, or bind a copy of it into /.singularity.d/libs
    container-bind: start the container with {options}, or install {name} in the image
    container-glibc: >-
      install {name} in the image; the host's copy needs {version}, so binding it works only with an
      image that has a newer glibc
    recipe: >-
      install {name} with the package, or make its provider a run-time dependency; then relink
      {needed_by} with {flag}DIR for the directory that holds it
    secure: >-
      install {name} in a directory of ld.so.conf, or relink {needed_by} with {flag}DIR for the
      absolute directory that holds it; a setuid or setgid program ignores LD_LIBRARY_PATH
message: "{name} is not found"
run_time: '"{name}: cannot open shared object file"'
fix: >-
  install {name} or load its module; to make that last, relink {needed_by} with
  {flag}DIR for the directory that holds it
cases:
  preload:
    severity: warning
    message: the preload {name} is not found
    run_time: '"cannot be preloaded ... ignored"'
    fix: remove it from LD_PRELOAD or /etc/ld.so.preload, or correct its path
  driver:
    severity: info
    message: "{name} is not found; it comes with a device driver that this node lacks"
    fix: audit on a node that has the device, or against its image with --sysroot
  component:
    severity: info
    message: "{name} is not found, so the optional components that need it are not used"
    run_time: ""
    fix: nothing, unless you want those components; then install {name}
