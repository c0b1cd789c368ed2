id: needs-library-path
severity: info
tags: [search-path, environment]
summary: A library is found only through LD_LIBRARY_PATH
explanation: |
  The program works in this shell, and fails wherever the variable is not set: in a job submitted
  with `--export=NONE`, over ssh, or from cron.
check: search.library_path
data: {effect: supplies}
message: libraries in {directory} are found only through LD_LIBRARY_PATH
fix: relink {needed_by} with {flag}{directory:q}
