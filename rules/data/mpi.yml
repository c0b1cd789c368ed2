# Signatures of the MPI implementations. docs/writing-rules.md describes the keys.

# Binary interfaces. The first that matches decides.
mpi_families:
  standard:
    title: the MPI standard ABI
    soname: [libmpi_abi.so*]
    needed_as: [libmpi_abi.so*, libmpifort_abi.so*]
  mpt:
    title: HPE MPT
    uses: [mpi_sgi_status_ignore, mpi_sgi_private_inplace_]
    user_soname: [libmkl_blacs_sgimpt_*]
  openmpi:
    title: Open MPI
    defines: [ompi_mpi_comm_world]
    uses:
      [ompi_mpi_comm_world, ompi_mpi_comm_null, ompi_mpi_comm_self, ompi_mpi_int, ompi_mpi_double,
       ompi_mpi_byte, ompi_mpi_char, ompi_mpi_float, ompi_mpi_op_sum, ompi_mpi_info_null,
       ompi_request_null, mpi_fortran_bottom_, mpi_fortran_in_place_, mpi_fortran_status_ignore_]
    needed_as: [libmpi.so.1, libmpi.so.20, libmpi.so.40, libmpi_ibm.so*, libmpi_mpifh.so*]
    user_soname: [libmkl_blacs_openmpi_*]
  mpich:
    title: the MPICH family
    defines: [MPIR_Dup_fn, MPIR_Err_create_code, MPII_Version_string, I_MPI_Check_image_status]
    uses: [MPIR_Dup_fn, MPIR_F08_MPI_IN_PLACE, mpipriv1_, mpipriv2_, mpifcmb5_]
    needed_as:
      [libmpich*, libmpifort.so*, libmpi_gnu*, libmpi_cray.so*, libmpi_intel*, libmpi_nvidia*]
    user_soname: [libmkl_blacs_intelmpi_*, libmkl_blacs_lp64*, libmkl_blacs_ilp64*]
    # The instruction that passes MPI_COMM_WORLD, 0x44000000, as a first argument.
    world_argument: {x86-64: bf00000044, aarch64: 0080a852, ppc64le: 0044603c}
    world_calls:
      [MPI_Comm_rank, MPI_Comm_size, MPI_Comm_dup, MPI_Comm_split, MPI_Barrier, MPI_Abort]
    # The instructions that pass MPI_INT, MPI_DOUBLE, MPI_BYTE or MPI_CHAR as the datatype argument
    # of a function, or MPI_SUM, MPI_MAX or MPI_MIN as its operation.
    handle_arguments:
      x86-64:
        MPI_Bcast: &datatype [ba0504004c, ba0b08004c, ba0d01004c, ba0101004c]
        MPI_Send: *datatype
        MPI_Isend: *datatype
        MPI_Recv: *datatype
        MPI_Irecv: *datatype
        MPI_Allreduce: &operation [41b803000058, 41b801000058, 41b802000058]
        MPI_Reduce: *operation

# Products. Derivatives keep their parent's signatures, so the first that matches decides.
# `version` is a regular expression over the file's constants.
mpi_vendors:
  Spectrum MPI:
    family: openmpi
    strings: [IBM Spectrum MPI]
    version: 'IBM Spectrum MPI v?(\d[\d.]*\d)'
    version_symbols: [ompi_version_string]
  Open MPI:
    family: openmpi
    defines: [ompi_mpi_comm_world]
    version_symbols: [ompi_version_string]
  Intel MPI:
    family: mpich
    defines: [I_MPI_Check_image_status]
    strings: [Intel(R) MPI Library]
    version: '20(?<=[\0 ]20)(?<!\) 20)(\d\d\.\d+(?:\.\d+)?)[\0 ]'
    version_prefix: "20"
  Cray MPICH:
    family: mpich
    strings: [CRAY MPICH version]
    version: 'CRAY MPICH version (\d[\d.]*\d)'
  MVAPICH:
    family: mpich
    strings: [MVAPICH Version, MVAPICH2 Version]
    version: 'MVAPICH2? Version\s*:\s*(\d[\w.]*)'
    version_symbols: [MPII_Version_string, MPIR_Version_string]
  HPE HMPT:
    family: mpich
    strings: [HPE HMPT]
    version: 'HPE HMPT (\d[\d.]*\d)'
  HPE MPT:
    family: mpt
    defines: [mpi_sgi_status_ignore, mpi_sgi_private_inplace_]
    strings: [HPE MPT, SGI MPT]
    mentions: MPI_SGI_
    version: 'MPT (\d[\d.]*\d)'
  MPICH:
    family: mpich
    strings: ["MPICH Version:", "MPICH2 Version:"]
    version: 'MPICH2? Version:\s*(\d[\w.]*)'
    version_symbols: [MPII_Version_string, MPIR_Version_string]

# The Open MPI components that deal with a scheduler or a PMI. Only these are read.
mpi_components:
  [mca_pmix_*, mca_ess_*, mca_plm_*, mca_ras_*, mca_grpcomm_pmi*, mca_pubsub_pmi*, mca_db_pmi*,
   mca_common_pmi*, mca_schizo_slurm*, prte_mca_plm_*, prte_mca_ras_*]

# The PMI client that an Open MPI component implements.
mpi_component_clients:
  pmix_s1: slurm-pmi1
  pmix_s2: slurm-pmi2
  pmix_pmix112: pmix1
  pmix_ext1x: pmix1
  pmix_external: pmix
  pmix_pmix2x: pmix
  pmix_pmix3x: pmix
  pmix_pmix4x: pmix
  pmix_ext2x: pmix
  pmix_ext3x: pmix
  pmix_ext4x: pmix
  pmix_cray: cray

# The servers of each client: the types of `srun --mpi=`, and the launchers `hydra` and `openmpi`.
# Under `unknown` are those for which the answer is not established.
pmi_clients:
  wire: {title: built-in PMI-1, served_by: [pmi2, hydra]}
  slurm-pmi1: {title: Slurm's libpmi, served_by: [none, pmi2, pmix], unknown: [cray_shasta]}
  slurm-pmi2: {title: Slurm's libpmi2, served_by: [pmi2], unknown: [hydra]}
  pmix: {title: PMIx, served_by: [pmix, openmpi]}
  pmix1: {title: PMIx 1, served_by: [pmix_v1, pmix_v2, pmix_v3, openmpi]}
  srun-pmix: {title: PMIx, served_by: [pmix]}
  hydra-wire: {served_by: [hydra]}
  flux: {title: Flux's libpmi, served_by: [pmi2, hydra]}
  cray: {title: Cray PMI, served_by: [cray_shasta], unknown: [none, pmi2, pmix, hydra]}
  other: {title: a PMI library of unknown make, served_by: [], unknown: [none, pmi2, pmix, cray_shasta, hydra]}

libraries:
  # Also true of profilers, language bindings and stubs, which the MPI rules distinguish.
  mpi-provider:
    defines: [MPI_Init, PMPI_Init, mpi_init_, ompi_mpi_comm_world]
  pmi:
    defines: [PMI_Init, PMI2_Init, flux_pmi_library]
