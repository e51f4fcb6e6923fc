#!/bin/bash
# Converts a checkpoint. The file system sets the pace, so more nodes help more than more cores.
# Before its time is up it keeps what it has finished, and requeues itself.
#
#   sbatch -A ACCOUNT -p PARTITION [-N NODES] convert.sbatch SOURCE TARGET --to hf [OPTION...]
#
#SBATCH --job-name=weft-convert
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --time=02:00:00
#SBATCH --signal=B:USR1@60
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=%x-%j.out
set -euo pipefail

command -v weft-srun >/dev/null || { echo "Load the weft module before sbatch." >&2 && exit 2; }
exec weft-srun --requeue weft ckpt convert "$@"
