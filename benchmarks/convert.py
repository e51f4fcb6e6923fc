"""DCP to Hugging Face, beside PyTorch's own offline routes and a plain write."""

import os
import shutil
import subprocess
import sys

from harness import MIB, Comparison, Figures, Setup, Target, run

TENSORS, ROWS, COLUMNS = 128, 2048, 2048  # 2 GiB of floats

SAVE = f"""
import os, sys, torch, torch.distributed as dist, torch.distributed.checkpoint as dcp
from torch.distributed.tensor import DTensor, Shard, init_device_mesh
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
os._exit(0)  # PyTorch can abort while Python shuts down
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


def prepare(setup: Setup) -> Comparison:
    source, target = setup.folder / "source", setup.folder / "target"
    savers = [subprocess.Popen([sys.executable, "-c", SAVE, source, rank]) for rank in "01"]
    if any([saver.wait() for saver in savers]):
        sys.exit("PyTorch could not save the source")

    def measure(name: str, *command: object) -> Figures:
        finished = run(*command)
        shutil.rmtree(target) if target.is_dir() else target.unlink()
        os.sync()
        figures = {name: finished.seconds, f"{name}, MiB": finished.peak_bytes / MIB}
        if name in ROUTES:
            unsynced, synced = map(float, finished.output.split())
            figures |= {f"{name}, no start": synced, f"{name}, no start or sync": unsynced}
        return figures

    def take_round(_: int) -> Figures:
        convert = ("ckpt", "convert", source, target, "--to", "hf")
        plain = ("if=/dev/zero", f"of={target}", "bs=1M", "count=2048", "conv=fsync")
        figures = measure("weft", *setup.command(2, *convert))
        figures |= measure("weft on 1 rank", setup.weft, *convert) | measure("dd", "dd", *plain)
        for name, code in ROUTES.items():
            figures |= measure(name, sys.executable, "-c", ROUTE.format(code), source, target)
        return figures | {"faster route": min(figures[name] for name in ROUTES)}

    targets = [
        Target("faster route", "weft", 3, title="DCP to Hugging Face / PyTorch"),
        Target("dd", "weft", title="DCP to Hugging Face / write and fsync"),
        Target("weft, MiB", most=256),
    ]
    return Comparison("Seconds for 2 GiB, as whole commands", take_round, targets)
