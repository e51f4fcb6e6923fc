#!/usr/bin/env bash
# What scripts may rely on. Add to this; never change or remove what it uses.
# shellcheck source=tests/site/common.sh
source "$(dirname "$0")/common.sh"

# reports 'MEMBER...' ARGUMENT...: the command succeeds, and its JSON has these members.
reports() {
  local member
  on_ranks 2 "$weft" "${@:2}" --json --config empty.conf >report.json
  for member in $1; do mentions report.json "\"$member\":"; done
}

test_flags() {
  write_corpus corpus.txt 300
  sed 's/.*/{"body": "&"}/' corpus.txt >corpus.data
  echo '{}' >nccl.json
  touch empty.conf
  local comm=(--backend mpi --comm-config nccl.json --check)
  local text=(--format jsonl --field body --skip-bad-lines --documents line --min-count 1)
  local files=(--type u16 --padding none)
  export WEFT_TIMEOUT=100 WEFT_SIMD=avx2 WEFT_SHARED_MEMORY=0 WEFT_CHECK=0 WEFT_ALONE=0 \
    WEFT_EXCHANGE_LEVELS=auto WEFT_BACKEND=mpi WEFT_COMM_CONFIG=nccl.json
  "$weft" --version
  "$weft" --help
  "$weft" train --help

  reports 'finished step total_steps seconds words_per_second loss vectors' \
    train --data corpus.data --out run --tokenizer whitespace "${text[@]}" --dim 8 --epochs 2 \
    --window 3 --negatives 2 --sample 0 --rate 0.3 --batch 2 --seed 4 --mesh dp=1,ep=rest --by-node \
    "${comm[@]}" --checkpoint-every 5 --keep-last 2 --keep-every 5 --sync-checkpoints --stop-after 999
  reports held_out_loss train --data corpus.txt --out refreshed --from run --epochs 1 \
    --held-out 0.1 --held-out-every 5
  reports 'source target to vocabulary words dim' export refreshed matrix --to npy --overwrite
  local format
  for format in binary text safetensors; do reports words export refreshed "as-$format" --to "$format"; done
  reports 'word neighbors similarity' neighbors run aa --top 2
  reports 'versions backends backend mesh ranks rank host node cores kernels gpu coordinates groups
    settings' \
    info --mesh dp=2 --by-node "${comm[@]}"

  reports 'folder tokens documents id_count separator invalid_bytes skipped_lines reused warnings' \
    data pack corpus.data --out packed --tokenizer bytes --separator eos --no-template \
    "${text[@]:0:7}" --chunk-size 1000 --overwrite
  echo '{"q": "a", "text": "b"}' >pairs.jsonl
  reports tokens data pack pairs.jsonl --out rows --tokenizer bytes --prompt-field q --row-length 8
  reports row_length data info rows
  "$weft" data pack pairs.jsonl --out other --tokenizer pairs.jsonl --expression o200k 2>log || true
  mentions log "is a tiktoken file"
  printf 'Title\nuser;rating;tags\nann;;a b\nbob;2,5;c\n' >table.csv
  reports 'folder records skipped_lines reused warnings' \
    data pack table.csv --out table --columns user:key,stars=rating:float,tags=@3:key-list \
    --fill stars=0 --keep-order --delimiter ';' --list-delimiter space --decimal comma --header \
    --skip-lines 1 --no-quotes --skip-bad-lines --chunk-size 1 --overwrite
  reports 'path records columns shuffled fingerprint' data info table
  reports 'path whole faults records' data verify table
  "$weft" data cat table --skip 1 --take 1 >rows.jsonl
  mentions rows.jsonl '"stars":2.5'
  head -c 4000 corpus.txt >bare.bin
  reports finished train --data bare.bin --out ids "${files[@]}" --separator 10 --dim 8
  reports tokens data pack bare.bin --out repacked "${files[@]}"
  reports 'path tokens padding documents files tokenizer id_count separator fingerprint' \
    data info bare.bin packed "${files[@]}"
  reports 'path whole faults tokens largest_id' data verify bare.bin "${files[@]}"
  "$weft" data cat bare.bin packed "${files[@]}" --block-size 4 --order elastic --seed 1 --overlap 1 \
    --weights 1,1 --shard 0/2 --skip 1 --take 2 --wrap >blocks
  [[ $(wc -lw <blocks | xargs) == "2 8" ]] || fail "$(cat blocks)"
  "$weft" data cat packed --block-size 5 --order litgpt --n-chunks 1 --no-shuffle --take 1 --text >blocks
  mentions blocks "$(head -c 5 corpus.txt)"
  "$weft" data cat packed --block-size 5 --text --tokenizer absent.json 2>log || true
  mentions log absent.json

  printf 'A title\nw;a;b\n# A comment\n2;x;y\n' >edges.csv
  reports 'folder nodes edges dead_ends walks tokens reused warnings' \
    data walks edges.csv --out walks --walks 2 --length 3 --p 0.5 --q 2 --seed 3 --directed \
    --weighted --header --comments --columns a,b,w --delimiter semicolon --skip-lines 1 --overwrite

  reports 'path format version ranks files bytes tensors key type shape pieces common python_values
    settings left_out' \
    ckpt info run
  reports finished train --data corpus.txt --out tiered --dim 8 --stop-after 3 --local-dir local \
    --flush-every 2 --parity --incremental
  WEFT_LOCAL_DIR=local WEFT_FAILURE_GROUP=rack reports 'flushed step path' ckpt flush tiered
  reports flushed ckpt flush tiered/checkpoints --local-dir local
  reports earlier_links ckpt info tiered
  reports 'path whole faults' ckpt verify run
  reports 'verdict unchecked' ckpt verify run
  "$weft" ckpt verify run --no-json
  "$weft" ckpt verify run --json=false
  reports 'first second equal differences not_compared' ckpt diff run run
  reports 'source target from to tensors objects values bytes copied_files left_out' \
    ckpt convert run model --to hf --include 'model.*' --exclude '*.output.*' \
    --rename 'model.*=*' --cast bf16 --no-cast '*.squares' --max-shard-size 5GB --overwrite

  reports 'backend type mesh axes axis ranks alpha beta collectives bytes count microseconds
    algorithm_gb_per_s bus_gb_per_s bare_mpi_microseconds wrong' \
    bench collectives --mesh all --by-node --only all_reduce --type f32 --min-bytes 16 \
    --max-bytes 1K --factor 8 --rounds 1 "${comm[@]}"
  reports 'bytes tensors microbatches values ranks mean_sent_bytes most_sent_bytes plain_sent_bytes
    most_memory_bytes seconds adamw all_to_all clipped_adamw exact_dot exact_sum plain_sum reshard
    rounded_dot rounded_sum tree_sum' \
    bench dense --bytes 64K --tensors 3 --microbatches 5 --bucket-bytes 4K --values 1000 --rounds 1 "${comm[@]}"
  reports 'rows dim ids ranks allocations extra_bytes seconds gather pooled_step pull push step' \
    bench exchange --rows 1000 --dim 4 --ids 64 --bag-size 4 --zipf 1.1 --rounds 1 "${comm[@]}"
  reports 'bytes tensors ranks extra_bytes seconds async_stall copy load load_columns raw_read
    raw_write save' \
    bench checkpoint --dir . --bytes 1M --tensors 2 --rounds 1
  reports 'bytes tensors rows dim ranks groups pretends_groups survivors increment_bytes
    full_save_bytes seconds stall copy local_save bare_save increment full_save tracked_step step
    load load_columns raw_read stall_and_polls restore local_read' \
    bench tiers --dir . --local-dir . --bytes 64K --tensors 2 --rows 1000 --dim 4 --rounds 1
  reports 'ranks tokens_per_second copy first_epoch later_epoch litgpt_order' \
    bench data --dir . --tokens 4194304 --block-size 64 --rank-batch 2 --rounds 1 "${comm[@]}"
  reports records_per_second bench data --dir . --records 100 --rank-batch 8 --rounds 1
  reports 'tokens pack_seconds' bench data --dir . --pack corpus.txt --rounds 1

  # No flag may be missing above.
  local flag
  while read -r flag; do
    [[ $flag == --name ]] || grep -qE -- "$flag( |\$|\))" "$source_tree/tests/site/released.sh" ||
      fail "$flag is not pinned"
  done < <(grep -oE -- '--[a-z-]+' "$source_tree/apps/weft-completion.bash")
}

# It was stopped on 3 ranks, at step 20.
test_stored_run() {
  local ranks
  write_corpus corpus.txt 300
  for ranks in 1 2 3 4; do
    cp -r "$source_tree/tests/released/data/run-v1" run
    on_ranks "$ranks" "$weft" train --data corpus.txt --out run --dim 8 2>log
    mentions log "resuming from step 20"
    mentions run/report.html "2 launches"
    [[ $(cksum <run/vectors.bin) == "849752140 5766" ]] || fail "other bytes on $ranks ranks"
    rm -r run
  done
}

# resumes STORED LINES DIM STEP CHECKSUM [OPTION...]: by the kernels of a host, and by those of a GPU.
resumes() {
  local launch
  write_corpus corpus.txt "$2"
  for launch in 1:off 2: 3:off 4:; do
    cp -r "$source_tree/tests/released/data/$1" run
    WEFT_SIMD=${launch#*:} on_ranks "${launch%:*}" "$weft" train --data corpus.txt --out run --dim "$3" \
      "${@:6}" 2>log
    mentions log "resuming from step $4"
    [[ $(cksum <run/vectors.bin) == "$5" ]] || fail "$1 has other bytes on $launch"
    rm -r run
  done
}

# The first has a default batch that a new run on its data would not get.
test_stored_methods() {
  resumes run-v1-longer 6000 4 "700 of 763" "1429890396 3206"
  resumes run-v2 300 8 "20 of 80" "283367492 5766"
  resumes run-v2-refreshed 300 4 "20 of 70" "134619634 3746" --from earlier --held-out 0.1
}

run_case
