#!/bin/bash
#SBATCH --job-name=solver
#SBATCH --ntasks=1
#SBATCH --time=00:10:00

module purge
module use "$SLURM_SUBMIT_DIR/modules"
module load solve/1
echo "Started on $(hostname)"
srun ./solver input.dat
