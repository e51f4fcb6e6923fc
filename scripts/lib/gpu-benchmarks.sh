# shellcheck shell=bash
# The part `bench` of gpu-check: each benchmark beside a plain copy of its bytes, and beside PyTorch.
# shellcheck disable=SC2154

# measure TITLE RANKS COMMAND...: sets `report` to the JSON that it prints, or to null.
measure() {
  check "$1" launch "${@:2}"
  report=null
  [[ $result != passed ]] || report=$(grep -m 1 '^{.*}$' "$log") || report=null
}

# number_in JSON KEY: the last one with that key, or null.
number_in() {
  [[ $1 =~ .*\"$2\":\ ?([-+.e0-9]+) ]] && echo "${BASH_REMATCH[1]}" || echo null
}

# beside BENCHMARK RANKS BYTES DIRECTION PEER_OPTION...: times a copy and PyTorch, into `copy` and `peer`.
beside() {
  measure "a plain copy beside $1" 1 "$bin/device_copy" "$3"
  copy=$(number_in "$report" "$4")
  peer=null
  if ! command -v "$python" >/dev/null; then
    note "PyTorch beside $1" skipped "There is no $python; WEFT_PYTHON may name one."
    return
  fi
  measure "PyTorch beside $1" "$2" "$python" "$root/benchmarks/gpu_peer.py" "$1" \
    --device "$device" --folder "$scratch" "${@:5}"
  peer=$report
}

# add_timing BENCHMARK TASK BYTES SECONDS PEER_TASK
add_timing() {
  local theirs
  theirs=$(number_in "$peer" "$5")
  timings+=("$(printf '\n{"benchmark":"%s","task":"%s","bytes":%d,"weft":%s,"copy":%s,"pytorch":%s}' \
    "$1" "$2" "$3" "$4" "$copy" "$theirs")")
  timing_table+=$(awk -v name="$1 $2" 'BEGIN { printf "\n%-40s", name
    for (at = 1; at < ARGC; ++at) printf "%12s", ARGV[at] == "null" ? "-" : sprintf("%.3f", 1000 * ARGV[at]) }' \
    "$4" "$copy" "$theirs")
}

# calculate NUMBER EXPRESSION: of x, which is the number; or null.
calculate() {
  if [[ $1 == null ]]; then echo null; else awk -v x="$1" "BEGIN { printf \"%.9g\", $2 }"; fi
}

part_bench() {
  local rows=4000000 ids=262144 bytes=$((256 << 20)) tokens=$((1 << 27)) own task timing_table=''
  if [[ $device == cpu ]]; then rows=50000 ids=4096 bytes=$((4 << 20)) tokens=$((1 << 22)); fi
  local python=${WEFT_PYTHON:-python3} ranks=$((gpus > 1 ? gpus : 2)) batch=$((32 * 2049))

  measure "bench exchange" 1 "$bin/weft" bench exchange --rows "$rows" --ids "$ids" --dim 128 --bag-size 16 --json
  own=$report
  beside exchange 1 $((ids * 512)) within --rows "$rows" --ids "$ids"
  for task in gather pull step pooled_step; do
    add_timing exchange "$task" $((ids * 512)) "$(number_in "$own" "$task")" "${task/pull/gather}"
  done

  measure "bench checkpoint" 1 "$bin/weft" bench checkpoint --dir "$scratch" --bytes "$bytes" --tensors 16 --json
  own=$report
  beside checkpoint 1 "$bytes" to_host --bytes "$bytes"
  for task in save load; do add_timing checkpoint "$task" "$bytes" "$(number_in "$own" "$task")" "$task"; done

  measure "bench data" 1 "$bin/weft" bench data --dir "$scratch" --tokens "$tokens" --block-size 2049 \
    --rank-batch 32 --rounds 3 --json
  own=$(number_in "$report" later_epoch)
  beside data 1 $((8 * batch)) from_host --tokens "$tokens"
  add_timing data batch $((8 * batch)) "$(calculate "$own" "$batch / x")" batch

  bytes=$((bytes / 16))
  measure "bench collectives, on $ranks" "$ranks" "$bin/weft" bench collectives --only all_reduce \
    --min-bytes "$bytes" --max-bytes "$bytes" --rounds 5 --json
  own=$(number_in "$report" microseconds)
  beside collectives "$ranks" "$bytes" within --bytes "$bytes"
  task=all_reduce
  [[ $device == cpu ]] || ((ranks <= gpus)) || task="all_reduce, sharing one GPU" # which times no link
  add_timing collectives "$task" "$bytes" "$(calculate "$own" "x / 1e6")" all_reduce
  printf '\n%-40s%12s%12s%12s%s\n\n' Milliseconds Weft 'plain copy' PyTorch "$timing_table"

  $quick && return
  check "bench collectives in full, on $ranks" launch "$ranks" "$bin/weft" bench collectives
  check "bench dense in full, on $gpus" launch "$gpus" "$bin/weft" bench dense
  check "bench exchange in full, on $gpus" launch "$gpus" "$bin/weft" bench exchange
  check "bench checkpoint in full, on $gpus" launch "$gpus" "$bin/weft" bench checkpoint --dir "$scratch"
}
