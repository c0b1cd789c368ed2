#!/bin/bash
# demo.sh DIR: builds the sample in DIR, then shows the failure, the finding, the fix and a clean audit.
set -eu
sample_directory=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
cd "$1"
rm -f dakota dakota-fixed libslurm-stand-in.so
make --silent --directory "$sample_directory" OUT="$(realpath --relative-to="$sample_directory" .)"
[ ! -e libslurm-stand-in.so ] || echo "Slurm is not installed, so a stub library replaces libslurm."
export SLURM_CONF=$sample_directory/slurm.conf

# run_step STATUS TITLE COMMAND...: shows a command and checks its exit status.
run_step() {
  local expected=$1 status=0
  printf '\n== %s\n$ %s\n' "$2" "${*:3}"
  "${@:3}" 2>&1 || status=$?
  [ "$status" = "$expected" ] || { echo "demo: expected status $expected, got $status" >&2; exit 1; }
}

run_step 1 "The failure" ./dakota
run_step 1 "The finding" linkaudit ./dakota
run_step 0 "The fix: pattern.c compiled with -fvisibility=hidden" ./dakota-fixed
run_step 0 "A clean audit" linkaudit ./dakota-fixed
