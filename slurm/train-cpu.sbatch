#!/bin/bash
# Trains on CPU nodes, with a rank on each core. It saves and requeues itself before its time is up.
#
#   sbatch -A ACCOUNT -p PARTITION [-n RANKS] train-cpu.sbatch --data PATH --out DIR [OPTION...]
#
# With --local-dir /dev/shm it saves every few seconds, goes on with the nodes that are left if one is
# lost, and runs `weft ckpt flush` after a crash.
#
#SBATCH --job-name=weft-train
#SBATCH --ntasks=16
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=%x-%j.out
set -euo pipefail

command -v weft-srun >/dev/null || { echo "Load the weft module before sbatch." >&2 && exit 2; }
exec weft-srun --requeue weft train "$@"
