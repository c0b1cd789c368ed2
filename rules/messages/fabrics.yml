# PMIx, UCX, libfabric and verbs. docs/writing-rules.md describes the keys.

messages:
  pmix-security:
    match: ["Framework: psec"]
    meaning: the launcher's PMIx uses a security component, usually munge, that this process's PMIx lacks
    fix: set PMIX_MCA_psec=native for srun, or build that PMIx with munge
  pmix-datastore:
    match: [gds_ds12_lock_pthread.c at line, gds_ds21_lock_pthread.c at line, dstore_segment.c at line, gds_shmem.c at line]
    kind: maybe
    secondary: true
    meaning: PMIx's shared-memory store failed, as with different PMIx versions or an inaccessible temporary directory
    fix: set PMIX_MCA_gds=hash
  pmix-unreachable:
    match:
      - "OPAL ERROR: Unreachable in file * _client.c"
      - "OPAL ERROR: Not initialized in file * _client.c"
      - "OPAL ERROR: Error in file * _client.c"
      - PMIx_Init failed
    kind: maybe
    generic: true
    meaning: the process reached no compatible PMIx server
    causes:
      mpi-launch:
        why: srun was not given --mpi=pmix
        options: --launch 'srun --mpi=TYPE'
    look: ["the PMIx versions of the launcher and the MPI, and a container's view of the server's directory"]
  pmix-version:
    match: ["PMIX ERROR: UNPACK-", "PMIX ERROR: PACK-MISMATCH", "Data unpack would read past end of buffer", "Data unpack had inadequate space"]
    kind: maybe
    meaning: two processes disagree about a message's format, usually because their Open MPI or PMIx versions differ
    causes: {mpi-launcher-foreign: mpirun is of another installation than the library}
    look: ["the versions on every node, and inside any container"]
  pmix-error:
    match: ["PMIX ERROR: * in file"]
    kind: maybe
    generic: true
    meaning: a PMIx call failed, often only because another process did
    look: ["the first error in the log, and the PMIx versions of the launcher and the MPI"]
  ucx-version:
    match: [UCP version is incompatible, UCP API version is incompatible, UCC version is incompatible]
    meaning: the UCX or UCC that loaded is older than the one that the MPI was built with
    causes: {library-overridden: LD_LIBRARY_PATH selects another build}
    fix: load the UCX that the MPI was built with; `ucx_info -v` shows the one in use
  ucx-transport-absent:
    match: ["not available, please use one or more of"]
    kind: maybe
    meaning: UCX_TLS or UCX_NET_DEVICES names a transport or device that this UCX does not have on this node
    causes: {missing-library: the transport's module needs a library that is absent}
    fix: choose from `ucx_info -d` or unset the variable; for cuda or rocm, use a UCX built with it, on a GPU node
  ucx-unreachable:
    match: [no active messages transport to, "ucp_ep_create(proc=* failed: Destination is unreachable"]
    kind: maybe
    meaning: two processes have no UCX transport in common
    look: ["UCX_TLS, UCX_NET_DEVICES and `ucx_info -d` on both nodes, and a UCX built without verbs"]
  ucx-memory-hooks:
    match: [UCX is unable to handle VM_UNMAP event]
    kind: maybe
    secondary: true
    meaning: UCX could not install its memory hooks, because other hooks were installed first
    fix: pass --mca opal_common_ucx_opal_mem_hooks 1
  shared-memory-denied:
    match: ["Read -1, expected * errno = 1", "process_vm_readv * Operation not permitted", "open(file_name=/proc/* Permission denied"]
    kind: not-link
    meaning: ranks may not read each other's memory, as in separate user namespaces or without ptrace permission
    fix: use apptainer --sharens, or set OMPI_MCA_btl_vader_single_copy_mechanism=none, or UCX_POSIX_USE_PROC_LINK=n with UCX_TLS=^cma
  locked-memory:
    match:
      - RLIMIT_MEMLOCK is
      - Please set max locked memory
      - "ibv_reg_mr* failed: Cannot allocate memory"
      - "ibv_create_cq* failed: Cannot allocate memory"
      - typically can indicate that the memlock limits
    kind: not-link
    meaning: the network library could not lock memory, usually because of the limit on it
    fix: set `ulimit -l unlimited` for the job, and LimitMEMLOCK=infinity for slurmd
  ofi-no-provider:
    match:
      - OFI addrinfo() failed
      - OFI fi_getinfo() failed
      - OFI call getinfo failed
      - "fi_getinfo: -61"
      - "fi_getinfo() failed: No data available"
    kind: maybe
    meaning: libfabric has no provider that fits; none is found, it does not load, or the node lacks its device
    causes: {missing-library: "the provider needs a library that is absent, such as UCX or libibverbs"}
    fix: compare FI_PROVIDER and FI_PROVIDER_PATH with `fi_info -l` (for Intel MPI, source its vars.sh); FI_PROVIDER=tcp needs no device
  ofi-endpoint:
    match: [OFI endpoint open failed, OFI fi_open domain failed, OFI EP enable failed, OFI Libfabric library call that should not have]
    kind: not-link
    meaning: libfabric's provider could not open the network device
    look: ["the output with FI_LOG_LEVEL=warn, the provider chosen, the device's state and `ulimit -l`; on Slingshot, the job's VNI"]
  verbs-driver:
    match:
      - no userspace device-specific driver found
      - "libibverbs: Warning: couldn't load driver"
      - "libibverbs: Warning: couldn't open config directory"
      - does not support the kernel ABI of
    secondary: true
    meaning: libibverbs has no provider library that fits it and this adapter, as in a container or with mixed OFED packages
    fix: install libibverbs and its providers from one rdma-core or OFED release that suits the kernel
  verbs-device:
    match:
      - error initializing an OpenFabrics device
      - No OpenFabrics connection schemes reported
      - unable to find any relevant network interfaces
      - infiniband ports on a device are not used by default
      - No preset parameters were found for the device
    kind: not-link
    secondary: true
    meaning: Open MPI's openib transport cannot use this node's adapter, and another transport is tried
    fix: pass --mca btl ^openib, and use UCX for InfiniBand
  psm-device:
    match: [can't open hfi unit, PSM2 was unable to open an endpoint, hfi_wait_for_device, No free InfiniPath contexts]
    kind: not-link
    meaning: the Omni-Path or TrueScale device is absent, down or out of contexts
    look: ["the device's state (opainfo), and the number of ranks on the node"]
  hcoll-failed:
    match: [Hcol library init failed, ml_discover_hierarchy exited with error, You must specify a valid HCA device by setting]
    kind: not-link
    secondary: true
    meaning: the HCOLL collectives library cannot use this node's devices or the UCX settings
    fix: pass --mca coll ^hcoll
  ucx-no-gpu-support:
    match: [UCX CUDA support was not found]
    meaning: this UCX was built without support for GPU memory, or its module does not load
    fix: use a UCX built --with-cuda or --with-rocm; `ucx_info -d` lists its transports
  ucx-worker-failed:
    match:
      - Failed to create UCP worker
    kind: maybe
    generic: true
    meaning: UCX could not open a transport, for one of several reasons
    look: ["earlier UCX errors, `ulimit -l`, /dev/shm, and `ucx_info -d` on the node"]
  shared-memory-full:
    match:
      - Unable to allocate shared memory for intra-node messaging
      - Error while creating shared memory segment
      - not enough memory to write total of
    kind: not-link
    meaning: a shared-memory segment could not be created, usually because /dev/shm is full or too small
    look: ["`df /dev/shm`, a container's --shm-size, and the job's memory limit"]
