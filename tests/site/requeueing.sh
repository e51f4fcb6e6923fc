#!/usr/bin/env bash
# What weft-srun decides, with stand-ins for Slurm's commands: a real Slurm takes minutes to give up
# on a node.
# shellcheck source=tests/site/common.sh
source "$(dirname "$0")/common.sh"

mkdir bin
# shellcheck disable=SC2016
{
  echo '[[ "$1 ${*: -1}" != "--overlap true" ]] || exit "${PROBE_STATUS:-0}"; [[ $1 != --mpi=list ]] || exit 0'
  echo 'while [[ $1 == -* ]]; do shift; done; exec "$@"'
} >bin/srun
# shellcheck disable=SC2016
echo 'echo "${NODE_STATE:-allocated}"' >bin/sinfo
echo 'echo 7 RUNNING' >bin/squeue
# shellcheck disable=SC2016
echo '[[ $1 != requeue ]] || touch requeued' >bin/scontrol
sed -i '1i #!/usr/bin/env bash' bin/*
chmod +x bin/*
export PATH=$scratch/bin:$PATH SLURM_JOB_ID=7 SLURM_JOB_NUM_NODES=2 SLURM_RESTART_COUNT=0

# is_requeued PROGRAM...
is_requeued() {
  "$source_tree/slurm/weft-srun" --requeue "$@" >log 2>&1 || true
  rm requeued 2>/dev/null
}

test_lost_node() {
  ! is_requeued false || fail "a failure on sound nodes was requeued"
  PROBE_STATUS=1 is_requeued false || fail "a node that does not answer: $(cat log)"
  mentions log "a node was lost"
  NODE_STATE='allocated*' is_requeued false || fail "a node that Slurm cannot reach: $(cat log)"
  ! PROBE_STATUS=1 is_requeued sh -c 'exit 2' || fail "bad input was requeued"
}

# The nodes a, b and c have 4, 4 and 3 tasks. A stand-in for `weft` ends with each status in turn.
write_tiered_job() {
  cat >bin/srun <<'END'
#!/usr/bin/env bash
[[ $1 != --mpi=list ]] || exit 0
[[ ! $* =~ --nodelist=[a-c,]*${LOST:-none} ]] || exit 1
[[ ${*: -1} == true ]] || echo "$*" >>steps
while [[ $1 == -* ]]; do shift; done
exec "$@"
END
  cat >bin/scontrol <<'END'
#!/usr/bin/env bash
[[ $2 != hostnames ]] || tr , '\n' <<<"$3"
[[ $1 != update ]] || touch slurm_job_7_resize.sh
[[ $1 != requeue ]] || touch requeued
END
  cat >bin/weft <<'END'
#!/usr/bin/env bash
read -ra statuses <<<"$STATUSES"
printf 'tier\t%s\t%s\n' "a run" "${LOCAL-/my own}" >>"$WEFT_PROGRESS_FILE"
[[ $1 == ckpt ]] || exit "${statuses[$(wc -l <steps) - 1]}"
END
  chmod +x bin/weft
  export SLURM_JOB_NODELIST=a,b,c SLURM_JOB_NUM_NODES=3 SLURM_TASKS_PER_NODE='4(x2),3'
  mkdir -p "a run"
  touch "a run/local-history"
}

# last_step_was COUNT PHRASE
last_step_was() {
  [[ $(wc -l <steps) == "$1" && $(tail -n 1 steps) == *"$2" ]] || fail "the steps: $(cat steps log)"
  rm steps
}

test_local_tier() {
  local job=(weft train --out "a run" --local-dir "/my own")
  write_tiered_job
  ! STATUSES=1 is_requeued "${job[@]}" || fail "a crash on sound nodes was requeued"
  last_step_was 2 "--nodelist=a,b,c --nodes=3 --ntasks=3 weft ckpt flush a run --local-dir=/my own"
  ! LOST=b STATUSES='1 0' is_requeued "${job[@]}" || fail "it did not go on"
  last_step_was 2 "--nodelist=a,c --nodes=2 --ntasks=7 ${job[*]}"
  LOST=b STATUSES='1 2' is_requeued "${job[@]}" || fail "a mesh that no longer fits: $(cat log)"
  last_step_was 3 "--nodelist=a,c --nodes=2 --ntasks=2 weft ckpt flush a run --local-dir=/my own"

  LOCAL='' STATUSES=1 "$source_tree/slurm/weft-srun" "${job[@]}" >log 2>&1 || true
  last_step_was 2 "weft ckpt flush a run"

  rm "a run/local-history"
  LOST=b STATUSES=1 is_requeued "${job[@]}" || fail "with no local tier it was not requeued"
  last_step_was 1 "${job[*]}"
}

# The real program tells the script where its checkpoints are.
test_flush() {
  write_corpus corpus.txt 300
  ln -s "$weft" bin/weft
  local job=(weft train --data corpus.txt --out "a run" --local-dir "my own" --dim 8 --epochs 9000
    --checkpoint-every 20 --flush-every 0)
  # shellcheck disable=SC2016
  local crash='"$@" & until [ -n "$(grep -s \"step\":60, "a run/metrics.jsonl")" ] || ! kill -0 $!; do sleep 0.02; done
    kill -KILL $!; wait $!'
  ! is_requeued sh -c "$crash" - "${job[@]}" || fail "a crash was requeued"
  mentions log "flushed step"
  weft ckpt verify "a run"
}

test_progress() {
  local stop=(sh -c 'exit 75')
  write_corpus corpus.txt 300
  is_requeued "${stop[@]}" || fail "launch 1: $(cat log)"
  SLURM_RESTART_COUNT=1
  is_requeued "${stop[@]}" || fail "launch 2: $(cat log)"
  # shellcheck disable=SC2016
  is_requeued sh -c '"$0" train --data corpus.txt --out run --stop-after 1; exit 75' "$weft" ||
    fail "a launch that saved a step: $(cat log)"
  for _ in 1 2; do is_requeued "${stop[@]}" || fail "the count went on: $(cat log)"; done
  ! is_requeued "${stop[@]}" || fail "a third idle launch was requeued"
  mentions log "3 launches in a row"
}

# script_requeues NAME ARGUMENT...
script_requeues() {
  PATH=$source_tree/slurm:$PATH bash "$source_tree/slurm/$1.sbatch" "${@:2}" >log 2>&1 || true
  rm requeued 2>/dev/null
}

test_tools() {
  local name conversion=("$source_tree/tests/checkpoint/data/foreign/dcp" out/hf --to hf)
  printf '#!/bin/sh\nexit 75\n' >bin/weft
  chmod +x bin/weft
  for name in pack convert; do
    grep -qx '#SBATCH --requeue' "$source_tree/slurm/$name.sbatch" || fail "Slurm may not requeue $name"
    script_requeues "$name" || fail "$name was not requeued: $(cat log)"
  done

  write_stopping_weft bin/weft "$scratch/out"
  script_requeues convert "${conversion[@]}" || fail "a stopped conversion: $(cat log)"
  [[ $(cat .weft-srun-7) == 0 ]] || fail "what it kept did not count as progress"
  ! SLURM_RESTART_COUNT=1 script_requeues convert "${conversion[@]}" || fail "it did not end: $(cat log)"
  mentions log "already converted"
  [[ -f out/hf/model.safetensors ]] || fail "there is no target: $(cat log)"
}

run_case
