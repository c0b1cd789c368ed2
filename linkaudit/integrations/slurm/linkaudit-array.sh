#!/bin/bash
# Audit in the shards of a Slurm job array, and merge their reports.
#
#   sbatch --array=1-8 linkaudit-array.sh DIRECTORY modules --assume slurm=25.05
#   sbatch --array=1-8 linkaudit-array.sh DIRECTORY check /apps
#   linkaudit report DIRECTORY/ARRAY_JOB_ID/shard-*.json
#
# DIRECTORY must be shared by the nodes. LINKAUDIT names the command if it is not on PATH.
#
#SBATCH --job-name=linkaudit
#SBATCH --ntasks=1
#SBATCH --time=01:00:00
set -eu

if [ $# -lt 2 ] || [ -z "${SLURM_ARRAY_TASK_ID:-}" ]; then
    echo "usage: sbatch --array=1-N linkaudit-array.sh DIRECTORY COMMAND [ARGUMENT...]" >&2
    exit 2
fi
first=$SLURM_ARRAY_TASK_MIN step=${SLURM_ARRAY_TASK_STEP:-1} count=$SLURM_ARRAY_TASK_COUNT
if [ $((SLURM_ARRAY_TASK_MAX - first)) -ne $(((count - 1) * step)) ]; then
    echo "linkaudit-array.sh: --array must be one range, such as 1-8" >&2
    exit 2
fi
index=$(((SLURM_ARRAY_TASK_ID - first) / step + 1))

# One directory for each array, so that an earlier run's shard never replaces a missing one.
directory=$1/$SLURM_ARRAY_JOB_ID
shift
mkdir -p "$directory"

status=0
"${LINKAUDIT:-linkaudit}" "$@" --shard "$index/$count" --jobs "${SLURM_CPUS_ON_NODE:-1}" \
    --quiet --output "json=$directory/shard-$index.json" || status=$?

# Findings set the exit status of the merge. A task fails only if it could not audit.
[ "$status" -le 1 ] || exit "$status"
