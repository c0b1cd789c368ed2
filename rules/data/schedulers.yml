# The schedulers that linkaudit knows. docs/writing-rules.md describes the keys.
schedulers:
  slurm:
    title: Slurm
    library: slurm-library
    library_names: [libslurm.so*, libslurm-*.so.*, libslurmfull.so, libslurm_pmi.so]
    files:
      [slurmd, slurmd-*, slurmctld*, slurmdbd*, slurmrestd*, slurmstepd*,
       sacct, sacctmgr, sackd, salloc, sattach, sbatch, sbcast, scancel, scontrol, scrontab, scrun,
       sdiag, sh5util, sinfo, sprio, squeue, sreport, srun, sshare, sstat, strigger, sview, capmc_*,
       pam_slurm*, libnss_slurm*, Slurm.so, Slurmdb.so]
  gridengine:
    title: Grid Engine
    aliases: [sge, uge, grid-engine]
    library: gridengine-library
    drmaa_string: SGE_ROOT
    # Its wire protocol accepts no other release.
    strict: true
  htcondor:
    title: HTCondor
    aliases: [condor]
    library: htcondor-library
    library_names: [libcondor_utils*]
    files: [condor_*, classad*, htcondor*, libcondor*, libpyclassad*, "*_gahp", "*_plugin"]
  openpbs:
    title: OpenPBS
    aliases: [pbs, pbspro]
    library: openpbs-library
    library_names: [libpbs.so*]
    rival: torque
  torque:
    title: Torque
    library: torque-library
    library_names: [libtorque.so*]
    rival: openpbs
  lsf:
    title: LSF
    library: lsf-library
    library_names: [libbat.so*, liblsf.so*]
  flux:
    title: Flux
    library: flux-library
    library_names: [libflux-core.so*]

# Where a scheduler's commands and libraries are looked for after PATH.
scheduler_prefixes: [/usr, /usr/local, /opt/slurm, /opt/slurm/current, /opt/pbs]

# Release: [N of libslurm.so.N, how many earlier releases its daemons accept].
# Later releases are assumed to follow every May and November.
slurm_releases:
  "2.0": [20, 0]
  "2.1": [21, 0]
  "2.2": [22, 1]
  "2.3": [23, 2]
  "2.4": [24, 2]
  "2.5": [25, 2]
  "2.6": [26, 2]
  "14.03": [27, 2]
  "14.11": [28, 2]
  "15.08": [29, 2]
  "16.05": [30, 2]
  "17.02": [31, 2]
  "17.11": [32, 2]
  "18.08": [33, 2]
  "19.05": [34, 2]
  "20.02": [35, 2]
  "20.11": [36, 2]
  "21.08": [37, 2]
  "22.05": [38, 2]
  "23.02": [39, 2]
  "23.11": [40, 2]
  "24.05": [41, 2]
  "24.11": [42, 3]
  "25.05": [43, 3]
  "25.11": [44, 3]
  "26.05": [45, 3]
  "26.11": [46, 3]

# Functions of libslurm that read no configuration, load no plugin and reach no daemon.
slurm_offline_calls:
  [slurm_hostlist_*, slurm_hostset_*, slurm_api_version, slurm_strerror, slurm_get_errno,
   slurm_seterrno, slurm_perror]

# The slurm.conf lines that take further keys, each with a key that only its own table holds.
slurm_records:
  NodeName: NodeHostname
  PartitionName: MaxTime
  FrontendName: FrontendAddr
  DownNodes: ""
  NodeSet: ""
  PowerAction: ""
  SlurmctldHost: ""

libraries:
  slurm-library:
    soname: [libslurm.so*, libslurmfull.so, libslurm_pmi.so]
    defines: [slurm_conf_options]
  gridengine-library:
    defines: [japi_init, GDI_VERSION]
  htcondor-library:
    soname: [libcondor_utils*]
  openpbs-library:
    soname: [libpbs.so*]
  torque-library:
    soname: [libtorque.so*]
  lsf-library:
    soname: [libbat.so*, liblsf.so*]
    defines: [lsb_launch]
  flux-library:
    soname: [libflux-core.so*]
  # DRMAA is a standard with several providers.
  drmaa:
    defines: [drmaa_init]
  # Any object that needs a scheduler's library, found or not.
  scheduler-client:
    needs:
      [libslurm.so*, libslurm-*.so.*, libslurmfull.so, libslurm_pmi.so, libcondor_utils*, libpbs.so*,
       libtorque.so*, libbat.so*, liblsf.so*, libflux-core.so*]
  scr:
    defines: [SCR_Init]
