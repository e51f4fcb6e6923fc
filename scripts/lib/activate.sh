# shellcheck shell=bash
# Source this in bash to use the programs of this bundle, and its mpiexec, wherever it lies.
# NCCL is the node's own: NCCL_ROOT may say where it is, and else the disk is searched.

weft_bundle=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
export PATH=$weft_bundle/bin:$PATH
export {OPAL,PMIX,PMIX_INSTALL,PRTE}_PREFIX="$weft_bundle" {OPAL,PMIX,PRTE}_SYSCONFDIR="$weft_bundle/etc"
export OPAL_PKGLIBDIR=$weft_bundle/lib/openmpi OPAL_PKGDATADIR=$weft_bundle/share/openmpi
export PMIX_PKGLIBDIR=$weft_bundle/lib/pmix PMIX_PKGDATADIR=$weft_bundle/share/pmix
export OMPI_MCA_mca_base_component_path=$OPAL_PKGLIBDIR PMIX_MCA_mca_base_component_path=$PMIX_PKGLIBDIR
export OMPI_PRTERUN=$weft_bundle/bin/prterun
export HWLOC_PLUGINS_PATH=$weft_bundle/lib/hwloc # which has none: the node's are for another version
command -v ssh >/dev/null || export OMPI_MCA_plm=isolated

weft_lacks() {
  [[ $(LD_TRACE_LOADED_OBJECTS=1 "$weft_bundle/bin/weft" 2>&1) =~ $1[^$'\n']*not\ found ]]
}

# weft_add_library NAME FOLDER...: the first that is found there.
weft_add_library() {
  local found
  found=$(find -H "${@:2}" -xdev -name "$1" ! -path '*/stubs/*' -print -quit 2>/dev/null) || true
  [[ -z $found ]] || export LD_LIBRARY_PATH=${found%/*}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

if weft_lacks 'libstdc[+][+]' || weft_lacks libgcc_s; then
  weft_add_library libgcc_s.so.1 "$weft_bundle/lib/compiler"
fi
[[ -z ${NCCL_ROOT:-${NCCL_HOME:-}} ]] || weft_add_library libnccl.so.2 "${NCCL_ROOT:-$NCCL_HOME}"
if weft_lacks libnccl; then
  # First in Python's folder, since PyTorch's wheels bring one.
  weft_add_library libnccl.so.2 \
    "$("${WEFT_PYTHON:-python3}" -c 'import sys; print(sys.prefix)' 2>/dev/null || echo /usr)" \
    /usr/local /opt ${HOME:+"$HOME"} /
fi
if weft_lacks 'libcuda[.]'; then weft_add_library libcuda.so.1 /usr/local/nvidia /usr /run; fi
unset -f weft_lacks weft_add_library
