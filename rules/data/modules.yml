# How `linkaudit modules` finds the module tool, and what it reads from an environment.
modules:
  # Tried when LMOD_CMD, MODULES_CMD and MODULESHOME name no tool.
  commands:
    [modulecmd, /usr/share/lmod/lmod/libexec/lmod, /usr/local/lmod/lmod/libexec/lmod,
     /opt/apps/lmod/lmod/libexec/lmod, /opt/ohpc/admin/lmod/lmod/libexec/lmod,
     /opt/cray/pe/lmod/lmod/libexec/lmod, /usr/share/Modules/libexec/modulecmd.tcl]
  # The caller's values would hide what a module lacks, or be attributed to it.
  not_inherited:
    [LD_LIBRARY_PATH, LD_PRELOAD, LD_AUDIT, LIBRARY_PATH, PYTHONPATH, PYTHONHOME, PERL5LIB, R_LIBS,
     R_LIBS_SITE, CMAKE_PREFIX_PATH, LD_RUN_PATH, PKG_CONFIG_PATH, EBROOT*]
  shell_hooks: [BASH_ENV, ENV, BASH_FUNC_*, SHELLOPTS, BASHOPTS]
  tool_state:
    [LOADEDMODULES, _LMFILES_, _ModuleTable*, __LMOD_*, LMOD_FAMILY_*, __MODULES_*, MODULES_LM*,
     MODULES_FAMILY_*, "*_modshare"]
  # Names in a module directory that the tools ignore.
  never_modulefiles:
    [.modulerc*, .version*, .modulecache, default, default.lua, "*~", "*,v", "#*#", ".#*", "*.swp",
     .git, .hg, .bzr, .svn, CVS, RCS, SCCS, .SYNC, .sos]
  # Prefixes of errors that deny access to a valid module, which is skipped. `*` is one word.
  refusals: [Access to module, Access to * is denied, No value specified for variant]
  # A failed load is described by the first of these regular expressions that matches the start of
  # the tool's error: by its groups, or else by the whole match. Other text may quote a licence key,
  # and is never reported.
  safe_errors:
    # Lmod
    - 'The following module\(s\) are (?:unknown|illegal):(?: "[^" ]+")*'
    - 'These module\(s\) (?:or extension\(s\) )?exist but cannot be loaded as requested:(?: "[^" ]+",?)*'
    - 'The \w+ function failed because it could not find any of the following modules :.*'
    - 'Cannot load module "\S+"(?: because these|\. At least one of these| without these) module\(s\) .*'
    - 'Cannot load module "\S+" because this module set a conflict: "\S+"'
    - 'You can only have one \S+ module loaded at a time\. You already have \S+ loaded'
    - 'Your site prevents the automatic swapping of modules with same name'
    - 'A load storm \(possibly an infinite loop\) detected for module: "\S+"'
    - 'Syntax error in file: \S+ with (?:command|function): "?\w+"?(?:, one or more arguments are not strings\.)?'
    - 'Found arg = ".*", (expected arg to be of type: \w+ in file: \S+ from command: \w+)'
    - 'Unable to (?:parse|find): "\S+"'
    - 'Error found in sourcing script'
    - 'Access to (?:module )?\S+ is denied'
    # Environment Modules
    - "Unable to locate a modulefile for '\\S+'"
    - "Conflicting \\S+ is loaded"
    - "Module cannot be loaded due to (?:a conflict|missing prereq)\\.?"
    - "Load of requirement \\S+(?: or \\S+)* failed"
    - "No value specified for variant '[\\w-]+'"
    - "Invalid option '--[a-z-]+'"
    - "Permission denied on '\\S+'"
    - "Magic cookie '#%Module' missing"
    - 'Modulefile requires at least Modules version [\d.]+'
    - 'Module evaluation aborted'
    # Tcl
    - 'can''t read "(?:::)?env\(\w+\)": no such variable'
    - '(?:can''t read ".*": )?(no such variable)'
    - 'invalid command name|wrong # args|missing (?:close-brace|close-bracket|")|extra characters after close-\w+'
    - '(couldn''t (?:read file|execute|open)) ".*"(: (?:no such file or directory|permission denied))'
    - 'child process exited abnormally|invalid bareword|divide by zero'
    # Lua
    - 'attempt to (?:call|concatenate|index|compare|perform arithmetic on) an? \w+ value'
    - 'unfinished (?:long )?(?:string|comment)|unexpected symbol|malformed number|invalid escape sequence|syntax error'
    - '(?:''(?:\W{1,2}|end|then|do)''|<eof>|<name>) expected'
    - 'bad argument #\d+'
  # An unknown command is reported only if it resembles one of these.
  modulefile_commands:
    [setenv, unsetenv, pushenv, getenv, prepend-path, append-path, remove-path, prepend_path,
     append_path, remove_path, module, module-whatis, module-info, module-version, module-alias,
     module-hide, module-forbid, module-tag, module-virtual, whatis, help, conflict, prereq, family,
     variant, load, unload, try_load, always_load, always-load, depends_on, depends-on, prereq_any,
     is-loaded, isloaded, set-alias, set_alias, source, source-sh, source_sh, pathJoin, extensions]

  # Lists of directories inside a prefix, and lists of whole prefixes.
  part_lists:
    [PATH, LD_LIBRARY_PATH, LIBRARY_PATH, LD_RUN_PATH, PKG_CONFIG_PATH, PYTHONPATH, PERL5LIB, R_LIBS,
     R_LIBS_SITE]
  prefix_lists: [CMAKE_PREFIX_PATH]
  # Variables that name a prefix, and those that do if it has a bin or lib.
  prefix_variables: [EBROOT*]
  prefix_hints: ["*ROOT", "*HOME", "*_DIR", "*_PREFIX", "*_BASE"]
  # No module owns these. It can own a directory below one, such as /usr/lib64/openmpi.
  system_directories:
    [/, /bin, /sbin, /lib, /lib32, /lib64, /lib/*-linux-gnu*, /etc, /home, /opt, /tmp, /var, /var/tmp,
     /usr, /usr/bin, /usr/sbin, /usr/games, /usr/lib, /usr/lib32, /usr/lib64, /usr/libexec,
     /usr/lib/*-linux-gnu*, /usr/share, /usr/local, /usr/local/bin, /usr/local/sbin, /usr/local/lib,
     /usr/local/lib64, /usr/local/games, /usr/local/share]
