#!/usr/bin/env bash
# scripts/gpu-bundle and gpu-check, as far as they go without a GPU.
if [[ -z ${WEFT_HAS_OWN_MOUNTS:-} ]] && ((EUID == 0)) && unshare --net --mount true 2>/dev/null; then
  WEFT_HAS_OWN_MOUNTS=1 exec unshare --net --mount "$0" "$@"
fi
# shellcheck source=tests/site/common.sh
source "$(dirname "$0")/common.sh"
[[ -z ${WEFT_HAS_OWN_MOUNTS:-} ]] || ip link set lo up

# json RECORD EXPRESSION: the expression, of the parsed record `r`, must be true.
json() {
  need "$(setting WEFT_PYTHON)"
  "$(setting WEFT_PYTHON)" -c "import json, sys; r = json.load(open(sys.argv[1])); sys.exit(not ($2))" "$1" ||
    fail "not $2: $(cat "$1")"
}

# A root with the C library and a few of the programs that every Linux has.
make_root() {
  local program programs=()
  for program in awk bash cat cksum cp cut date dirname env find grep head mkdir mktemp mv realpath rm \
    sed sleep tail tee timeout tr; do
    programs+=("$(type -P "$program")")
  done
  mkdir -p root/{dev,etc,proc,scratch,sys,tmp,usr/bin,"some where"}
  cp -L "${programs[@]}" root/usr/bin
  env -u LD_PRELOAD ldd "${programs[@]}" | grep -oE '/[^ ]+ \(' | cut -d' ' -f1 | sort -u | xargs cp -L --parents -t root
  cp -L "$(dirname "$(ldd "${programs[0]}" | grep -oE '/[^ ]+/libc[.]so[^ ]*')")"/lib{dl.so.2,m.so.6,pthread.so.0,resolv.so.2,rt.so.1,util.so.1} \
    --parents -t root
  echo "root:x:0:0::/tmp:/usr/bin/bash" >root/etc/passwd
  cp "$build/tests/libweft_test_idle.so" root/idle.so
}

# in_root COMMAND...: its mounts end with it, so that nothing is removed through them. Other
# tests share the cores and the disk. So, as in those, ranks are not bound, they sleep as they wait,
# and files stay in memory.
in_root() {
  # shellcheck disable=SC2016
  env -u LD_PRELOAD unshare --mount bash -c 'for name in dev proc sys; do mount --rbind "/$name" "root/$name" || exit; done
    mount -t tmpfs scratch root/scratch || exit
    exec chroot root /usr/bin/env -i PATH=/usr/bin HOME=/tmp TMPDIR=/scratch LD_PRELOAD=/idle.so \
      OMPI_MCA_hwloc_base_binding_policy=none "$@"' bash "$@"
}

# unpack_in_root OPTION...: of gpu-bundle. Sets `bundle`, as that root sees it.
unpack_in_root() {
  [[ -n ${WEFT_HAS_OWN_MOUNTS:-} ]] || skip "only root can make an empty root"
  need patchelf xz
  [[ $(setting WEFT_ON_MPICH) != 1 ]] || skip "a bundle holds Open MPI"
  "$source_tree/scripts/gpu-bundle" --out weft.tar.xz "$@"
  (($(stat -c %s weft.tar.xz) < 48 << 20)) || fail "the archive has $(stat -c %s weft.tar.xz) bytes"
  make_root
  tar -C "root/some where" -xf weft.tar.xz
  bundle=$(echo root/some\ where/*)
  if grep -rlF -e"$source_tree"/{apps,build,src,tests}/ -e "$build/" "$bundle"; then fail "these name where they were built"; fi
  bundle=${bundle#root}
}

test_host() {
  unpack_in_root --build "$build"
  in_root "$bundle/gpu-check" --quick --time-factor 5 --out /tmp/results
  json root/tmp/results/record.json 'r["verdict"] == "passed" and r["device"] == "cpu" and
    all(c["result"] == "passed" for c in r["checks"] if c["part"] not in ("bench", "sanitizer")) and
    len(r["checks"]) > 25 and all(t["weft"] > 0 and t["copy"] > 0 for t in r["timings"])'
}

test_cuda() {
  [[ -n ${WEFT_CUDA_BUILD:-} ]] || skip "WEFT_CUDA_BUILD does not name a build for CUDA"
  [[ ! -e /dev/nvidiactl ]] || skip "this machine has a GPU; run gpu-check itself"
  unpack_in_root --build "$WEFT_CUDA_BUILD" --cpu-build "$build"
  if in_root "$bundle/gpu-check" --quick --out /tmp/results >log; then fail "it passed without NCCL"; fi
  mentions log "not found" NCCL_ROOT

  # NCCL as PyTorch's wheels have it, and for the driver, CUDA's stub of one.
  local wheel=root/opt/python/site-packages/nvidia/nccl/lib status=0
  mkdir -p "$wheel" root/usr/lib64
  cp -L "$(build=$WEFT_CUDA_BUILD setting NCCL_LIBRARY)" "$wheel/libnccl.so.2"
  cp -L "$(build=$WEFT_CUDA_BUILD setting CUDA_cuda_driver_LIBRARY)" root/usr/lib64/libcuda.so.1
  in_root "$bundle/gpu-check" --quick --out /tmp/results || status=$?
  ((status == 77)) || fail "it ended with status $status"
  json root/tmp/results/record.json 'r["verdict"] == "skipped" and
    [c["result"] for c in r["checks"]] == ["passed", "skipped"] and "needs a GPU" in r["checks"][1]["detail"]'
}

test_failure() {
  cat >other-weft <<END
#!/bin/sh
printf 'a "quoted" \\\\\\\\ \\\\t \\\\377 line\\n'
exec '$weft' "\$@" --rate 0.1
END
  chmod +x other-weft
  if "$source_tree/scripts/gpu-check" --cpu --quick --time-factor 5 --parts train,settings \
    --cpu-weft other-weft "$build"; then
    fail "other bytes passed"
  fi
  json gpu-check-results/record.json 'r["verdict"] == "failed" and
    r["checks"][2]["result"] == "failed" and "those of the CPU" in r["checks"][2]["detail"] and
    any("a \"quoted\" \\" in c["detail"] for c in r["checks"]) and
    (r["checks"][-1]["part"], r["checks"][-1]["result"]) == ("settings", "passed")'
  if "$source_tree/scripts/gpu-check" --parts trian 2>log; then fail "there is a part 'trian'"; fi
  mentions log trian "train suites"
  if "$source_tree/scripts/gpu-check" --time-factor 0 2>log; then fail "there may be no time"; fi
  mentions log "--time-factor is '0'"
}

test_peer() {
  WEFT_PYTHON=$(setting WEFT_PYTHON)
  export WEFT_PYTHON
  "$WEFT_PYTHON" -c 'import torch' || skip "there is no PyTorch"
  "$source_tree/scripts/gpu-check" --cpu --quick --time-factor 5 --parts bench "$build"
  json gpu-check-results/record.json 'len(r["timings"]) == 8 and
    all(min(t["weft"], t["copy"], t["pytorch"]) > 0 for t in r["timings"])'
}

run_case
