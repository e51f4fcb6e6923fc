#!/bin/bash
# Trains on GPU nodes, with a rank for each GPU. It saves and requeues itself before its time is up.
#
#   sbatch -A ACCOUNT -p PARTITION [-N NODES] train-gpu.sbatch --data PATH --out DIR [OPTION...]
#
# With --local-dir /dev/shm it saves every few seconds, goes on with the nodes that are left if one is
# lost, and runs `weft ckpt flush` after a crash.
#
# For other nodes, change --gpus-per-node and --ntasks-per-node together. Every rank must see all of
# its node's GPUs, or NCCL cannot connect them directly: Weft gives the nth rank the nth GPU. So add
# neither --gpus-per-task nor --gpu-bind, whose `none` would even show GPUs of other jobs.
#
#SBATCH --job-name=weft-train
#SBATCH --nodes=1
#SBATCH --gpus-per-node=4
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=%x-%j.out
set -euo pipefail

command -v weft-srun >/dev/null || { echo "Load the weft module before sbatch." >&2 && exit 2; }
# A build without CUDA then stops at once, where it would leave the GPUs idle.
export WEFT_BACKEND=${WEFT_BACKEND:-nccl}
exec weft-srun --requeue --distribution=block:block weft train "$@"
