id: mapped-file-changed
severity: warning
profile: min
tags: [environment]
summary: A running process has mapped a file that was deleted or changed since
explanation: |
  It applies to `check --pid`. The process keeps the old file, but a plugin that it opens later, or
  a process that it starts, gets the new one or none. On NFS and other network file systems, a file
  that another node deletes is lost to the process as well. A file that is overwritten in place
  changes under the process; that is reported for the files that it loaded at start-up.
symptoms: [Stale file handle, Bus error]
check: loading.mapped_file
message: "{path} was deleted after process {pid} mapped it"
run_time: a later dlopen or restart fails; on a network file system, "Bus error"
fix: restore {path}, or restart the process with what is installed now
cases:
  replaced:
    message: "{path} was replaced after process {pid} mapped it"
    run_time: old and new code in one job; on a network file system, "Bus error"
    fix: restart the process; install a new version in a directory of its own while jobs run
  modified:
    message: "{path} was written to after process {pid} started"
    run_time: '"Bus error" or "Segmentation fault" when it next runs code from that file'
    fix: restart the process; replace a file that is in use with mv or install, never with cp
