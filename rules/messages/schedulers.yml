# Schedulers, and a job's limits. docs/writing-rules.md describes the keys.

messages:
  slurm-regex:
    match: [keyvalue regex compilation failed]
    meaning: libslurm's call to regcomp failed, which it never does with the C library's
    causes:
      symbol-interposed:
        why: the program or one of its libraries defines its own regcomp, and libslurm binds to it
        symbols: [regcomp, regexec]
  slurm-parse-error:
    match: [Parse error in file]
    kind: maybe
    meaning: if the file is slurm.conf, libslurm could not read a line of it
    causes:
      symbol-interposed:
        why: if every line fails, libslurm binds to another file's regcomp or regexec
        symbols: [regcomp, regexec]
      slurm-conf-unknown-key: the program loads an old libslurm, which does not know a key
    look: ["the line itself, if `sinfo` rejects it too"]
  slurm-unknown-key:
    match: ["Parsing error at unrecognized key: {}", Parsing error at unrecognized key]
    meaning: the libslurm in this process does not know a key of slurm.conf
    causes:
      slurm-conf-unknown-key: it is older than the daemons, which accept the file
      scheduler-library-stale:
        why: an MPI built with PMI, Hydra or DRMAA loads an earlier libslurm
        named: false
    look: ["the spelling of the key, if `sinfo` rejects it too"]
  slurm-conf-refused:
    match: [Unable to process configuration file, something wrong with opening/reading conf file]
    kind: maybe
    meaning: libslurm rejected slurm.conf; the lines before this one say why
    causes:
      slurm-conf-unknown-key: the program loads an old libslurm, which does not know a key
      symbol-interposed:
        why: libslurm binds to another file's regcomp or regexec
        symbols: [regcomp, regexec]
  slurm-plugin-version:
    match: [Incompatible Slurm plugin]
    meaning: libslurm and a plugin are of different releases
    causes:
      scheduler-library-stale: the program loads a libslurm of another release than the site's
    look: [a daemon or job that has been running since before the upgrade]
  slurm-protocol:
    match:
      [Zero Bytes were transmitted or received, Incompatible versions of client and server code]
    kind: maybe
    meaning: a Slurm daemon refused the connection's first message
    causes:
      scheduler-library-stale: the program's libslurm is outside the daemon's protocol window
    look: ["slurmctld's log: a wrong munge key or clock skew gives the same message"]
  slurm-no-pmix:
    match: [can not load PMIx library, incorrect PMIx library version loaded]
    meaning: Slurm's pmix plugin found no libpmix of the version that it was built for
    causes:
      mpi-launch:
        why: the library is absent from this node, or only its development link is
        options: --launch 'srun --mpi=pmix'
    look: ["`linkaudit site`, which shows each PMI plugin and the library that it loads"]
  gridengine-task-refused:
    match: ["execution daemon on host * didn't accept task"]
    kind: not-link
    meaning: this comes from Grid Engine, whose daemon refused a task that qrsh -inherit sent
    look:
      - >-
        the queue's configuration (qconf -sq QUEUE) and its parallel environment (qconf -sp PE),
        which needs control_slaves TRUE and job_is_first_task FALSE
      - the execution daemon's messages file on that host
    causes:
      mpi-scheduler-support:
        why: this MPI was built without Grid Engine support
        assume: [gridengine=present]
        cleared_by: [present]
  condor-idle-mpi:
    match: [Analysis is meaningless for MPI universe jobs, Analysis is meaningless for parallel]
    kind: not-link
    meaning: condor_q cannot say why a parallel job is idle; the program has not started
    look:
      - >-
        each execute node must set DedicatedScheduler to the schedd that the job went to, and
        advertise it in STARTD_ATTRS (condor_status -af Name DedicatedScheduler)
    causes:
      condor-dedicated-scheduler:
        why: this node does not advertise a DedicatedScheduler
        assume: [htcondor=present]
  scr-job-id:
    match: [Failed to record jobid]
    kind: maybe
    meaning: SCR found no job id in the environment
    causes: {scr-resource-manager: {why: libscr was built for another scheduler, cleared_by: [matches, unneeded]}}
    look: [a run outside any job]
  scr-job-name:
    match:
      - Failed to read username or jobname from environment
      - Failed to read username or prefix from environment
    kind: not-link
    meaning: SCR turns its logging off and continues, because SCR_JOB_NAME is unset
    look: ["set SCR_JOB_NAME, or SCR_LOG_ENABLE=0"]
    causes:
      scr-resource-manager:
        why: libscr was built for another scheduler
        cleared_by: [matches, unneeded]
      mpi-mixed: libscr was built for another MPI
  out-of-memory:
    match: [oom-kill event, oom_kill event, Exceeded job memory limit, Exceeded step memory limit]
    kind: not-link
    meaning: the job used more memory than it asked for
    look: ["its peak (sacct -j JOB -o MaxRSS) against --mem"]
  time-limit:
    match: [DUE TO TIME LIMIT]
    kind: not-link
    meaning: the job ran past its time limit
    look: [the job's --time]
  slurm-plugin-absent:
    match:
      - Couldn't find the specified plugin name for
      - cannot find auth plugin for
      - cannot create auth context for
    kind: maybe
    generic: true
    meaning: libslurm found no plugin of this name that loads
    causes: {scheduler-library-stale: the program loads an old libslurm whose plugins are gone}
    look: ["whether Slurm was built with that plugin, and PluginDir in slurm.conf"]
  slurm-mpi-plugin-absent:
    match:
      - Couldn't find the specified plugin name for mpi/
      - cannot create mpi context for
      - cannot find mpi plugin for
      - Invalid MPI type
    exclusive: true
    meaning: Slurm has no MPI plugin of this name, or it does not load
    causes:
      mpi-launch:
        why: Slurm was built without it, or its libpmix is absent
        options: --launch 'srun --mpi=TYPE'
    fix: choose from `srun --mpi=list`, or build Slurm --with-pmix
  slurm-spank:
    match: [Plug-in initialization failed]
    kind: maybe
    generic: true
    meaning: a required SPANK plugin did not load or start
    causes: {slurm-plugin-stale: it was built for another Slurm release}
    look: [the paths in plugstack.conf]
  slurm-conf-absent:
    match: [Could not establish a configuration source, retrying in 1sec up to 60sec, '"Include" failed in file']
    kind: maybe
    meaning: libslurm cannot read slurm.conf or a file that it includes
    causes: {slurm-conf-unreadable: }
    look: ["SLURM_CONF, a container's binds, and the DNS SRV record of a configless site"]
  scheduler-client-version:
    match: ["Protocol version has changed, re-link your code", "denied, client uses old GDI version"]
    meaning: the client library is of a release that the scheduler's daemon does not accept
    causes: {scheduler-library-stale: }
    fix: rebuild the client against the installed scheduler
  slurm-munge:
    match: [Munge encode failed, Munge decode failed, Protocol authentication error]
    kind: not-link
    meaning: Slurm's authentication failed
    look: ["munged and its socket (also inside a container), the key, and the clocks"]
  slurm-controller:
    match: [Unable to contact slurm controller]
    kind: not-link
    generic: true
    meaning: slurmctld is down or unreachable
    look: ["`scontrol ping`, and SlurmctldHost in slurm.conf"]
