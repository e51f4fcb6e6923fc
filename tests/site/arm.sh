#!/usr/bin/env bash
# The build of scripts/cross-aarch64, which WEFT_ARM_BUILD names, under qemu-user.
# shellcheck source=tests/site/common.sh
source "$(dirname "$0")/common.sh"

[[ -n ${WEFT_ARM_BUILD:-} ]] || skip "WEFT_ARM_BUILD is not set; see scripts/cross-aarch64"
root=$(build=$WEFT_ARM_BUILD setting CMAKE_SYSROOT)
mpi=$root/usr/lib/aarch64-linux-gnu

# on_arm PROGRAM ARGUMENT...: on a Neoverse, the family of Grace and Graviton.
on_arm() {
  env -u LD_PRELOAD OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_btl=self OMPI_MCA_plm=isolated \
    "OPAL_PKGLIBDIR=$mpi/openmpi/lib/openmpi3" qemu-aarch64 -cpu neoverse-n1 -L "$root" \
    "$WEFT_ARM_BUILD/bin/$1" "${@:2}"
}

test_stored_run() {
  write_corpus corpus.txt 300
  cp -r "$source_tree/tests/released/data/run-v1" resumed
  local run
  local -A checksums=([fresh]="283367492 5766" [resumed]="849752140 5766")
  for run in fresh resumed; do
    on_arm weft train --data corpus.txt --out "$run" --dim 8 2>log || fail "$(cat log)"
    mentions log NEON
    [[ $(cksum <"$run/vectors.bin") == "${checksums[$run]}" ]] || fail "the $run run has other bytes"
  done
  mentions log "resuming from step 20"
}

# Rows of whole vectors and a rest, through each form of the kernels in turn.
test_resuming() {
  local training=(train --data corpus.txt --dim 75 --batch 3 --epochs 1) level step=4
  write_corpus corpus.txt 1000
  "$weft" "${training[@]}" --out reference
  on_ranks 3 "$weft" "${training[@]}" --out run --stop-after 4
  for level in neon:NEON 'plain:plain loops' 'off:no SIMD'; do
    WEFT_SIMD=${level%:*} on_arm weft "${training[@]}" --out run --stop-after 3 2>log || fail "$(cat log)"
    mentions log "${level#*:})" "resuming from step $step"
    step=$((step + 3))
  done
  on_ranks 2 "$weft" "${training[@]}" --out run 2>log
  mentions log "resuming from step $step"
  cmp run/vectors.bin reference/vectors.bin
}

test_suites() {
  # These take long under emulation, and smaller tests of the same code remain.
  local suite slow='Formats.AHundredThousandFiles*:Exchange.PassesDglsCases*:Resharding.AnySharding*'
  for suite in core numeric dense embedding apps checkpoint converting data_local; do
    on_arm "test_$suite" --gtest_brief=1 "--gtest_filter=-$slow"
  done
}

test_simd() {
  "$source_tree/tests/check-simd" aarch64-linux-gnu-objdump "$WEFT_ARM_BUILD/bin/weft"
}

run_case
