"""Checkpoints beside PyTorch DCP and plain I/O, on 2 ranks."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
import torch.multiprocessing
from harness import MIB, Comparison, Figures, Setup, Target, labelled
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Shard

RANKS = 2
TARGETS = [
    Target("raw_write", "save", 0.9, title="Save 2 GiB / write and fsync"),
    Target("dcp_load", "load", 3, title="Load 2 GiB / DCP"),
    Target("raw_read", "load"),
    Target("dcp_load_columns", "load_columns", 4, title="Load rows as columns / DCP"),
    Target("async_stall", "copy", most=1.3),
    Target("extra MiB", most=256),
    Target("small: dcp_save", "small: save", 20, title="Save 5,000 small tensors / DCP"),
    Target("small: dcp_load", "small: load", 20, title="Load 5,000 small tensors / DCP"),
]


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


def time_dcp(parent: Path, tensors: int, side: int) -> Figures:
    folder = Path(tempfile.mkdtemp(dir=parent)).resolve()
    try:
        torch.multiprocessing.spawn(dcp_rank, (folder, tensors, side), RANKS)
        seconds: Figures = json.loads((folder / "seconds.json").read_text())
        return seconds
    finally:
        shutil.rmtree(folder)
        os.sync()


def prepare(setup: Setup) -> Comparison:
    def time_both(tensors: int, side: int) -> Figures:
        options = ("--dir", setup.folder, "--tensors", tensors, "--bytes", 4 * tensors * side**2)
        report = setup.report(RANKS, "bench", "checkpoint", *options, "--rounds", 1)
        figures: Figures = report["seconds"] | {"extra MiB": report["extra_bytes"] / MIB}
        return figures | time_dcp(setup.folder, tensors, side)

    return Comparison(
        "Seconds for 2 GiB in 128 tensors, and for 5,000 small ones of 16 KiB",
        lambda _: time_both(128, 2048) | labelled("small: ", time_both(5000, 64)),
        TARGETS,
    )
