id: slurm-plugins-hidden
severity: error
profile: post-build
tags: [plugins, scheduler]
summary: libslurm is loaded where its plugins cannot see it
explanation: |
  Slurm's plugins do not link libslurm. They expect its symbols in the global scope, and an
  interpreter opens its extensions, with their libraries, in a local one.

  Nothing is reported if the extension opens libslurm again by name, or if its package's
  `__init__.py` or Perl module asks for global loading. Where libslurm comes through another
  library, which may never call it, this is a warning.
symptoms: ["undefined symbol: slurm_conf", "undefined symbol: slurm_debug"]
check: plugins.local_scope
when: [slurm]
data:
  calls: [slurm_*, slurmdb_*]
  harmless_calls: [slurm_hostlist_*, slurm_api_version, slurm_strerror, slurm_get_errno]
  # Looked for beside the extension and above it; {} is the extension's name.
  scripts: [__init__.py, "{}.py", "{}.pm"]
  script_marks: [RTLD_GLOBAL, dl_load_flags]
message: "{plugin} loads {library} in a local scope, where Slurm's plugins cannot see it"
run_time: '"auth_munge.so: undefined symbol: slurm_conf", or the like for another plugin'
fix: >-
  open {path:q} with RTLD_GLOBAL before the extension (in a Python package's __init__.py:
  ctypes.CDLL(path, ctypes.RTLD_GLOBAL)); or, in any language, run with LD_PRELOAD={path:q}
cases:
  indirect: {severity: warning}
