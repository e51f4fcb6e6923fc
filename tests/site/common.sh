# shellcheck shell=bash
# For the scripts in this folder, which take a case and a build folder. Source this file.
set -euo pipefail

case_name=$1
build=$(realpath "$2")
source_tree=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
weft=$build/bin/weft
# shellcheck source=scripts/lib/corpus.sh
source "$source_tree/scripts/lib/corpus.sh"

scratch=$(mktemp -d /tmp/weft.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

skip() {
  echo "SKIPPED: $*"
  exit 77
}

need() {
  local program
  for program in "$@"; do
    command -v "$program" >/dev/null || skip "there is no $program"
  done
}

# mentions FILE PHRASE...
mentions() {
  local phrase
  for phrase in "${@:2}"; do
    grep -qF -- "$phrase" "$1" || fail "no '$phrase' in $1: $(cat "$1")"
  done
}

# setting NAME: its value in the build's cache.
setting() {
  sed -n "s/^$1:[A-Z]*=//p" "$build/CMakeCache.txt"
}

# on_ranks COUNT COMMAND...
on_ranks() {
  "$(setting MPIEXEC_EXECUTABLE)" "$(setting MPIEXEC_NUMPROC_FLAG)" "$@"
}

# write_stopping_weft PATH FOLDER [COUNT]: a `weft` that in a job's first launch gets SIGUSR1 at its
# first change under FOLDER, or at change number COUNT.
write_stopping_weft() {
  local faults
  faults=$(find "$build" -name libweft_test_faults.so -print -quit)
  [[ -n $faults ]] || skip "the tests' faults are not built"
  cat >"$1" <<END
#!/usr/bin/env bash
((\${SLURM_RESTART_COUNT:-0} > 0)) || export FAULT=stop FAULT_AT=${3:-1} FAULT_FOLDER='$2' LD_PRELOAD='$faults'
exec '$weft' "\$@"
END
  chmod +x "$1"
}

# Installing writes in the build folder too, and tests run side by side.
in_turn() {
  flock "$build/CMakeCache.txt" "$@"
}

install_at() {
  in_turn cmake --install "$build" --prefix "$1" >/dev/null
}

run_case() {
  "test_$case_name"
  echo "Passed: $case_name, of $source_tree, with $weft"
}
