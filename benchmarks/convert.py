"""DCP to Hugging Face, beside PyTorch's own offline routes; exits 1 on a missed target."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TENSORS, ROWS, COLUMNS = 128, 2048, 2048  # 2 GiB of floats

SAVE = f"""
import os, sys, torch, torch.distributed as dist, torch.distributed.checkpoint as dcp
from torch.distributed.tensor import DTensor, Shard, init_device_mesh
os.environ["GLOO_SOCKET_IFNAME"] = "lo"
store = f"file://{{sys.argv[1]}}.store"
dist.init_process_group("gloo", store, rank=int(sys.argv[2]), world_size=2)
mesh = init_device_mesh("cpu", (2,))
state = {{}}
for number in range({TENSORS}):
    shape = [{ROWS}, {COLUMNS}]
    shape[number % 2] //= 2
    state[f"layers.{{number}}"] = DTensor.from_local(torch.rand(shape), mesh, [Shard(number % 2)])
dcp.save(state, checkpoint_id=sys.argv[1])
dist.destroy_process_group()
"""

# Each prints its seconds without the imports, before and after its file is synced.
ROUTE = """
import os, sys, time, torch, torch.distributed.checkpoint as dcp
from safetensors.torch import save_file
from torch.distributed.checkpoint.format_utils import dcp_to_torch_save
source, target = sys.argv[1:]
start = time.perf_counter()
{}
unsynced = time.perf_counter() - start
os.fsync(os.open(target, os.O_RDONLY))
print(unsynced, time.perf_counter() - start)
"""
ROUTES = {
    "dcp_to_torch_save": "dcp_to_torch_save(source, target)",
    "load, save_file": """
entries = dcp.FileSystemReader(source).read_metadata().state_dict_metadata
state = {key: torch.empty(one.size, dtype=one.properties.dtype) for key, one in entries.items()}
dcp.load(state, checkpoint_id=source, no_dist=True)
save_file(state, target)""",
}


def timed(*command: object) -> tuple[float, float, str]:
    """The seconds, the most MiB that any of its processes held, and the output."""
    start = time.perf_counter()
    with subprocess.Popen(
        [str(word) for word in command], stdout=subprocess.PIPE, text=True
    ) as job:
        _, status, usage = os.wait4(job.pid, 0)
        seconds = time.perf_counter() - start
        if status != 0 or job.stdout is None:
            sys.exit(f"{command[0]} failed")
        return seconds, usage.ru_maxrss / 1024, job.stdout.read()


def remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    os.sync()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weft", type=Path, default=Path("build/release/bin/weft"))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    seconds: dict[str, list[float]] = {}
    memory: dict[str, float] = {}

    def measure(name: str, *command: object) -> None:
        whole, mebibytes, output = timed(*command)
        seconds.setdefault(name, []).append(whole)
        memory[name] = max(memory.get(name, 0), mebibytes)
        if name in ROUTES:
            for label, part in zip(("no sync or start", "no start"), output.split(), strict=True):
                seconds.setdefault(f"{name}, {label}", []).append(float(part))
        remove(target)

    with tempfile.TemporaryDirectory(dir=Path()) as folder:
        source, target = Path(folder).resolve() / "source", Path(folder).resolve() / "target"
        savers = [subprocess.Popen([sys.executable, "-c", SAVE, source, rank]) for rank in "01"]
        if any([saver.wait() for saver in savers]):
            return 2
        convert = (arguments.weft, "ckpt", "convert", source, target, "--to", "hf")
        plain = ("if=/dev/zero", f"of={target}", "bs=1M", "count=2048", "conv=fsync", "status=none")
        for _ in range(arguments.rounds):
            measure("weft on 1 rank", *convert)
            measure("weft on 2 ranks", "mpiexec", "-n", 2, *convert)
            measure("plain write", "dd", *plain)
            for name, code in ROUTES.items():
                measure(name, sys.executable, "-c", ROUTE.format(code), source, target)

    medians = {name: statistics.median(times) for name, times in seconds.items()}
    for name, median in medians.items():
        spread = " ".join(f"{one:.2f}" for one in seconds[name])
        held = f"{memory[name]:6.0f} MiB" if name in memory else ""
        print(f"{name:38}{median:6.2f} s   ({spread}) {held}")
    ratio = min(medians[name] for name in ROUTES) / medians["weft on 2 ranks"]
    print(f"as whole commands, Weft runs at {ratio:.2f}x the faster route; the target is 3x")
    return int(ratio < 3 or memory["weft on 2 ranks"] > 256)


if __name__ == "__main__":
    sys.exit(main())
