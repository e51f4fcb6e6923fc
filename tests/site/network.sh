#!/usr/bin/env bash
# Training over a real network, between two namespaces.
# shellcheck source=tests/site/common.sh
source "$(dirname "$0")/common.sh"

test_levels() {
  PATH=$PATH:/usr/sbin:/sbin
  need ip tc
  unshare --net --mount true 2>/dev/null || skip "only root can make network namespaces"
  [[ $(mpiexec --version) == *Open* ]] || skip "benchmarks/two-nodes is for Open MPI"
  write_corpus corpus.txt 3000
  "$weft" data pack corpus.txt --out packed
  local training=(train --data "$PWD/packed" --batch 8 --epochs 2) levels
  local -A bytes
  "$weft" "${training[@]}" --out alone
  for levels in 1 2 auto; do
    WEFT_EXCHANGE_LEVELS=$levels "$source_tree/benchmarks/two-nodes" 2 1gbit \
      "$weft" "${training[@]}" --out "$PWD/$levels" >log
    cmp alone/vectors.bin "$levels/vectors.bin"
    bytes[$levels]=$(sed -n 's/^link bytes: //p' log)
  done
  ((bytes[2] < bytes[1] * 3 / 4)) || fail "two levels sent ${bytes[2]} bytes, and one ${bytes[1]}"
}

run_case
