#!/usr/bin/env bash
# Input past the limits of docs/limits.md is refused by name, within 1.5 GiB of memory and 30 s.
# shellcheck source=tests/site/common.sh
source "$(dirname "$0")/common.sh"

# capped ARGUMENT...: sets `status`.
capped() {
  status=0
  (ulimit -d $((1536 << 10)) && exec timeout 30 "$weft" "$@") >log 2>&1 || status=$?
}

# refuses PHRASE ARGUMENT...
refuses() {
  capped "${@:2}"
  printf '%.100s: %.250s\n' "${*:2}" "$(tail -n 1 log)"
  ((status == 1 || status == 2)) || fail "status $status"
  mentions log "$1"
}

# repeat TEXT COUNT
repeat() {
  { yes "$1" || true; } | head -n "$2" | tr -d '\n'
}

# number VALUE BYTES: little-endian.
number() {
  local byte
  for ((byte = 0; byte < $2; ++byte)); do printf '%b' "\\x$(printf %x $(($1 >> 8 * byte & 255)))"; done
}

# safetensors FILE HEADER: with one byte of data.
safetensors() {
  { number "${#2}" 8 && printf '%sx' "$2"; } >"$1"
}

test_options() {
  write_corpus corpus.txt 300
  local train=(train --data corpus.txt --out run)
  refuses 4096 "${train[@]}" --dim 4097
  refuses 64 "${train[@]}" --window 65
  refuses 64 "${train[@]}" --negatives 65
  refuses 1048576 "${train[@]}" --batch 1048577
  refuses "out of memory; lower --dim, --batch" "${train[@]}" --batch 100000 --dim 4096 --epochs 1000000
  refuses 4294967296 data pack corpus.txt --out packed --chunk-size 4294967297
  refuses 16 info --mesh "$(printf 'a%d=1,' {1..16})last"
  refuses mesh info --mesh a=16777217,b=16777217,c=16777217
  refuses "--rows" bench exchange --rows 1099511627777
  refuses memory bench exchange --rows 100000000

  repeat '# padding ' 200000 >large
  refuses limit info --config large
  refuses limit info --comm-config large
  repeat '{"a":' 100000 >deep.json
  refuses deep info --comm-config deep.json
  echo "{$(printf '"g%d": {},' {1..1025}) \"tp\": {}}" >many.json
  refuses 1024 info --comm-config many.json
}

test_data() {
  write_corpus corpus.txt 300
  { printf '{"a":' && repeat '[' 10000000; } >deep.jsonl
  refuses 512 data pack deep.jsonl --out packed
  repeat '[' 10000000 >tokenizer.json
  refuses 32 data pack corpus.txt --out packed --tokenizer tokenizer.json
  # steps COUNT: a tokenizer whose normalizers each make a space ten.
  steps() {
    local step='{"type": "Replace", "pattern": {"String": " "}, "content": "          "}'
    echo '{"model": {"vocab": {"?": 0}, "unk_token": "?"}, "normalizer": {"type": "Sequence",'
    echo "\"normalizers\": [$(repeat "$step," $(($1 - 1)))$step]}}"
  }
  steps 65 >tokenizer.json
  refuses 'over 64' data pack corpus.txt --out packed --tokenizer tokenizer.json
  steps 64 >tokenizer.json
  refuses '64 MiB' data pack corpus.txt --out packed --tokenizer tokenizer.json --separator 0
  refuses 1000000 data walks corpus.txt --out walks --length 1000001
  { printf '1 2\n2 ' && repeat a 1025; } >edges.txt
  refuses '1024 bytes' data walks edges.txt --out walks
  refuses 16777216 data pack corpus.txt --out packed --row-length 16777217
  { printf '{"text": "a", "q": "' && repeat "$(repeat a 1000)" 70000; } | gzip -1 >pairs.jsonl
  refuses '64 MiB' data pack pairs.jsonl --out packed --tokenizer bytes --prompt-field q
  repeat "$(repeat ' ' 1000)" 270000 | gzip -1 >tokenizer.json
  refuses limit data pack corpus.txt --out packed --tokenizer tokenizer.json

  { repeat "$(repeat a 1000)" 200000 && echo && cat corpus.txt; } | gzip -1 >word.txt.gz
  capped data pack word.txt.gz --out packed
  ((status == 0)) || fail "a word of 200 MB gives status $status"
  mentions log "1024 bytes"
  repeat '[' 10000000 >packed/manifest.json
  refuses manifest.json data info packed
  truncate --size=2G packed/manifest.json
  refuses limit data info packed

  { printf 'LITPKDS' && number 1 8 && number 8 1 && number $((1 << 60)) 8; } >huge.bin
  refuses huge.bin data info huge.bin
  { printf '\x93NUMPY\x02\x00' && number 4000000000 4; } >huge.npy
  truncate --size=5G huge.npy
  refuses huge.npy data info huge.npy
  mkdir -p "nested/$(repeat a/ 40)"
  cp corpus.txt "nested/$(repeat a/ 40)/ids.bin"
  refuses 32 data info nested --type u8
  echo "1 65537" >vectors.bin
  refuses 65536 neighbors vectors.bin word
}

test_checkpoints() {
  { number 100000001 8 && printf '{'; } >header.safetensors
  truncate --size=200M header.safetensors
  refuses header ckpt info header.safetensors
  safetensors deep.safetensors "{\"a\":$(repeat '[' 100000)"
  refuses deep.safetensors ckpt info deep.safetensors
  local entry='"dtype":"U8","data_offsets":[0,1]'
  safetensors vast.safetensors "{\"t\":{$entry,\"shape\":[4294967296,4294967296]}}"
  refuses vast.safetensors ckpt info vast.safetensors
  safetensors key.safetensors "{\"$(repeat k 4097)\":{$entry,\"shape\":[1]}}"
  safetensors axes.safetensors "{\"t\":{$entry,\"shape\":[1,1,1,1,1,1,1,1,1]}}"
  capped ckpt info key.safetensors
  mentions log 4096
  capped ckpt info axes.safetensors
  mentions log axes "left out"

  mkdir dcp index
  printf '\x80\x02' >dcp/.metadata
  truncate --size=2G dcp/.metadata
  refuses limit ckpt info dcp
  { printf '\x80\x02' && repeat ']' 1000000 && repeat a 999999 && printf .; } >dcp/.metadata
  refuses .metadata ckpt info dcp
  { printf '\x80\x02' && head -c 67108865 /dev/zero | tr '\0' N && printf .; } >dcp/.metadata
  refuses '2^26 values' ckpt info dcp
  echo '{' >index/model.safetensors.index.json
  truncate --size=300M index/model.safetensors.index.json
  refuses limit ckpt info index
}

run_case
