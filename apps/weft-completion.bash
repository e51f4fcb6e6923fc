# shellcheck shell=bash
# Bash completion for weft. It never runs the program, which would start MPI.

_weft_options() {
  local text='--tokenizer --documents --format --field --skip-bad-lines --min-count'
  local comm='--backend --comm-config --check'
  case $1 in
    train) echo "--data --out $text --dim --epochs --window --negatives --sample --rate --batch --seed
      --from --held-out --held-out-every --type --padding --separator
      --mesh --by-node $comm --checkpoint-every --keep-last --keep-every --sync-checkpoints
      --local-dir --flush-every --parity --incremental --stop-after --json" ;;
    neighbors) echo --top --json ;;
    export) echo --to --overwrite --json ;;
    info) echo "--mesh --by-node $comm --json" ;;
    'data pack') echo "--out $text --separator --no-template --type --padding --chunk-size
      --expression --prompt-field --row-length --columns --fill --keep-order --delimiter
      --list-delimiter --decimal --header --skip-lines --no-quotes --overwrite --json" ;;
    'data walks') echo --out --walks --length --p --q --seed --directed --weighted --header \
      --comments --columns --delimiter --skip-lines --overwrite --json ;;
    'data info' | 'data verify') echo --type --padding --json ;;
    'data cat') echo --block-size --order --seed --no-shuffle --overlap --n-chunks --wrap --shard \
      --weights --skip --take --text --tokenizer --type --padding ;;
    'ckpt info' | 'ckpt verify' | 'ckpt diff') echo --json ;;
    'ckpt flush') echo --local-dir --json ;;
    'ckpt convert') echo --to --include --exclude --rename --cast --no-cast --max-shard-size \
      --overwrite --json ;;
    'bench collectives') echo "--mesh --by-node --only --type --min-bytes --max-bytes --factor
      --rounds $comm --json" ;;
    'bench dense') echo "--bytes --tensors --microbatches --bucket-bytes --values --rounds $comm --json" ;;
    'bench exchange') echo "--rows --dim --ids --bag-size --zipf --rounds $comm --json" ;;
    'bench checkpoint') echo --dir --bytes --tensors --rounds --json ;;
    'bench tiers') echo --dir --local-dir --bytes --tensors --rows --dim --rounds --json ;;
    'bench data') echo "--dir --tokens --records --block-size --rank-batch --pack --tokenizer --rounds $comm --json" ;;
  esac
  echo --config --help
}

_weft_values() {
  case $1/$2 in
    */--backend) echo mpi nccl ;;
    */--documents) echo line paragraph file ;;
    */--format) echo text jsonl ;;
    */--decimal) echo point comma ;;
    */--order) echo elastic litgpt ;;
    export/--to) echo binary text npy safetensors ;;
    */--to) echo weft hf dcp ;;
    */--cast) echo f16 bf16 f32 f64 ;;
    */--only) echo all_reduce all_gather reduce_scatter all_to_all broadcast reduce send_receive ;;
    bench*/--type) echo f32 f16 bf16 ;;
    */--type) echo u8 u16 i32 u32 i64 ;;
    */--expression) echo gpt2 p50k cl100k o200k llama3 qwen ;;
    train/--tokenizer) echo words whitespace ;;
    'data pack/--tokenizer') echo words whitespace bytes ;;
  esac
}

# With no match, the shell completes file names.
_weft() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]}
  local command=${COMP_WORDS[1]} choices
  # The shell splits --name=value into three words.
  [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}
  [[ $word != = ]] || word=
  case $COMP_CWORD/$command in
    1/*) choices='train neighbors export data ckpt info bench --help --version' ;;
    2/data) choices='pack walks info verify cat' ;;
    2/ckpt) choices='info verify diff convert flush' ;;
    2/bench) choices='collectives dense exchange checkpoint tiers data' ;;
    *)
      [[ ! $command =~ ^(data|ckpt|bench)$ ]] || command+=" ${COMP_WORDS[2]}"
      if [[ $word == -* ]]; then
        choices=$(_weft_options "$command")
      else
        choices=$(_weft_values "$command" "$before")
      fi
      ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _weft weft
