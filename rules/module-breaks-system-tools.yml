id: module-breaks-system-tools
severity: error
tags: [modules, environment]
summary: A module's libraries break ssh, git, srun or the module command
explanation: |
  LD_LIBRARY_PATH and LD_PRELOAD apply to every program in the shell. A module that provides its own
  OpenSSL, curl or readline makes the system's tools load it too.

  A tool is reported only if it lacks a library, a symbol version or a symbol with the module
  loaded, and not without. A replacement without symbol versions is a warning, since the tool runs
  after a loader warning. A compatible one is not reported, nor is a tool that the module
  supersedes with its own on PATH. Each directory is one finding, with every module that adds it.
symptoms: [undefined symbol, "not found (required by", no version information available]
check: packages.system_tools
when: [module]
data:
  # Names are looked up on PATH. The interpreter of the module command is always checked.
  tools:
    [ssh, scp, rsync, curl, git, /usr/lib/git-core/git-remote-http,
     /usr/libexec/git-core/git-remote-http, /bin/bash, srun, sbatch, salloc, squeue, qsub, bsub]
message: "libraries in {directory} break {tools}"
run_time: "{symptom}"
fix: >-
  take {directory} out of LD_LIBRARY_PATH in the modulefile, and link the module's own programs
  with -Wl,--disable-new-dtags,-rpath,{directory:q}, which also serves their indirect dependencies
cases:
  preload:
    message: "a preload from {directory} breaks {tools}"
    fix: take LD_PRELOAD out of the modulefile, and set it in a wrapper for the programs that need it
  noise:
    severity: warning
    message: "libraries in {directory} make the loader print a warning whenever {tools} starts"
