# MPI libraries, launchers and compiler wrappers. docs/writing-rules.md describes the keys.

messages:
  mpi-singletons:
    match: [rank 0 of 1, rank 0 out of 1, process 0 of 1, process 0 out of 1]
    kind: maybe
    secondary: true
    meaning: if the job has several tasks, each has started an MPI world of its own
    causes:
      mpi-launch:
        why: the MPI supports no PMI that the launcher offers
        options: --launch 'srun --mpi=TYPE'
    look: ["the number of tasks that the job asks for (-n)"]
  mpi-no-pmi:
    match:
      - OMPI was not built with SLURM's PMI support
      - No PMIx server was reachable
      - The application appears to have been direct launched using "srun"
      - launcher not compatible with PMI1 client
      - PMI2_Init failed to intialize # Open MPI's own spelling
    meaning: srun started the tasks with a PMI that this MPI does not support
    causes:
      mpi-launch:
        why: another --mpi= type, or mpirun, is needed
        options: --launch 'srun --mpi=TYPE'
    fix: choose a type that the MPI supports from `srun --mpi=list` (pmix for Open MPI 5), or use its mpirun
  mpi-init-failed:
    match: [An error occurred in MPI_Init, Fatal error in MPI_Init, Fatal error in PMPI_Init,
            Fatal error in internal_Init]
    kind: maybe
    generic: true
    meaning: MPI could not start; any lines around this one say why
    causes:
      mpi-launch:
        why: the MPI supports no PMI that the launcher offers
        options: --launch 'srun --mpi=TYPE'
      mpi-mixed: libraries or components of another MPI installation are loaded
    look: ["the node's network devices and their drivers, and the limit on locked memory"]
  mpi-slots:
    match: [There are not enough slots available]
    kind: maybe
    meaning: mpirun knows of fewer cores than it was asked for
    causes:
      mpi-scheduler-support:
        why: this MPI cannot learn the job's nodes from the scheduler, so it sees only one
        cleared_by: [present]
    look: ["the number of tasks that the job asks the scheduler for"]
    fix: ask for as many tasks as mpirun starts, or pass --use-hwthread-cpus or --oversubscribe
  mpi-no-finalize:
    match:
      - exiting without calling "finalize"
      - exited without calling "finalize"
      - without calling MPI_Finalize
    kind: consequence
    meaning: a process exited early, and mpirun then ended the job
    look: ["what that rank printed before this, and every path that exits without MPI_Finalize"]
    causes:
      scr-resource-manager:
        why: with SCR, a libscr built for another scheduler aborts
        cleared_by: [matches, unneeded]
  mpi-invalid-communicator:
    match: [Invalid communicator, MPI_ERR_COMM]
    kind: maybe
    meaning: MPI was given a handle that it did not create
    causes:
      mpi-mixed: code built for one MPI (or MKL's BLACS for it) runs with another
    look: ["a communicator that is unset or already freed, or Fortran without mpif.h or `use mpi`"]
  mpi-invalid-handle:
    match: [MPI_ERR_ARG, MPI_ERR_TYPE, MPI_ERR_OP, MPI_ERR_INFO, "Invalid datatype, error stack", Invalid MPI_Op]
    kind: maybe
    meaning: MPI rejected an argument, as it does another MPI's handles and constants
    causes:
      mpi-mixed: a library built for one MPI, such as a parallel HDF5, runs with another
    look: [the arguments of the call that the message names]
  mpi-not-initialised:
    match:
      - Attempting to use an MPI routine * before initializing
      - function was called before MPI_INIT was invoked
    kind: maybe
    meaning: this MPI library never received the MPI_Init call
    causes:
      mpi-mixed: another MPI, or a serial stub such as that of MUMPS, got the call
    look: ["an MPI call that really comes first, as in a static constructor"]
  cray-gtl:
    match: ["GPU_SUPPORT_ENABLED is requested, but GTL library is not linked"]
    meaning: Cray MPICH's GPU support is on, and the program lacks the library for it
    causes: {mpi-gpu-transport: "MPICH_GPU_SUPPORT_ENABLED is set, and no libmpi_gtl is linked"}
    fix: relink with the craype-accel module loaded, or set MPICH_GPU_SUPPORT_ENABLED=0
  mpi-wrong-pmi:
    match:
      - unsupported PMI version
      - launcher not compatible with PMIx client
      - launcher not compatible with PMI2 client
      - PMI server not found
      - PMI2_Job_GetId returned
      - "PMI_Get_appnum returned -1"
      - "write_line error; fd=-1"
      - "PMI2 init failed"
      - "PMI2_Init returned"
      - "PMI_Init returned"
      - "PMIx_Init returned"
    meaning: the launcher does not offer the PMI that this MPI uses
    causes:
      mpi-launch:
        why: another --mpi= type, or this MPI's own mpiexec, is needed
        options: --launch 'srun --mpi=TYPE'
      mpi-launcher-foreign: mpiexec belongs to another MPI than the program's library
      pmi-library-foreign: the PMI library that loads is not the launcher's
    fix: use this MPI's own mpiexec, or another type from `srun --mpi=list`; for Intel MPI, set I_MPI_PMI_LIBRARY to Slurm's libpmi2.so with srun --mpi=pmi2, and unset it for mpirun
    look: ["in a container, access to the launcher's socket or spool directory"]
  mpi-foreign-launcher:
    match: [suspicious MPI execution environment]
    meaning: mpiexec belongs to another MPI than the library that mpi4py loaded
    causes: {mpi-launcher-foreign: }
    fix: use that MPI's mpiexec, or rebuild mpi4py with the MPI that launches it
  mpi4py-no-library:
    match:
      - "RuntimeError: cannot load MPI library"
      - cannot import name 'MPI' from 'mpi4py'
    meaning: mpi4py found no MPI library, or has no extension for this Python and MPI
    fix: load an MPI's module or set MPI4PY_LIBMPI; otherwise reinstall it with `pip install --no-binary mpi4py mpi4py`
  mpi4py-type-size:
    match: ["mpi4py.MPI.{} size changed, may indicate binary incompatibility", "mpi4py.MPI.{} has the wrong size",
            "mpi4py.MPI.{} has the wrong size, try recompiling"]
    meaning: an extension was built against another mpi4py version, or one for another MPI
    causes: {mpi-mixed: {why: the two were built for different MPIs, named: false}}
    fix: rebuild the extension (h5py, petsc4py) against the installed mpi4py and its MPI
  openmpi-moved:
    match:
      - You were supposed to get help about
      - But I couldn't open the help file
      - "Cannot open configuration file *-wrapper-data.txt"
      - Error parsing data file mpi
    meaning: Open MPI cannot find its data files, usually because it is not at its compiled-in prefix
    causes: {mpi-prefix-moved: }
    fix: set OPAL_PREFIX (and PRTE_PREFIX and PMIX_PREFIX from version 5) to where it is now, or reinstall it there
    look: ["the package of its data files; and the topic named, which is the error that it tried to print"]
  openmpi-no-components:
    match: [opal_shmem_base_select failed]
    meaning: Open MPI loaded none of its components; it was moved, they are another version's, or libmpi was opened without RTLD_GLOBAL
    causes:
      mpi-prefix-moved: it looks for them under its compiled-in prefix
      mpi-mixed: libraries or components of another installation are loaded
    fix: set OPAL_PREFIX if it was moved; otherwise keep one Open MPI on the search path, installed in an empty prefix
  openmpi-help-topic:
    match: ["You were supposed to get help about * couldn't find that topic"]
    kind: maybe
    exclusive: true
    meaning: Open MPI's help file lacks this topic; the topic's name is the real error
    look: [files of another Open MPI version in the same prefix]
  openmpi-stale-component:
    match: ["compiled for a different version of Open MPI", "uses an MCA interface that is not recognized"]
    meaning: an Open MPI component cannot resolve its symbols; it is left from another version, or libmpi was opened without RTLD_GLOBAL
    causes: {mpi-mixed: components of another installation are loaded}
    fix: install Open MPI into an empty prefix; open a version before 3.0 with RTLD_GLOBAL
  openmpi-component-absent:
    match: [A requested component was not found]
    kind: maybe
    generic: true
    meaning: an MCA setting names a component that this build lacks, or whose libraries do not load
    causes: {missing-library: the component needs a library that is absent}
    look: ["--mca options, OMPI_MCA_ and PMIX_MCA_ variables and mca-params.conf, against `ompi_info`"]
  openmpi-no-transport:
    match:
      - No components were able to be opened in the
      - "PML {} cannot be selected"
      - At least one pair of MPI processes are unable to reach each other
      - "selected pml * but peer"
    kind: maybe
    generic: true
    meaning: Open MPI has no usable transport; the requested one is not built, does not load, or has no device on some node
    look: ["--mca pml and btl settings, `ompi_info`, and `ucx_info -d` on each node"]
  openmpi-startup-failed:
    match:
      - It looks like opal_init failed
      - It looks like orte_init failed
      - It looks like MPI_INIT failed
      - It looks like pmix_init failed
      - It looks like prte_init failed
      - It looks like MPI runtime init failed
    kind: maybe
    generic: true
    meaning: Open MPI could not start; the first error that it printed says why
    causes: {mpi-mixed: libraries or components of another installation are loaded}
    look: ["a moved installation (OPAL_PREFIX), the launcher's PMI, and the node's network devices"]
  openmpi-daemon-absent:
    match:
      - "orted: command not found"
      - "prted: command not found"
      - "orted: not found"
      - "hydra_pmi_proxy: No such file"
      - "hydra_pmi_proxy: command not found"
      - unable to find an underlying prterun
      - could not execute the underlying prterun
    meaning: the launcher's helper program is absent, or is not on the remote node's PATH
    fix: install the MPI at the same path on each node and start mpirun by its absolute path; for prterun, install PRRTE or set OMPI_PRTERUN
  mpi-daemon-failed:
    match:
      - unable to reliably start one or more daemons
      - daemon has unexpectedly failed after launch
      - has lost communication with a remote daemon
      - unable to run bstrap_proxy
      - error setting up the bootstrap proxies
      - error setting up the boostrap proxies
    kind: maybe
    generic: true
    meaning: the launcher's daemon on another node did not start, or could not connect back
    look: ["ssh or srun to that node, firewalls and host names, and the MPI's version and library path there"]
  mpi-program-absent:
    match:
      - was unable to find the specified executable file
      - unable to launch the specified application as it could not
      - execvp error on file
      - "execve(): {}: No such file or directory"
    kind: maybe
    meaning: the launcher could not execute the program on that node
    causes:
      missing-interpreter: {why: "the program exists, but its ELF loader does not", named: false}
      bad-interpreter: {why: "the script exists, but its `#!` interpreter does not", named: false}
    look: ["first, the path, PATH and permissions, and whether that file system is mounted on the node"]
  mpi-as-root:
    match: [has detected an attempt to run as root]
    kind: not-link
    meaning: Open MPI refuses to run as root
    fix: run as another user, or pass --allow-run-as-root
  mpi-job-aborted:
    match:
      - BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES
      - detected that one or more processes exited with non-zero status
      - MPI_ABORT was invoked on rank
    kind: consequence
    generic: true
    meaning: one process failed or was killed, and the launcher ended the job
    look: ["what that rank printed before this; signal 9 usually means a memory limit"]
  # A name with a digit needs "bin/": at the start of a line, the scanner strips it as a host name.
  mpi-wrapper-compiler:
    match:
      - wrapper compiler was unable to find the specified compiler
      - "mpicc: line * command not found"
      - "mpicxx: line * command not found"
      - "mpifort: line * command not found"
      - "mpiicc: line * command not found"
      - "mpiicpc: line * command not found"
      - "mpiifort: line * command not found"
      - "mpiicc: * icc: not found"
      - "mpiifort: * ifort: not found"
      - "conda-linux-gnu-cc: command not found"
      - "mpicc: line *: No such file or directory"
      - "mpicxx: line *: No such file or directory"
      - "mpic++: line *: No such file or directory"
      - "bin/mpif77: line *: No such file or directory"
      - "bin/mpif90: line *: No such file or directory"
      - "mpifort: line *: No such file or directory"
      - "bin/h5cc: line *: No such file or directory"
      - "bin/h5c++: line *: No such file or directory"
      - "bin/h5fc: line *: No such file or directory"
      - "bin/h5pcc: line *: No such file or directory"
      - "bin/h5pfc: line *: No such file or directory"
      - "mpic++: line *: command not found"
      - "bin/mpif77: line *: command not found"
      - "bin/mpif90: line *: command not found"
      - "mpiicx: line *: command not found"
      - "mpiicpx: line *: command not found"
      - "mpiifx: line *: command not found"
      - "bin/h5cc: line *: command not found"
      - "bin/h5c++: line *: command not found"
      - "bin/h5fc: line *: command not found"
      - "bin/h5pcc: line *: command not found"
      - "bin/h5pfc: line *: command not found"
      - "mpicc: *: eval: *: not found"
      - "mpicxx: *: eval: *: not found"
      - "bin/mpif90: *: eval: *: not found"
      - "mpifort: *: eval: *: not found"
      - "bin/h5cc: *: eval: *: not found"
      - "bin/h5pcc: *: eval: *: not found"
      - "conda-linux-gnu-c++: command not found"
      - "conda-linux-gnu-gfortran: command not found"
    kind: not-link
    meaning: an MPI or HDF5 compiler wrapper calls a compiler that is not on PATH, or whose build-time path no longer exists
    fix: load or install that compiler, or name another in OMPI_CC, MPICH_CC, I_MPI_CC or HDF5_CC (also _CXX and _FC; HDF5_CLINKER and HDF5_FLINKER to link); oneAPI 2024 has mpiicx in place of mpiicc
  mpi-wrapper-language:
    match: [installation of Open MPI was not compiled with]
    kind: not-link
    meaning: this Open MPI was built without that language
    fix: use a build that was configured with a compiler for it
  fortran-module-version:
    match:
      - created by a different version of GNU Fortran
      - is not a GNU Fortran module file
      - is not a GFORTRAN module file
      - module file was not generated by any release of this compiler
      - Corrupt or Old Module file
    kind: not-link
    meaning: a .mod file, such as the MPI's, was written by another compiler or version
    fix: use the library's build for this compiler, and delete stale .mod files
  mpi-headers-absent:
    match: ["mpi.h: No such file or directory", cannot open source file "mpi.h", Cannot open module file 'mpi, Cannot compile MPI programs]
    kind: not-link
    generic: true
    meaning: the compiler is not an MPI's wrapper, or that MPI's development files are absent
    fix: load the MPI's module, and compile with mpicc or mpifort
  mpi-link-mixed:
    match: ["undefined reference to `ompi_{}"]
    meaning: code that was compiled with Open MPI's headers is linked without Open MPI, or with another MPI
    fix: build every object and library with one MPI's wrappers
  mpi-no-gpu-support:
    match: ["process_vm_readv: Bad address"]
    kind: maybe
    meaning: MPI was given an address that the host cannot read, often a GPU buffer
    look: ["GPU support in the MPI; on a Cray, MPICH_GPU_SUPPORT_ENABLED=1 and the GTL library"]
  cray-pmi:
    match: [_pmi_init returned -1, _pmi_alps_init, pals_init() failed, pals_init2() failed, _pmi_pals_init]
    kind: maybe
    meaning: Cray PMI got no job information from the launcher
    look: ["the launch: srun with its Cray plugin (--mpi=cray_shasta), or PALS mpiexec, inside a job", "in a container, the bind of the launcher's spool directory"]
  cray-libsci-twice:
    match: [Application linked against multiple cray-libsci libraries]
    secondary: true
    meaning: serial and threaded LibSci, or the builds for two compilers, are loaded together
    causes: {libsci-duplicated: }
    fix: link everything with one compiler environment and one OpenMP setting
  mpi-version-check:
    match:
      - does not match what PETSc was compiled with
      - but now appears to be compiling using
    meaning: PETSc was configured with another MPI, or MPI version, than the one in use
    causes: {mpi-mixed: }
    fix: load the MPI that PETSc was configured with, or rebuild PETSc with this one
  mpi-host-name:
    match: ["gethostbyname failed, {} (errno"]
    kind: not-link
    meaning: the node's own host name does not resolve
    fix: add it to /etc/hosts or DNS
  openmpi-cuda-warning:
    match: [attempted to open the following supporting CUDA libraries]
    kind: not-link
    secondary: true
    meaning: a CUDA-aware Open MPI runs on a node without the driver, and continues without GPU support
    fix: on such nodes, pass --mca opal_warn_on_missing_libcuda 0
  mpi-after-finalize:
    match: [Attempting to use an MPI routine after finalizing, function was called after MPI_FINALIZE was invoked]
    kind: not-link
    meaning: MPI was called after MPI_Finalize, often from a destructor
    look: [objects that hold MPI handles and outlive MPI_Finalize]
  mpi-pmi-ambiguous:
    match:
      - Found both env vars PMI
      - Auto-detection of PMI version failed
    kind: not-link
    meaning: MPICH cannot select a PMI version, because the environment has both PMI and PMIx variables, as when mpiexec runs under srun --mpi=pmix
    fix: set MPIR_CVAR_PMI_VERSION to the launcher's (1, 2 or x), or unset the other launcher's variables; for mpiexec under Slurm, set SLURM_MPI_TYPE=none
  mpi-host-file:
    match:
      - unable to open host file
      - unable to open the hostfile
      - error parsing hostfile
      - detected a parse error in the hostfile
    kind: not-link
    meaning: the launcher cannot read the host file; it is absent or malformed, or is the scheduler's and is not bound into the container
    fix: check the path and contents; in a container, bind the directory of PBS_NODEFILE or PE_HOSTFILE, or run mpiexec outside the container
  mpi-remote-shell:
    match:
      - "\"plm_rsh_agent\" was set to a path"
      - "\"plm_ssh_agent\" was set to a path"
    kind: not-link
    meaning: Open MPI found no ssh or rsh on PATH
    fix: install an ssh client; for one node with Open MPI 4 or older, set OMPI_MCA_plm=isolated
  mpi-session-directory:
    match:
      - A call to mkdir was unable to create the desired directory
      - PMIx has detected a temporary directory name that results
    kind: not-link
    meaning: Open MPI cannot use its temporary directory; it is read-only, full or absent, or its path is too long
    fix: set TMPDIR to a short, writable, node-local path; in a container, bind it
  mpi-binding:
    match:
      - more processes than cpus on a resource
      - tried to bind a new process, but something went wrong
    kind: not-link
    meaning: the requested binding does not fit the CPUs that the job may use
    fix: match the ranks and --map-by to the allocation, or pass --bind-to none
  mpi-nested-launch:
    match:
      - does not support recursive calls of mpirun
      - mpirun does not support recursive calls
    kind: not-link
    meaning: mpirun inherited the environment of an MPI process, or started a wrapper that runs mpirun itself
    fix: run such a wrapper without mpirun; otherwise launch from a process that has not initialized MPI, or remove the OMPI_ and PMIX_ variables
  mpi-cxx-bindings:
    match:
      - "undefined symbol: _ZN3MPI{}"
    subject: symbol
    exclusive: true
    meaning: the code uses MPI's C++ bindings, whose library is not linked or not part of this MPI
    causes: {missing-symbol: libmpi_cxx or libmpicxx is not loaded}
    fix: link with mpicxx, or compile with -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX
