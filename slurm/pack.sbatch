#!/bin/bash
# Packs a corpus. Before its time is up it keeps what it has finished, and requeues itself.
#
#   sbatch -A ACCOUNT -p PARTITION [-n RANKS] pack.sbatch INPUT... --out DIR [OPTION...]
#
#SBATCH --job-name=weft-pack
#SBATCH --ntasks=16
#SBATCH --time=02:00:00
#SBATCH --signal=B:USR1@60
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=%x-%j.out
set -euo pipefail

command -v weft-srun >/dev/null || { echo "Load the weft module before sbatch." >&2 && exit 2; }
exec weft-srun --requeue weft data pack "$@"
