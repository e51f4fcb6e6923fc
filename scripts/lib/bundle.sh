# shellcheck shell=bash
# Gathers finished builds, their MPI and their libraries in a folder that can move. Source this file
# from the checkout's root.

# cached BUILD NAME: its value in the build's CMake cache.
cached() {
  sed -n "s/^$2:[A-Z]*=//p" "$1/CMakeCache.txt"
}

# libraries_of FILE...: the paths of all that they load.
libraries_of() {
  { ldd "$@" 2>/dev/null || true; } | sed -n 's|^.* => \(/.*\) (0x.*|\1|p' | sort -u
}

# copy_open_mpi MPIEXEC FOLDER. It prints the originals of the programs and plugins.
copy_open_mpi() {
  local bin paths name file pmix
  bin=$(dirname "$(realpath "$1")")
  paths=$("$bin/ompi_info" --path all --parsable)
  path_of() { sed -n "s/^path:$1://p" <<<"$paths" | head -n 1; }
  cp -L "$1" "$2/bin/mpiexec"
  ln -s mpiexec "$2/bin/mpirun"
  realpath "$1"
  for name in orted prte prted prterun; do
    [[ ! -x $bin/$name ]] || { cp -L "$bin/$name" "$2/bin" && echo "$bin/$name"; }
  done
  cp -rL "$(path_of pkgdatadir)" "$2/share/openmpi"
  [[ ! -d $(path_of datadir)/prte ]] || cp -rL "$(path_of datadir)/prte" "$2/share"
  touch "$2/etc/openmpi-default-hostfile" "$2/etc/prte-default-hostfile"

  # Without those for fabrics and other launchers, which need libraries that match the node.
  local plugins=()
  for file in "$(path_of pkglibdir)"/mca_*.so; do
    [[ ! -e $file || ${file##*/} =~ cuda|flux|hcoll|ofi|openib|psm|romio|uc[ctx]|usnic ]] || plugins+=("$file")
  done
  pmix=$(libraries_of "$1" "$bin/ompi_info" "${plugins[@]}" | grep -m 1 '/libpmix[.]' || true)
  for file in "${plugins[@]}"; do cp -L "$file" "$2/lib/openmpi" && echo "$file"; done
  [[ -n $pmix ]] || return 0
  pmix=$(dirname "$(realpath "$pmix")")
  for file in "$pmix"/pmix/*.so; do
    [[ ! -e $file ]] || { cp -L "$file" "$2/lib/pmix" && echo "$file"; }
  done
  [[ ! -d $pmix/../share/pmix ]] || cp -rL "$pmix/../share/pmix" "$2/share"
}

# copy_libraries FOLDER FILE...: all but the C library, the driver and NCCL, which are the node's.
copy_libraries() {
  local library
  libraries_of "${@:2}" | while read -r library; do
    case ${library##*/} in
      ld-* | libc.so* | libdl.* | libm.* | libpthread.* | librt.* | libutil.* | libresolv.*) ;;
      libcuda.* | libnccl.* | libnvidia-*) ;;
      libstdc++.* | libgcc_s.*) cp -Ln "$library" "$1/lib/compiler" ;;
      *) [[ -e $1/lib/${library##*/} ]] || cp -L "$library" "$1/lib" ;;
    esac
  done
}

# fill_bundle FOLDER BUILD CPU_BUILD
fill_bundle() {
  local folder=$1 build=$2 programs originals file
  mkdir -p "$folder"/{benchmarks,bin,etc,lib/{compiler,openmpi,pmix},scripts/lib,share}
  mapfile -t programs <"$build/bundled.txt"
  cp "${programs[@]}" "$folder/bin"
  cp "$3/bin/weft" "$folder/bin/weft-cpu"
  strip "$folder"/bin/*
  copy_open_mpi "$(cached "$build" MPIEXEC_EXECUTABLE)" "$folder" >"$folder/originals"
  mapfile -t originals <"$folder/originals"
  rm "$folder/originals"
  copy_libraries "$folder" "${programs[@]}" "$3/bin/weft" "${originals[@]}"
  chmod -R u+w "$folder"

  # An RPATH, since that comes before the node's LD_LIBRARY_PATH and the MPI that it may name.
  for file in "$folder"/bin/* "$folder"/lib/*.so* "$folder"/lib/{openmpi,pmix}/*.so; do
    [[ -f $file && ! -L $file ]] || continue
    patchelf --remove-rpath "$file"
    patchelf --force-rpath --set-rpath "\$ORIGIN/$(realpath --relative-to="${file%/*}" "$folder/lib")" "$file"
  done

  cp -r --parents tests/*/data tests/fuzz/findings "$folder/share"
  cp --parents scripts/gpu-check scripts/lib/{corpus,gpu-benchmarks,record}.sh benchmarks/gpu_peer.py \
    LICENSE "$folder"
  cp scripts/lib/activate.sh "$folder/activate"
  ln -s scripts/gpu-check "$folder/gpu-check"
  cached "$build" WEFT_BUILT_FOR >"$folder/built-for"
}
