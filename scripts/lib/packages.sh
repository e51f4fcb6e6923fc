# shellcheck shell=bash
# Getting packages, with or without root. Source this file.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/weft

# Runs a command as root, if that is possible. It asks only administrators for a password.
as_root() {
  if ((EUID == 0)); then
    "$@"
  elif sudo -n true 2>/dev/null || [[ -t 0 && " $(id -nG) " == *" sudo "* ]]; then
    sudo "$@"
  else
    return 1
  fi
}

can_install() {
  command -v apt-get >/dev/null && as_root true
}

install_packages() {
  echo "Installing: $*" >&2
  as_root apt-get -qq update &&
    as_root env DEBIAN_FRONTEND=noninteractive \
      apt-get -qq install -y --no-install-recommends "$@" >/dev/null
}

# private_apt STATE ARGUMENT...: apt-get with its lists and downloads in the folder STATE. It needs
# no root, and leaves the system's state as it is.
private_apt() {
  local state=$1
  shift
  mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
  # The system's hooks would act on the system's state.
  printf '#clear APT::Update::%s;\n' Post-Invoke Post-Invoke-Success >"$state/no-hooks.conf"
  apt-get -qq -c "$state/no-hooks.conf" "-oDir::State::Lists=$state/lists" \
    "-oDir::Cache=$state/cache" "-oAPT::Sandbox::User=$(id -un)" -oDebug::NoLocking=true "$@"
}

# unpack_alone PREFIX PACKAGE: unpacks one package under PREFIX.
unpack_alone() (
  local state
  state=$(mktemp -d)
  trap 'rm -rf "$state"' EXIT
  mkdir -p "$1" && cd "$state" && private_apt "$state" update && private_apt "$state" download "$2" &&
    dpkg -x ./*.deb "$1"
)

# unpack_packages PREFIX PACKAGE...: unpacks libraries, and those of their dependencies that the
# system lacks, under PREFIX.
unpack_packages() (
  local prefix=$1 state file target
  shift
  command -v apt-get >/dev/null || return 1
  echo "Unpacking into $prefix: $*" >&2
  state=$(mktemp -d)
  trap 'rm -rf "$state"' EXIT
  private_apt "$state" update || return 1
  private_apt "$state" install -y --download-only --reinstall --no-install-recommends "$@" ||
    return 1
  mkdir -p "$prefix"
  for file in "$state"/cache/archives/*.deb; do dpkg -x "$file" "$prefix" || return 1; done

  # A development package links to its run-time library, which the system may already have.
  while IFS= read -r -d '' file; do
    target=$(dirname "${file#"$prefix"}")/$(readlink "$file")
    if [[ -e $target ]]; then
      ln -sf "$target" "$file"
      ln -sf "$target" "$(dirname "$file")/$(basename "$(realpath "$target")")"
    fi
  done < <(find "$prefix" -xtype l -name '*.so' -print0)
)

# conda_prefix NAME PACKAGE...: installs from conda-forge what is not there, and prints where.
conda_prefix() {
  local prefix
  prefix=$tools/$1-$(echo "${*:2}" | cksum | cut -d' ' -f1)
  if [[ ! -e $prefix/.complete ]]; then
    rm -rf "$prefix"
    micromamba create -y -q -p "$prefix" -c conda-forge "${@:2}" >&2 || return
    touch "$prefix/.complete"
  fi
  echo "$prefix"
}

parquet_prefix() {
  conda_prefix arrow libparquet=25
}

has_nccl() {
  [[ -n ${NCCL_ROOT:-}${NCCL_HOME:-} || -e /usr/local/cuda/include/nccl.h || -e /usr/include/nccl.h ]]
}

# Where the machine has none, it takes one from conda-forge, and sets NCCL_ROOT.
provide_nccl() {
  if has_nccl || ! command -v micromamba >/dev/null; then return; fi
  NCCL_ROOT=$(conda_prefix nccl nccl cuda-version=12.9)
  export NCCL_ROOT
}

# That of this machine's first GPU, such as sm_90. It fails if there is none.
gpu_architecture() {
  [[ $(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null) =~ ^([0-9]+)\.([0-9]) ]] &&
    echo "sm_${BASH_REMATCH[1]}${BASH_REMATCH[2]}"
}
