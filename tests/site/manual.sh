#!/usr/bin/env bash
# Does what the manual says, on an installed Weft.
# shellcheck source=tests/site/common.sh
source "$(dirname "$0")/common.sh"

# blocks SECTION LANGUAGE: the code of the tutorial's section, in its order.
blocks() {
  awk -v section="## $1" -v fence="\`\`\`$2" '/^## / && !fenced { inside = $0 == section }
    /^```/ { fenced = !fenced; wanted = fenced && inside && $0 == fence; next }
    wanted' "$source_tree/docs/tutorial.md"
}

# follow SECTION: runs its commands as they stand, and expects each line that it says they print.
follow() {
  [[ $(setting WEFT_ON_MPICH) != 1 ]] || skip "the tutorial's commands are for Open MPI"
  need pkill
  install_at prefix
  PATH=$scratch/prefix/bin:$(dirname "$(setting MPIEXEC_EXECUTABLE)"):$PATH
  export CMAKE_PREFIX_PATH=$scratch/prefix:$source_tree/build/packages/usr CXX
  CXX=$(setting CMAKE_CXX_COMPILER)
  blocks "$1" sh >commands
  timeout 500 bash -e commands >log 2>&1 || fail "$(cat log)"
  local printed
  mapfile -t printed < <(blocks "$1" text)
  ((${#printed[@]} > 0)) || fail "the section '$1' shows no output"
  mentions log "${printed[@]}" "signal 9"
}

test_tutorial_cpp() {
  blocks "In C++" cpp >swarm.cpp
  blocks "In C++" cmake >CMakeLists.txt
  follow "In C++"
  grep -qE 'starting from step (.|1.)00$' log || fail "it was not killed midway: $(cat log)"
}

test_tutorial_python() {
  [[ $(setting WEFT_BUILD_PYTHON) == ON ]] || skip "the Python package is not built"
  local python
  python=$(command -v "$(setting WEFT_PYTHON)")
  "$python" -c 'import importlib.util as u; exit(not u.find_spec("torch"))' || skip "there is no PyTorch"
  mkdir tools
  printf '#!/bin/sh\nexec %q "$@"\n' "$python" >tools/python
  chmod +x tools/python
  blocks "In Python" python >train.py
  PATH=$scratch/tools:$PATH PYTHONPATH=$build/python follow "In Python"
  [[ $(grep '^step 500' log | uniq -c | awk '{ print $1 }') == 3 ]] || fail "the last losses differ: $(cat log)"
}

test_first_difference() {
  write_corpus corpus.txt 300
  local seed step
  for seed in 1 2; do
    "$weft" train --data corpus.txt --out "seed-$seed" --seed "$seed" --dim 8 --stop-after 11 \
      --checkpoint-every 1 --keep-last 0 --sync-checkpoints
  done
  cp -r seed-1/checkpoints other
  PATH=$build/bin:$PATH
  "$source_tree/examples/first_difference.sh" seed-1/checkpoints other
  if "$source_tree/examples/first_difference.sh" seed-1 other; then fail "nothing was compared"; fi
  for step in 9 10 11; do
    rm -r "other/step-$step"
    cp -r "seed-2/checkpoints/step-$step" other
  done
  if "$source_tree/examples/first_difference.sh" seed-1/checkpoints other >log; then
    fail "no difference was found"
  fi
  [[ $(grep -c 'step-.* differ' log) == 1 ]] || fail "$(cat log)"
  mentions log "other/step-9 differ" model.input.weight
}

test_reference() {
  need doxygen
  "$(setting WEFT_PYTHON)" -c 'import mkdocstrings' || skip "there is no mkdocstrings"
  PYTHON=$(setting WEFT_PYTHON) "$source_tree/scripts/reference" pages
  local name
  while read -r name; do
    grep -qw "$name" pages/cpp/annotated.html || fail "the class $name is missing"
  done < <(awk '/^namespace detail/ { hidden = 1 } /^}.*namespace detail/ || FNR == 1 { hidden = 0 }
    !hidden && /^(class|struct) [A-Za-z0-9]+ .*[{]/ { print $2 }' "$source_tree"/src/weft/*/*.hpp)
  if grep -l "weft_1_1detail" pages/cpp/annotated.html; then fail "it lists private names"; fi
  mentions pages/cpp/namespaceweft.html pack_records "Collective"
  while read -r name _; do
    grep -qF "id=\"$name\"" pages/index.html pages/torch.html || fail "$name is missing"
  done < <(cat "$source_tree"/tests/released/python/weft*.txt)
}

run_case
