id: mpi-launch
severity: error
tags: [scheduler, mpi]
summary: The launch will not form one MPI world
explanation: |
  Tasks find each other through the PMI server of whatever starts them. If the MPI supports no PMI
  that the launcher offers, it aborts, or each task runs alone and the job still exits with 0.
  The launch also fails if the launcher lacks a part: `prterun`, Hydra's proxy, or a libpmix of the
  major version that Slurm's plugin was built for. With another major version the job hangs.

  `--launch 'srun --mpi=pmi2'` or `--launch mpirun` names the launch to check. Without it, srun's
  default in slurm.conf is checked, and that is a warning as long as another launch works.
symptoms:
  - rank 0 of 1
  - OMPI was not built with SLURM's PMI support
  - No PMIx server was reachable
  - PMI server not found
  - can not load PMIx library
  - cannot create mpi context for
check: mpi.launch
when: [mpi-provider]
supersedes: [mpi-launcher-foreign]
message: "under {launch}, the tasks of {mpi} will not form one MPI world"
run_time: "{symptom}"
fix: launch with {working}
cases:
  default:
    severity: warning
  nothing:
    fix: >-
      no launch here works: correct the cause shown, install the launcher of {mpi}, or rebuild
      that MPI with a PMI that srun offers
