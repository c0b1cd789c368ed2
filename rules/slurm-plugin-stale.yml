id: slurm-plugin-stale
severity: error
profile: post-build
tags: [scheduler, scheduler-library]
summary: A Slurm or SPANK plugin was built for another version of Slurm
explanation: |
  From 15.08 on Slurm loads only plugins of its exact version. SPANK plugins must be of the same
  release, from 21.08 on. An MPI program also has this finding for a plugin that plugstack.conf
  lists: an error if it is required and `--launch` names srun, and otherwise a warning.
symptoms: [Incompatible Slurm plugin, Plug-in initialization failed]
check: scheduler.slurm_plugin
when: [slurm-plugin, mpi-provider]
data:
  stock_spank: [spank_pbs.so]
message: "{plugin} was built for Slurm {built_for}, so {site} refuses it"
run_time: '"Incompatible Slurm plugin"'
fix: rebuild {plugin} against the headers of {site}
cases:
  listed:
    severity: warning
