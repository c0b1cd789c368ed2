id: pmi-library-foreign
severity: warning
tags: [scheduler, mpi]
summary: Another vendor's libpmi is loaded instead of Slurm's
explanation: |
  Flux, Cray and PMIx ship libraries with the names of Slurm's `libpmi` and `libpmi2`. They are
  identified by their contents. `mpi-launch` checks whether a given launch still works.
symptoms: [rank 0 of 1]
check: mpi.pmi_library
when: [pmi, mpi-provider]
data:
  names: [libpmi.so, libpmi.so.0, libpmi.so.0.0.0, libpmi2.so, libpmi2.so.0, libpmi2.so.0.0.0]
  makers: {flux: Flux, cray: Cray, pmix: PMIx}
message: "{name} is {maker}'s, but this site runs Slurm"
run_time: under srun every task may be rank 0 of 1
fix: "{remedy}"
