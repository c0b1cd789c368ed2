# A job script's own mistakes. docs/writing-rules.md describes the keys.

messages:
  conda-not-initialized:
    match:
      - Run 'conda init' before 'conda activate'
      - Your shell has not been properly configured to use 'conda activate'
      - is running as a subprocess and can't modify the parent shell
      - "activate: No such file or directory"
    kind: not-link
    meaning: the environment was not activated, so the lines after it ran in the previous one
    causes: {script-command-fails: the script does not define conda's shell function}
    fix: before `conda activate`, add eval "$(conda shell.bash hook)"; for a venv, correct its path
  conda-environment-absent:
    match: [Could not find conda environment, Not a conda environment, "Cannot activate, prefix does not exist"]
    kind: not-link
    meaning: conda knows no environment of this name, so the lines after it ran in the previous one
    look: ["`conda env list` as the job's owner; activate an environment of another installation by its path"]
  mpi-launcher-option:
    match:
      - "match_arg *: unrecognized argument"
      - "mpirun*: Error: unknown option"
      - "mpiexec*: Error: unknown option"
      - An unrecognized option was included on the * command line
    kind: maybe
    meaning: the launcher rejected an option, usually because it belongs to another MPI than intended
    causes: {script-command-fails: Open MPI's launcher and Hydra reject each other's options}
    look: ["`command -v mpirun` in the job, and the option's spelling"]
  command-absent:
    match: [command not found]
    kind: not-link
    generic: true
    meaning: the shell found no such command on PATH
    look: ["a module or environment that failed to load before it, and ./ before a program in the working directory"]
  spool-directory:
    match: ["slurm_script: line *: */job0*: No such file or directory"]
    kind: not-link
    meaning: the script built a path from $0, which in a job is Slurm's copy in its spool directory
    fix: use $SLURM_SUBMIT_DIR or an absolute path
  program-not-executable:
    match: ["execve(): {}: Permission denied"]
    kind: not-link
    meaning: the task's program is a directory, lacks execute permission, or is on a noexec mount
    look: ["`namei -l` of that path, and the mount options on the node"]
  python-module-absent:
    match: ["No module named"]
    kind: not-link
    generic: true
    meaning: the Python that ran has no such package
    look: ["which Python ran, and whether its environment was activated; `python -m pip list` in the job"]
  fortran-file-absent:
    match: ["Fortran runtime error: Cannot open file", "forrtl: severe (29): file not found"]
    kind: not-link
    meaning: the program started, and could not open a file
    look: ["the job's working directory, and the file's path and permissions"]
  julia-artifact-absent:
    match: ['Artifact "{}" was not found by looking in the path']
    kind: not-link
    meaning: a Julia package's binary files are in none of the depots that the job searches
    look: ["JULIA_DEPOT_PATH in the job, and artifacts/Overrides.toml"]
    fix: run `using Pkg; Pkg.instantiate()` in that project, on a node with network access
