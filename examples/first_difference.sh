#!/usr/bin/env bash
# Names the first step at which two runs differ, among those that both have saved.
#
#   first_difference.sh CHECKPOINTS OTHER_CHECKPOINTS      the folders that hold step-N
set -euo pipefail

for step in $(find "$1" -maxdepth 1 -regex '.*/step-[0-9]+' -printf '%f\n' | sort -V); do
  [[ -d $2/$step ]] || continue
  weft ckpt diff "$1/$step" "$2/$step" || exit
  compared=$step
done
[[ -n ${compared:-} ]] || { echo "The two folders have no step-N in common." >&2 && exit 2; }
