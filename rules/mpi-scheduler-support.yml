id: mpi-scheduler-support
severity: warning
tags: [scheduler, mpi]
summary: The MPI was built without support for the site's scheduler
explanation: |
  Without it, mpirun neither learns which nodes the job has nor starts its tasks through the
  scheduler. Open MPI's support is in its components, from 5.0 on in PRRTE's, and MPICH's in Hydra.

  Under `-v` the rule also says that the support is there. Grid Engine's `execution daemon on host
  ... didn't accept task` comes from the scheduler, not from the MPI: look at the queue's
  configuration, and at `control_slaves` and the slots of its parallel environment.
symptoms: [didn't accept task, There are not enough slots available]
check: mpi.scheduler_support
when: [mpi-provider]
data:
  # The Open MPI components and Hydra resource managers that each needs, and Open MPI's option.
  schedulers:
    slurm: {openmpi: [ras_slurm, plm_slurm], hydra: [slurm], option: --with-slurm}
    gridengine:
      openmpi: [ras_gridengine]
      hydra: [sge]
      option: --with-sge
      advice: >-
        "didn't accept task" comes from the scheduler, so look at the queue's configuration and
        its parallel environment (qconf -sq, qconf -sp)
    openpbs: {openmpi: [plm_tm], hydra: [pbs], option: --with-tm}
    torque: {openmpi: [plm_tm], hydra: [pbs], option: --with-tm}
    lsf: {openmpi: [ras_lsf, plm_lsf], hydra: [lsf], option: --with-lsf}
message: "{mpi} was built without {scheduler} support"
run_time: mpirun uses only the first node, or starts tasks by ssh outside the job
fix: rebuild {product}, configured with {option}
cases:
  present:
    severity: info
    message: "{mpi} has {scheduler} support"
    run_time: ""
    fix: "nothing in the build; if tasks do not start: {advice}"
