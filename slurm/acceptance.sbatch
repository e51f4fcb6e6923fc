#!/bin/bash
# Tries a cluster: placement, the network, sparse exchange and the file system. It goes on after a
# failure, and fails at the end. For GPU nodes, add --gpus-per-node=4.
#
#   sbatch -A ACCOUNT -p PARTITION [-N NODES] acceptance.sbatch [--quick] [SHARED_FOLDER]
#
# It writes up to 6 GiB in the folder, which is by default the current one, and removes them.
#
#SBATCH --job-name=weft-acceptance
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --time=00:30:00
#SBATCH --output=%x-%j.out
set -euo pipefail

command -v weft-srun >/dev/null || { echo "Load the weft module before sbatch." >&2 && exit 2; }
quick=
if [[ ${1:-} == --quick ]]; then
  quick=yes
  shift
fi
folder=${1:-$PWD}
# A group for each node, and groups across the nodes.
mesh=across=$SLURM_JOB_NUM_NODES,within
failed=()

check() {
  printf '\n=== weft %s\n' "$*"
  weft-srun --distribution=block weft "$@" || failed+=("$*")
}

check info --mesh "$mesh" --by-node
check bench collectives --mesh "$mesh" --by-node ${quick:+--max-bytes 4K --rounds 2}
check bench dense ${quick:+--bytes 64K --values 1000 --rounds 1}
check bench exchange ${quick:+--rows 10000 --ids 1000 --rounds 2}
check bench checkpoint --dir "$folder" ${quick:+--bytes 4M --tensors 4 --rounds 1}
check bench data --dir "$folder" ${quick:+--tokens 4194304 --rounds 1}

if ((${#failed[@]} > 0)); then
  printf 'FAILED: weft %s\n' "${failed[@]}"
  exit 1
fi
printf '\nAll passed.\n'
