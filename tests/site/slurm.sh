#!/usr/bin/env bash
# The shipped batch scripts, and the libraries' suites, on a real Slurm of two nodes.
if [[ -z ${WEFT_HAS_OWN_NETWORK:-} ]] && ((EUID == 0)) && unshare --net --mount true 2>/dev/null; then
  WEFT_HAS_OWN_NETWORK=1 exec unshare --net --mount "$0" "$@"
fi
# shellcheck source=tests/site/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tests/site/cluster.sh
source "$source_tree/tests/site/cluster.sh"

PATH=$PATH:/usr/sbin:/sbin
[[ -n ${WEFT_HAS_OWN_NETWORK:-} ]] || skip "only root can give Slurm a network of its own"
need slurmctld slurmd sbatch munged mungekey ip
install_at "the prefix"
PATH="$scratch/the prefix/bin:$PATH"
scripts="$scratch/the prefix/share/weft/slurm"
start_cluster
mkdir "my work"
cd "my work"
write_corpus "my corpus.txt" 3000
training=(--data "my corpus.txt" --dim 16 --batch 5 --checkpoint-every 50)
two_by_two=(--nodes=2 --ntasks=4 --ntasks-per-node=2)

# Without Slurm, and with a folder for Open MPI that no other test removes meanwhile.
weft() {
  TMPDIR=$scratch command weft "$@"
}

# submit SCRIPT [SBATCH_OPTION...] -- ARGUMENT...: sets `job` and `log`.
submit() {
  local script=$1 options=()
  shift
  while [[ $1 != -- ]]; do options+=("$1") && shift; done
  job=$(sbatch --parsable --account=any --partition=main "${options[@]}" \
    "$scripts/$script.sbatch" "${@:2}")
  log=$(field_of StdOut)
}

field_of() {
  scontrol show job "$job" | sed -nE "s/^ *$1=(\/.*)/\1/p;t;s/.* $1=([^ ]*).*/\1/p"
}

# expect_end STATE EXIT_STATUS RESTARTS
expect_end() {
  wait_for 300 has_no_jobs || fail "job $job does not end"
  local seen
  seen="$(field_of JobState) $(field_of ExitCode | cut -d: -f1) $(field_of Restarts)"
  # shellcheck disable=SC2053
  [[ $seen == $1\ $2\ $3 ]] || fail "job $job ended as '$seen', not '$*'"
}

# has_launches RUN COUNT: whether that launch has taken steps.
has_launches() {
  [[ -f $1/metrics.jsonl ]] &&
    awk -v wanted="$2" '/"start"/ { ++launches } /"save"/ && launches == wanted { found = 1 }
      END { exit !found }' "$1/metrics.jsonl"
}

await_launch() {
  wait_for 120 has_launches "$@" || fail "launch $2 of $1 does not come"
}

is_pending() {
  [[ $(field_of JobState) == PENDING ]]
}

test_requeue() {
  # With the slow kernels, so that it cannot finish before the signal. The bytes are the same.
  WEFT_SIMD=off submit train-cpu "${two_by_two[@]}" -- "${training[@]}" --epochs 150 --out "a run"
  await_launch "a run" 1
  scancel --batch --signal=USR1 "$job" # as Slurm does before the time limit
  wait_for 60 is_pending || fail "the job was not requeued"
  scontrol update JobId="$job" NumNodes=1-1 NumTasks=2 NumCPUs=2
  await_launch "a run" 2
  expect_end COMPLETED 0 1
  mentions "$log" "launch 1" "ep=4" "stopped by a signal" "launch 2" "ep=2" "resuming from step"
  weft train "${training[@]}" --epochs 150 --out alone
  cmp "a run/vectors.bin" alone/vectors.bin
  mentions "a run/report.html" "stopped by a signal" "2 launches"
}

# Only local checkpoints exist when the node goes, and each node has a /dev/shm of its own.
test_lost_node() {
  WEFT_SIMD=off WEFT_NODE_CHECK=1 submit train-cpu "${two_by_two[@]}" -- "${training[@]}" --epochs 60 \
    --out "a run" --local-dir /dev/shm --flush-every 0 --incremental --sync-checkpoints
  await_launch "a run" 1
  lose_node_b
  [[ -z $(find "a run" -name 'step-*') ]] || fail "it was flushed before the loss"
  scontrol update NodeName=b State=NoResp # as Slurm does at its next ping
  wait_for 120 grep -q "going on with a" "$log" || fail "it does not go on"
  scontrol update NodeName=b State=DOWN Reason=lost # and minutes later
  expect_end COMPLETED 0 0
  mentions "$log" "ep=4" "lost b" "ep=2" "from the local tier"
  weft train "${training[@]}" --epochs 60 --out alone
  cmp "a run/vectors.bin" alone/vectors.bin
}

test_requeue_conversion() {
  local source=$source_tree/tests/checkpoint/data/foreign/dcp
  mkdir stand-in
  write_stopping_weft stand-in/weft "$PWD/out"
  PATH=$PWD/stand-in:$PATH submit convert --nodes=2 --ntasks-per-node=2 -- "$source" "out/as hf" --to hf
  expect_end COMPLETED 0 1
  mentions "$log" "stopped before" "launch 2" "already converted"
  weft ckpt convert "$source" alone --to hf
  cmp "out/as hf/model.safetensors" alone/model.safetensors
}

# The signal comes while the chunks are written.
test_requeue_packing() {
  local packing=("my corpus.txt" --tokenizer bytes --chunk-size 500)
  mkdir stand-in
  write_stopping_weft stand-in/weft "$PWD/out" 50
  PATH=$PWD/stand-in:$PATH submit pack "${two_by_two[@]}" -- "${packing[@]}" --out out/packed
  expect_end COMPLETED 0 1
  mentions "$log" "stopped while packing" "launch 2" "an earlier launch's work"
  weft data pack "${packing[@]}" --out alone
  diff -r out/packed alone
}

# MPICH's ch3 takes SIGUSR1 for word of a dead rank, and would leave that rank out of sums.
test_signals() {
  job=$(sbatch --parsable --ntasks=3 --wrap="exec weft-srun '$build/bin/misbehaving' 'sum after signals'")
  log=$(field_of StdOut)
  expect_end COMPLETED 0 0
  mentions "$log" "0 of 100 sums were wrong"
}

# type_of_tasks [NAME=VALUE...]: what weft-srun, in that environment, sets them up for.
type_of_tasks() {
  # shellcheck disable=SC2016
  salloc --quiet --ntasks=1 env "$@" weft-srun bash -c 'echo "${PMIX_RANK:+pmix}${PMI_FD:+pmi2}"'
}

test_mpi_type() {
  local other=pmi2
  [[ $mpi_type != pmi2 ]] || other=pmix
  [[ $(srun --mpi=list 2>&1) == *$other* ]] || skip "this Slurm has no --mpi=$other"
  [[ $(type_of_tasks) == "$mpi_type" ]] || fail "it did not choose $mpi_type"
  [[ $(type_of_tasks "SLURM_MPI_TYPE=$other") == "$other" ]] || fail "it overrode the user"
  echo "MpiDefault=$other" >>"$SLURM_CONF"
  scontrol reconfigure
  [[ $(type_of_tasks) == "$other" ]] || fail "it overrode the site"
}

# Plain srun leaves the other tasks running when one fails, so Weft must end them itself.
test_python() {
  [[ $(setting WEFT_BUILD_PYTHON) == ON ]] || skip "the Python package is not built"
  cat >job.py <<'END'
import sys, time, weft
world = weft.init()
total = weft.exact_sum(world.rank)
if world.rank == 3:
    print("sum", total)
    assert sys.argv[1] == "succeed", "as asked"
elif sys.argv[1] == "fail":
    time.sleep(999)
END
  export PYTHONPATH=$build/python
  local python
  python=$(setting WEFT_PYTHON)
  job=$(sbatch --parsable "${two_by_two[@]}" --wrap="exec weft-srun '$python' job.py succeed")
  log=$(field_of StdOut)
  expect_end COMPLETED 0 0
  mentions "$log" "sum 6.0"
  job=$(sbatch --parsable "${two_by_two[@]}" --wrap="srun --mpi=$mpi_type '$python' job.py fail")
  log=$(field_of StdOut)
  wait_for 60 has_no_jobs || fail "the other ranks did not end"
  expect_end FAILED '*' 0
  mentions "$log" "rank 3 has failed" "AssertionError: as asked"
}

test_endings() {
  submit train-cpu "${two_by_two[@]}" -- "${training[@]}" --rate 500 --out diverges
  expect_end FAILED 1 0
  mentions "$log" diverged "not requeued"

  local endless=("${training[@]}" --epochs 100000 --out endless)
  WEFT_MAX_RESTARTS=1 submit train-cpu "${two_by_two[@]}" -- "${endless[@]}"
  await_launch endless 1
  scancel --signal=TERM "$job" # to the ranks alone, as preemption with a grace time does
  await_launch endless 2
  scancel --full --signal=USR1 "$job"
  expect_end FAILED 75 1
  mentions "$log" "not requeued after 1 restarts"

  submit train-cpu --ntasks=2 -- "${endless[@]}"
  await_launch endless 3
  scancel "$job"
  expect_end CANCELLED '*' 0

  # Of an array, only the task that is signalled stops: also the last, which has the array's id.
  # shellcheck disable=SC2016
  job=$(sbatch --parsable --array=1,2 --requeue --open-mode=append --wrap='exec weft-srun --requeue \
    weft train --data "my corpus.txt" --epochs 100000 --checkpoint-every 50 --out "task$SLURM_ARRAY_TASK_ID"')
  await_launch task1 1
  await_launch task2 1
  scancel --batch --signal=USR1 "${job}_2"
  await_launch task2 2
  if grep -q '"end"' task1/metrics.jsonl; then fail "the other task was stopped"; fi
}

has_waited() {
  [[ -f $log && $(grep -c '(2 s so far)' "$log") == "$1" ]]
}

test_idle_launches() {
  local launch
  mkfifo stalled
  submit train-cpu --ntasks=1 -- --data stalled --out run
  for launch in 1 2 3; do
    wait_for 120 has_waited "$launch" || fail "launch $launch does not come"
    scancel --batch --signal=USR1 "$job"
  done
  expect_end FAILED 75 2
  mentions "$log" "3 launches in a row made no progress"
  [[ ! -e .weft-srun-$job ]] || fail "its file is left"
}

test_gpu_nodes() {
  submit train-gpu -- "${training[@]}" --out run
  expect_end FAILED 2 0
  mentions "$log" "no NCCL back end"

  # In place of the program: what each rank is given.
  mkdir stand-in
  # shellcheck disable=SC2016
  printf '#!/bin/sh\necho "$SLURMD_NODENAME $SLURM_PROCID sees $CUDA_VISIBLE_DEVICES"\n' >stand-in/weft
  chmod +x stand-in/weft
  PATH=$PWD/stand-in:$PATH submit train-gpu --nodes=2 --
  expect_end COMPLETED 0 0
  mentions "$log" "a "{0,1,2,3}" sees 0,1,2,3" "b "{4,5,6,7}" sees 0,1,2,3"

  [[ -x $build/bin/weft_on_double ]] || skip "the rest needs the NCCL double"
  ln -sf "$build/bin/weft_on_double" stand-in/weft
  PATH=$PWD/stand-in:$PATH submit train-gpu -- "${training[@]}" --out run --mesh dp=2,ep \
    --comm-config "$scripts/nccl.json"
  expect_end COMPLETED 0 0
  mentions "$log" "over nccl"
  weft train "${training[@]}" --out alone
  cmp run/vectors.bin alone/vectors.bin
}

test_tools() {
  submit pack "${two_by_two[@]}" -- "my corpus.txt" --out "packed text"
  expect_end COMPLETED 0 0
  weft train --data "packed text" --out "a run" --dim 16
  submit convert --nodes=2 --ntasks-per-node=2 -- "a run" "as hf" --to hf
  expect_end COMPLETED 0 0
  weft ckpt diff "a run" "as hf"

  submit acceptance --ntasks-per-node=2 -- --quick "$PWD"
  expect_end COMPLETED 0 0
  mentions "$log" "{0,2} {1,3}" "All passed."
  submit acceptance --ntasks-per-node=1 -- --quick "my corpus.txt"
  expect_end FAILED 1 0

  if srun --mpi=none --ntasks=2 weft train "${training[@]}" --out lonely 2>no-pmi.out; then
    fail "tasks without PMI ran"
  fi
  mentions no-pmi.out "weft: " "srun --mpi=" "$mpi_type"
  [[ ! -e lonely ]] || fail "tasks without PMI wrote"
}

test_suites() {
  srun "--mpi=$mpi_type" "${two_by_two[@]}" --distribution=cyclic weft info --mesh dp=2,tp=2 --by-node \
    --json >info.out
  mentions info.out '"groups":{"dp":[[0,1],[2,3]],"tp":[[0,2],[1,3]]}'
  local suite
  for suite in mesh embedding checkpoint; do
    srun "--mpi=$mpi_type" "${two_by_two[@]}" "$build/bin/test_$suite" --gtest_brief=1
  done
  srun "--mpi=$mpi_type" --nodes=2 --ntasks=3 --distribution=cyclic "$build/bin/test_checkpoint" --gtest_brief=1
}

run_case
