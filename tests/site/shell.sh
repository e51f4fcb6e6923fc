#!/usr/bin/env bash
# What a user's shell gets from an installed Weft: completion, and the module.
# shellcheck source=tests/site/common.sh
source "$(dirname "$0")/common.sh"

# completions WORD...: for the last word, sorted.
completions() {
  COMP_WORDS=(weft "$@") COMP_CWORD=$#
  _weft
  printf '%s\n' "${COMPREPLY[@]}" | sort | xargs
}

test_completion() {
  install_at prefix
  # shellcheck source=apps/weft-completion.bash
  source prefix/share/bash-completion/completions/weft
  local command words listed count=0
  while read -r command; do
    read -ra words <<<"$command"
    [[ " $(completions "${words[@]:0:${#words[@]}-1}" '') " == *" ${words[-1]} "* ]] ||
      fail "'$command' is not completed"
    listed=$("$weft" "${words[@]}" --help | sed -nE 's/^  (-h \[ )?(--[a-z-]+).*/\2/p' | sort | xargs)
    [[ $(completions "${words[@]}" --) == "$listed" ]] || fail "$command has: $listed"
    ((++count))
  done < <("$weft" --help | sed -nE 's/^  ([a-z]+( [a-z]+)?)  .*/\1/p')
  ((count >= 15)) || fail "only $count commands"
  [[ $(completions ckpt convert a b --to h) == hf ]] || fail "--to h"
  [[ $(completions train --backend = n) == nccl ]] || fail "--backend=n"
  [[ -z $(completions train --data '') ]] || fail "--data takes a file name"
}

# With the function `module`.
try_modules() {
  local installed="$scratch/my prefix" moved=$scratch/moved name
  install_at "$installed"
  mkdir -p site/weft
  cp "$installed"/share/modulefiles/weft/* site/weft
  export MODULEPATH=$scratch/site
  module load weft
  [[ $(command -v weft) == "$installed/bin/weft" ]] || fail "a copy of the modulefile gives $PATH"
  module unload weft

  mv "$installed" "$moved"
  module use "$moved/share/modulefiles" "$moved/share/weft/modules"
  module unuse "$scratch/site"
  module load weft
  [[ $(command -v weft-srun) == "$moved/bin/weft-srun" ]] || fail "a moved prefix gives $PATH"
  [[ -f $WEFT_SLURM/train-cpu.sbatch && $CMAKE_PREFIX_PATH == "$moved"* ]] || fail "the variables"
  weft --version
  module help weft >log 2>&1
  mentions log "find_package(Weft)"
  module unload weft
  [[ $PATH != *"$scratch"* && -z ${WEFT_ROOT:-} ]] || fail "unloading left $PATH"

  for name in gcc cuda openmpi nccl kokkos kokkos-cuda; do
    mkdir -p "stand-ins/$name"
    echo '#%Module1.0' >"stand-ins/$name/1"
  done
  module use "$scratch/stand-ins"
  for name in cpu:kokkos cuda:nccl; do
    module load "weft-toolchain/${name%:*}"
    [[ $LOADEDMODULES == *openmpi/1*"${name#*:}/1"* ]] || fail "$name loaded $LOADEDMODULES"
    module unload weft-toolchain
    [[ -z ${LOADEDMODULES:-} ]] || fail "$name left $LOADEDMODULES"
  done
}

# try_with PROGRAM: it prints shell code, as both module systems do.
try_with() {
  local program=$1
  [[ -x $program ]] || skip "there is no $program"
  unset LOADEDMODULES _LMFILES_ "${!_ModuleTable@}" "${!__LMOD@}" "${!__MODULES@}"
  export HOME=$scratch LMOD_IGNORE_CACHE=1 LMOD_PAGER=none
  module() { eval "$("$program" bash "$@")"; }
  try_modules
}

test_environment_modules() {
  local found=("${MODULES_CMD:-}" /usr/lib/*/modulecmd.tcl)
  try_with "${found[0]:-${found[1]}}"
}

test_lmod() {
  try_with "${LMOD_CMD:-/usr/share/lmod/lmod/libexec/lmod}"
}

run_case
