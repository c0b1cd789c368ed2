id: script-command-fails
severity: error
profile: min
tags: [modules]
summary: A script's conda or mpirun command is rejected
explanation: |
  `conda activate` is a shell function, which a batch job does not inherit. Unless the script defines
  it, the conda program runs instead, fails, and leaves the job in the previous environment. The usual
  `~/.bashrc` returns before its conda block in a shell that is not interactive.

  Open MPI's launcher and Hydra reject each other's options, so a change of MPI also changes the
  `mpirun` line.
symptoms:
  - Run 'conda init' before 'conda activate'
  - Your shell has not been properly configured to use 'conda activate'
check: packages.script_command
when: [line]
message: "`{command} activate` fails, because this shell has no {command} function"
run_time: the job continues in the previous environment
fix: "before that line, add: {hook}"
cases:
  active:
    severity: warning
    run_time: an error message; the job inherits that environment only if it is active at submission
  activate-script:
    message: "`source activate` fails, because no activate script is on PATH"
    fix: "give its path: source {script:q}"
  launcher-option:
    message: "{launcher} rejects {options}"
    run_time: the launcher exits before it starts any task
    fix: remove {options}, which only {owner} takes, or use that launcher and a program built with its MPI
