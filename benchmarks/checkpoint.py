"""Weft's checkpoints beside PyTorch DCP and plain I/O on 2 ranks; exits 1 on a missed target."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
import torch.multiprocessing
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Shard

RANKS = 2
WORKLOADS = {"2 GiB in 128 tensors": (128, 2048), "5,000 tensors of 16 KiB": (5000, 64)}
# For each workload: a task, what it is compared with, and the least ratio of their speeds.
TARGETS: dict[str, list[tuple[str, str, float]]] = {
    "2 GiB in 128 tensors": [
        ("save", "raw_write", 0.9),
        ("load", "dcp_load", 3),
        ("load_columns", "dcp_load_columns", 4),
        ("async_stall", "copy", 1 / 1.3),
    ],
    "5,000 tensors of 16 KiB": [("save", "dcp_save", 20), ("load", "dcp_load", 20)],
}
MOST_EXTRA_BYTES = 256 << 20

Seconds = dict[str, float]


def timed(work: Callable[[], object]) -> float:
    dist.barrier()
    start = time.perf_counter()
    work()
    dist.barrier()
    return time.perf_counter() - start


def dcp_rank(rank: int, folder: Path, tensors: int, side: int) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/rendezvous", rank=rank, world_size=RANKS)
    mesh = init_device_mesh("cpu", (RANKS,))

    def state(axis: int, count: int) -> dict[str, DTensor]:
        shape = [side // RANKS if index == axis else side for index in range(2)]
        return {
            f"layers.{index}.weight": DTensor.from_local(torch.rand(shape), mesh, [Shard(axis)])
            for index in range(count)
        }

    warm_up = state(0, 2)
    dcp.save(warm_up, checkpoint_id=folder / "warm-up")
    dcp.load(warm_up, checkpoint_id=folder / "warm-up")
    rows, columns, path = state(0, tensors), state(1, tensors), folder / "checkpoint"
    seconds = {
        "dcp_save": timed(lambda: dcp.save(rows, checkpoint_id=path)),
        "dcp_load": timed(lambda: dcp.load(rows, checkpoint_id=path)),
        "dcp_load_columns": timed(lambda: dcp.load(columns, checkpoint_id=path)),
    }
    if rank == 0:
        (folder / "seconds.json").write_text(json.dumps(seconds))
    dist.destroy_process_group()


def time_dcp(parent: Path, tensors: int, side: int) -> Seconds:
    folder = Path(tempfile.mkdtemp(dir=parent)).resolve()
    try:
        torch.multiprocessing.spawn(dcp_rank, (folder, tensors, side), RANKS)
        seconds: Seconds = json.loads((folder / "seconds.json").read_text())
        return seconds
    finally:
        shutil.rmtree(folder)
        os.sync()


def time_weft(weft: Path, parent: Path, tensors: int, side: int) -> Seconds:
    command = ["mpiexec", "-n", str(RANKS), str(weft), "bench", "checkpoint", "--json"]
    options = ["--dir", str(parent), "--tensors", str(tensors), "--rounds", "1"]
    report = json.loads(
        subprocess.check_output([*command, *options, "--bytes", str(4 * tensors * side * side)])
    )
    return {**report["seconds"], "extra_bytes": report["extra_bytes"]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weft", type=Path, default=Path("build/release/bin/weft"))
    parser.add_argument("--dir", type=Path, default=Path(), help="on the file system to time")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"

    missed = False
    for name, (tensors, side) in WORKLOADS.items():
        rounds = [
            time_weft(arguments.weft, arguments.dir, tensors, side)
            | time_dcp(arguments.dir, tensors, side)
            for _ in range(arguments.rounds)
        ]
        extra_bytes = max(times.pop("extra_bytes") for times in rounds)
        missed |= extra_bytes > MOST_EXTRA_BYTES
        print(f"\n{name}; at most {extra_bytes / 2**20:.0f} MiB of extra memory on a rank")
        medians = {task: statistics.median(times[task] for times in rounds) for task in rounds[0]}
        for task, median in medians.items():
            spread = " ".join(f"{times[task]:.3f}" for times in rounds)
            print(f"  {task:18}{median:8.3f} s   ({spread})")
        for task, other, least in TARGETS[name]:
            ratio = medians[other] / medians[task]
            missed |= ratio < least
            print(f"  {task} runs at {ratio:.2f}x {other}; the target is {least:.2f}x")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
