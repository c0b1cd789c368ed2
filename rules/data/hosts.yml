# Who opens which plugins. The first entry that matches a library decides; docs/writing-rules.md
# describes the keys.
hosts:
  Open MPI:
    directories: ["*/openmpi", "*/openmpi3"]
    names: [mca_*]
    programs: [libmpi.so*]
    symbols: [ompi_*, opal_*, orte_*, mca_*, oshmem_*, MPI_*, PMPI_*]
    companions: [./*, libopen-*, liboshmem.so*, libmca_*]
    global: true
    optional: true
  PMIx:
    directories: ["*/pmix"]
    names: [mca_*, pmix_mca_*]
    programs: [libpmix.so*, mca_pmix_pmix*.so, openmpi/mca_pmix_pmix*.so]
    symbols: [pmix_*, PMIx_*]
    companions: [./*]
    global: true
    optional: true
  PRRTE:
    directories: ["*/prte"]
    programs: [libprrte.so*]
    symbols: [prte_*, pmix_*, PMIx_*]
    optional: true
  ucx_perftest:
    names: [libucx_perftest_*]
    programs: [bin/ucx_perftest]
    symbols: [ucx_perf*, rte_list, "uc?_*"]
    optional: true
  UCX:
    directories: ["*/ucx"]
    programs: [libucp.so*]
    symbols: ["uc?_*"]
    companions: [./*, bin/ucx_*]
    optional: true
  UCC:
    directories: ["*/ucc"]
    programs: [libucc.so*]
    symbols: [ucc_*]
    optional: true
  libfabric:
    names: ["*-fi.so"]
    programs: [libfabric.so*, lib/libfabric.so*]
    symbols: [fi_*]
    optional: true
  SPANK:
    library: spank-plugin
    programs: [bin/srun]
    symbols: [spank_*, slurm_*]
    companions: [sbin/slurmstepd, bin/slurmstepd]
  Slurm:
    directories: ["*/slurm", "*/slurm-wlm"]
    not_names: [lib*]
    programs: [./libslurmfull.so, libslurm.so*]
    symbols: ["*"]
    # Each daemon and command defines what its own plugins call.
    companions: [./*, sbin/slurm*, sbin/sackd, bin/slurm*, bin/srun, bin/salloc, bin/sbatch, bin/sacct*]
    essential: [slurmctld, slurmd, slurmstepd, slurmdbd]
    opens_itself: [PMIx_*, pmix_*]
    optional: true
  MKL:
    names: [libmkl_avx*, libmkl_def.*, libmkl_mc*, libmkl_vml_*, libmkl_p4*]
    programs: [./libmkl_core.so*]
    symbols: [mkl_*]
    companions: [./libmkl_*]
  MKL's layers: # each leaves the other layers, OpenMP and MPI to the application's link line
    names: [libmkl_*]
    symbols: [mkl_*, MKL*, omp_*, GOMP_*, __kmp*, kmp_*, MPI_*, mpi_*, ompi_*, __atomic_*]
    companions: [./libmkl_*, ./libiomp5.so, ./libtbb*]
    preloads: [./libtbb*]
    optional: true
  mpi4py: # its wheel has an extension for each MPI ABI, and imports the one that fits
    directories: ["*/mpi4py"]
    names: [MPI.mpich.*, MPI.openmpi.*, MPI.mpiabi.*]
    version: ['\.cpython-(\d)(\d+t?)', '/python(\d)\.(\d+t?)/']
    programs: ["bin/python{version}", bin/python3]
    symbols: [Py*, _Py*]
    preloads: [lib/libmpi.so*, lib/libmpi_abi.so*]
  Python:
    library: python-extension
    entry_point: [PyInit_, PyModExport_]
    names: ["*.cpython-*.so", "*.abi3.so", "*.abi3t.so", "*.abi3-*.so", "*.abi3t-*.so"]
    self_contained: [libpython*]
    version: ['\.cpython-(\d)(\d+t?)', '/python(\d)\.(\d+t?)/']
    programs:
      ["bin/python{version}", bin/python3, "lib/libpython{version}.so.1.0",
       "lib/*-linux-gnu*/libpython{version}.so.1.0"]
    symbols: [Py*, _Py*]
  Perl:
    library: perl-extension
    entry_point: boot_
    self_contained: [libperl.so*]
    directories: ["*/auto/*"]
    programs: [bin/perl]
    symbols: [Perl*, PL_*]
  R:
    library: r-extension
    entry_point: R_init_
    directories: ["*/libs", "*/modules"]
    programs: [lib/libR.so, R/lib/libR.so, lib/R/lib/libR.so, lib64/R/lib/libR.so]
    symbols: [R_*, Rf_*]
    preloads: [lib/libR*, R/lib/libR*, lib/R/lib/libR*, lib64/R/lib/libR*]
  Tcl:
    library: tcl-extension
    self_contained: [libtcl*]
    programs: [bin/tclsh*]
    symbols: [Tcl*, Tk_*]
    companions: [lib/libtk*]
  Lua:
    library: lua-extension
    entry_point: luaopen_
    self_contained: [liblua*, libtexlua*]
    version: ['lua/?(\d)\.(\d)']
    programs: ["bin/lua{version}", bin/lua]
    symbols: [lua*]
  Java:
    library: java-runtime
    programs: [server/libjvm.so]
    preloads: [./*]
  Ruby:
    library: ruby-extension
    self_contained: [libruby*]
    programs: [bin/ruby]
    symbols: [rb_*, ruby_*]
  Julia:
    library: julia-image
    programs: [lib/julia/libjulia-internal.so*]
    symbols: [jl_*, ijl_*]
    preloads: [lib/libjulia*, lib/julia/*]
  Node.js:
    names: ["*.node"]
    programs: [bin/node]
    symbols: [napi_*, node_*, uv_*, _ZN2v8*, _ZNK2v8*, _ZN4node*]
  MATLAB:
    names: ["*.mexa64"]
    commands: [matlab]
    programs:
      [bin/glnxa64/MATLAB, bin/glnxa64/libmex.so, bin/glnxa64/libmx.so, bin/glnxa64/libmat.so,
       bin/glnxa64/libeng.so, bin/glnxa64/libut.so, bin/glnxa64/libMatlab*.so, bin/glnxa64/libmw*.so]
    symbols: [mex*, mx*, mat*, ut*]
    preloads: [bin/glnxa64/*, sys/os/glnxa64/*, extern/bin/glnxa64/*]
  PostgreSQL:
    library: postgres-extension
    programs: [bin/postgres]
    symbols: ["*"]
    companions: [./*]
  GCC:
    library: gcc-plugin
    companions: [cc1*, f951, lto1]
    essential: [cc1, cc1plus]
  Spack's compiler run-times: # copies with no RPATH; the packages that use them have one
    directories: ["*/gcc-runtime-*/lib", "*/intel-oneapi-runtime-*/lib"]
    preloads: [./*]
  a debugger:
    names: [libthread_db*]
    symbols: [ps_*]
  a Slurm daemon: # for a plugin outside Slurm's directory
    library: slurm-plugin
    symbols: [slurm_*, slurmdb_*]

# Where the index looks first for a library's dependents, host and suppliers.
neighbours: ["*", ./*/*.so, bin/*, sbin/*, lib/*, lib64/*, libexec/*, lib/*-linux-gnu*/*]

# The package managers' lists of installed files, from a prefix.
package_lists:
  [conda-meta/*.json, lib*/python*/site-packages/*.dist-info/RECORD, ../var/lib/dpkg/info/*.list]

# What each absent device driver accounts for. One that is not here accounts for any symbol.
driver_symbols:
  libcuda.so.1: ["cu[A-Z]*", "cudbg*"]
  libnvidia-ml.so*: [nvml*]
  libnvidia-encode.so*: [NvEnc*]
  libnvidia-ptxjitcompiler.so*: [__cuda_CallJitEntryPoint, nvPTXCompiler*]
  libnvcuvid.so.1: [cuvid*]
  libze_loader.so.1: [ze*]
  libhsa-runtime64.so.1: [hsa_*]
  libamdhip64.so.*: [hip*, __hip*, _Z*hip*, __gnu_f2h_ieee, __gnu_h2f_ieee]

# In nearly every program, so that a library gets away with not linking them.
ubiquitous_libraries:
  [libm.so.6, libc.so.6, libpthread.so.0, libdl.so.2, librt.so.1, libutil.so.1, libgcc_s.so.1,
   libstdc++.so.6]

libraries:
  python-extension:
    imports:
      [PyModule_Create2, PyModuleDef_Init, Py_InitModule4_64, PyErr_SetString, PyErr_Occurred,
       PyType_Ready, _Py_Dealloc, _Py_NoneStruct, PyGILState_Ensure, PyLong_FromLong,
       Py_BuildValue, PyArg_ParseTuple]
  perl-extension:
    imports: [Perl_xs_handshake, Perl_xs_boot_epilog, Perl_newXS, Perl_newXS_flags, PL_thr_key]
  r-extension:
    imports: [R_registerRoutines, Rf_protect, Rf_error, Rf_allocVector, R_NilValue]
    needs: [libR.so]
  tcl-extension:
    imports: [Tcl_CreateObjCommand, Tcl_CreateCommand, Tcl_PkgProvide, Tcl_PkgProvideEx,
              Tcl_Eval, Tcl_SetResult, Tcl_SetObjResult]
  lua-extension:
    imports:
      [luaL_setfuncs, luaL_register, lua_createtable, lua_pushcclosure, lua_pushinteger,
       lua_pushnumber, lua_pushstring, lua_gettop]
  ruby-extension:
    imports: [rb_define_method, rb_define_module, rb_raise]
  postgres-extension:
    defines: [Pg_magic_func]
  gcc-plugin:
    defines: [plugin_is_GPL_compatible]
  spank-plugin:
    defines:
      [slurm_spank_init, slurm_spank_init_post_opt, slurm_spank_local_user_init,
       slurm_spank_user_init, slurm_spank_task_init, slurm_spank_task_init_privileged,
       slurm_spank_task_post_fork, slurm_spank_job_prolog, slurm_spank_job_epilog, slurm_spank_exit]
  slurm-plugin:
    defines: [plugin_type]
  julia-image:
    needs: [libjulia.so*, libjulia-internal.so*, libLLVM*jl*]
  java-runtime:
    needs: [libjvm.so, libjava.so, libawt*.so, libnet.so, libnio.so]
