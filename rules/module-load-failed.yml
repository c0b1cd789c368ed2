id: module-load-failed
severity: error
profile: min
tags: [modules]
summary: A module fails to load, or hangs
explanation: |
  `linkaudit modules` loads each module in a fresh shell, after the modules that make it visible and
  those that it names with `prereq`. Its files cannot be audited if that fails. Modules that fail
  with the same message, such as those that depend on one deleted module, share a finding.
  `linkaudit job` reports a load that fails at its line of the script.
symptoms: [Lmod has detected the following error, Unable to locate a modulefile, "Module ERROR:"]
check: packages.module_load
when: [module, line]
message: "{name} fails to load: {error}"
fix: correct or remove the modulefile, or restore the module that it depends on
cases:
  hung:
    message: "{name} hangs when it is loaded: {error}"
    fix: >-
      remove what the modulefile or its dependencies wait for, such as a licence server or a mount;
      if it is merely slow, raise --timeout
  script:
    fix: correct the name, or first load what it requires; `module avail` lists what can be loaded
