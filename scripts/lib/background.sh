# shellcheck shell=bash
# Named jobs in the background, whose output is shown when they are awaited. Source this file.

job_logs=$(mktemp -d)
declare -A job_ids=()

# start NAME COMMAND...: at the lowest priority, in a process group of its own.
start() {
  set -m
  (
    renice -n 19 -p "$BASHPID" >/dev/null
    "${@:2}"
  ) </dev/null >"$job_logs/$1" 2>&1 &
  set +m
  job_ids[$1]=$!
}

# await NAME: fails if the job has.
await() {
  local status=0
  wait "${job_ids[$1]}" || status=$?
  unset "job_ids[$1]"
  cat "$job_logs/$1"
  return "$status"
}

end_jobs() {
  local id
  for id in "${job_ids[@]}"; do kill -- "-$id" 2>/dev/null || true; done
  rm -rf "$job_logs"
}
