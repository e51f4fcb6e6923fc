#!/usr/bin/env bash
# Weft outside its checkout: installed, packaged, and as a part of another project.
# shellcheck source=tests/site/common.sh
source "$(dirname "$0")/common.sh"

# Where scripts/build puts libraries for a user who cannot install them.
export CMAKE_PREFIX_PATH=${CMAKE_PREFIX_PATH:+$CMAKE_PREFIX_PATH:}$source_tree/build/packages/usr
training=(train --data corpus.txt --dim 24 --epochs 1)

train_reference() {
  write_corpus corpus.txt 1000
  "$weft" "${training[@]}" --out reference
}

# try_prefix PREFIX: the main job runs from it, stops, and resumes on other ranks.
try_prefix() {
  train_reference
  on_ranks 3 "$1/bin/weft" "${training[@]}" --out run --stop-after 9
  on_ranks 2 "$1/bin/weft" "${training[@]}" --out run
  cmp run/vectors.bin reference/vectors.bin
  "$1/bin/weft" neighbors run aa --top 1
  [[ -x $1/bin/weft-srun && -f $1/$(setting CMAKE_INSTALL_LIBDIR)/cmake/Weft/WeftConfig.cmake ]] ||
    fail "$1 is not whole"
}

# configure_consumer CMAKE_OPTION...
configure_consumer() {
  [[ -d consumer ]] || cp -r "$source_tree/tests/site/consumer" "$source_tree/examples" .
  cmake -S consumer -B consumer-build "-DCMAKE_CXX_COMPILER=$(setting CMAKE_CXX_COMPILER)" "$@"
}

try_consumer() {
  configure_consumer "$@"
  cmake --build consumer-build --parallel "$(nproc)"
  rm -rf plate
  on_ranks 3 consumer-build/stencil plate 10
  on_ranks 2 consumer-build/stencil plate 20 >log
  mentions log "reached step 20"
}

test_install() {
  install_at first
  mv first "moved here"
  # Paths to dependencies may stand there, but none to Weft's own files.
  if grep -rIF -e "$source_tree/src" -e "$build" -e "$scratch/first" "moved here"/lib*; then
    fail "the installed files name the place that they came from"
  fi
  local header
  for header in "moved here"/include/weft/*/*.hpp; do
    mentions "moved here/include/weft/weft.hpp" "#include \"${header#*/include/}\""
  done
  try_prefix "$scratch/moved here"
  export CMAKE_PREFIX_PATH=$scratch/moved\ here:$CMAKE_PREFIX_PATH
  try_consumer -DFROM=install
  cmake --build consumer-build --target plugin
  if configure_consumer -DWANTED=99 >log 2>&1; then fail "version 99 was found"; fi
  mentions log 'requested version "99"'
  cmake -S "moved here/share/doc/Weft/examples" -B examples-build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
  mentions examples-build/compile_commands.json -ffp-contract=off
}

test_reproducible() {
  grep -qwE 'fma|asimd' /proc/cpuinfo || skip "this processor cannot fuse a multiply and an add"
  install_at prefix
  configure_consumer -DFROM=install "-DWeft_ROOT=$scratch/prefix"
  cmake --build consumer-build --parallel "$(nproc)" --target recurrence_{portable,native,reproducible}
  local expected
  expected=$(consumer-build/recurrence_portable)
  [[ $(consumer-build/recurrence_reproducible) == "$expected" ]] || fail "other bits than $expected"
  [[ $(consumer-build/recurrence_native) != "$expected" ]] || skip "this compiler fuses nothing"
}

test_tarball() {
  in_turn cpack --config "$build/CPackConfig.cmake" -G TGZ -B packages
  mkdir unpacked
  tar -xzf packages/weft-*.tar.gz -C unpacked --strip-components=1
  try_prefix "$scratch/unpacked"
}

test_deb() {
  need dpkg-shlibdeps file
  [[ ! -d $source_tree/build/packages ]] || skip "some libraries are not from installed packages"
  dpkg --search "$(realpath "$(setting MPIEXEC_EXECUTABLE)")" || skip "this MPI is not Debian's"
  in_turn cpack --config "$build/CPackConfig.cmake" -G DEB -B packages
  dpkg-deb --field packages/weft_*.deb Depends >depends
  mentions depends libhwy
  if [[ $(setting WEFT_ON_MPICH) == 1 ]]; then
    mentions depends libmpich ", mpich"
  else
    mentions depends libopenmpi openmpi-bin
  fi
  dpkg-deb --extract packages/weft_*.deb root
  try_prefix "$scratch/root/usr"
}

# The first x86-64 (with the one later instruction that Debian's Open MPI needs), one
# with AVX but no FMA, and one with AVX2.
test_processors() {
  [[ $(uname -m) == x86_64 ]] || skip "this is not x86-64"
  need qemu-x86_64
  install_at prefix
  train_reference
  local processor
  for processor in 'Opteron_G1,+cx16:plain loops' SandyBridge:SSE4 Haswell:AVX2; do
    qemu-x86_64 -cpu "${processor%:*}" prefix/bin/weft "${training[@]}" --out run 2>log ||
      fail "$processor: $(cat log)"
    mentions log "${processor#*:})"
    cmp run/vectors.bin reference/vectors.bin
    rm -r run
  done
}

test_source() {
  need git
  mkdir weft
  cp -r "$source_tree"/{CMakeLists.txt,cmake,src} weft
  git -C weft init --quiet --initial-branch=main
  git -C weft add .
  git -C weft -c user.name=test -c user.email=test@localhost commit --quiet --message=Sources
  try_consumer -DFROM=git "-DWEFT_URL=file://$scratch/weft" "-DKokkos_DIR=$(setting Kokkos_DIR)" \
    "-DMPI_CXX_COMPILER=$(setting MPI_CXX_COMPILER)" \
    "-DCMAKE_CXX_COMPILER_LAUNCHER=$source_tree/tests/site/reuse-object.sh;$build"
  # The same folders, so that the library need not be built twice.
  rm consumer-build/stencil
  try_consumer -DFROM=folder "-DWEFT_FOLDER=$scratch/consumer-build/_deps/weft-src"
}

# A launcher that was found without an MPI may be Slurm's, and must not outlive the attempt.
test_before_mpi() {
  if cmake -S "$source_tree" -B early -DMPI_SKIP_COMPILER_WRAPPER=ON -DMPI_SKIP_GUESSING=ON \
    -DMPI_ASSUME_NO_BUILTIN_MPI=ON -DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON >log 2>&1; then
    fail "it was configured without an MPI"
  fi
  mentions log "MPI 3.1"
  if grep ^MPIEXEC_EXECUTABLE: early/CMakeCache.txt; then fail "the launcher was kept"; fi
}

run_case
