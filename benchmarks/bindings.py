"""Loaders and tables from Python, with the workloads of `weft bench`, beside that command."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch
from harness import Comparison, Figures, Setup, Target
from rank_timing import Timer, run_on_two_ranks

import weft
import weft.torch

TOKENS, BLOCK, BATCH = 2**28, 2049, 32
FILES = TOKENS // (1024 * BLOCK) // 2 * 2
STEPS = FILES * 1024 // (2 * BATCH)
ROWS, DIM, IDS, BAG = 4_000_000, 128, 65_536, 16


def time_loader(timer: Timer, folder: Path) -> None:
    for number in range(timer.world.rank, FILES, 2):
        ids = np.random.default_rng(number).integers(0, 50_000, 1024 * BLOCK, np.uint16)
        (folder / f"{number}.bin").write_bytes(ids.tobytes())
    timer.world.barrier()
    tokens = weft.Tokens(folder, dtype="uint16")

    def take_epoch(loader: weft.Loader, convert: bool) -> None:
        for _, batch in zip(range(STEPS), loader, strict=False):
            _ = torch.from_dlpack(batch.tokens) if convert else batch

    make_loader = partial(weft.Loader, tokens, block_size=BLOCK, global_batch=2 * BATCH, epochs=3)
    for seed in range(10):
        loader = make_loader(seed=seed)
        take_epoch(loader, False)
        timer.time("epoch", take_epoch, loader, False)
        timer.time("epoch as tensors", take_epoch, loader, True)
        loader = make_loader(seed=seed, for_training=True, end_token=0)
        take_epoch(loader, False)
        timer.time("epoch for training", take_epoch, loader, False)


def time_table(timer: Timer) -> None:
    module = weft.torch.EmbeddingBag(ROWS, DIM, weft.RowwiseAdagrad(), mode="sum", initial_range=1)
    table, offsets = module.table, torch.arange(0, IDS + 1, BAG)
    gradients = torch.rand(IDS // BAG, DIM) - 0.5

    def step(ids: torch.Tensor, bags: weft.Bags | None) -> None:
        plan = table.plan(ids)
        rows = table.pool(plan, bags) if bags else table.lookup(plan)
        table.accumulate(plan, gradients if bags else rows, bags)
        table.step()

    def step_module(ids: torch.Tensor) -> None:
        module(ids, offsets[:-1]).backward(gradients)
        module.step()

    torch.manual_seed(timer.world.rank)
    for _ in range(24):
        timer.time("step", step, torch.randint(ROWS, (IDS,)), None)
        timer.time("pooled step", step, torch.randint(ROWS, (IDS,)), weft.Bags(offsets))
        timer.time("EmbeddingBag step", step_module, torch.randint(ROWS, (IDS,)))


def prepare(setup: Setup) -> Comparison:
    def take_round(_: int) -> Figures:
        rate = setup.report(2, "bench", "data", "--dir", setup.folder)["tokens_per_second"]
        seconds = setup.report(2, "bench", "exchange")["seconds"]
        return run_on_two_ranks(__file__, setup.folder) | {
            "C++ epoch": 1e3 * STEPS * BATCH * BLOCK / rate["later_epoch"],
            "C++ step": 1e3 * seconds["step"],
            "C++ pooled step": 1e3 * seconds["pooled_step"],
        }

    targets = [
        Target("C++ epoch", "epoch", 0.9),
        Target("C++ epoch", "epoch as tensors"),
        Target("C++ epoch", "epoch for training"),
        Target("C++ step", "step", 0.9),
        Target("C++ pooled step", "pooled step", 0.9),
        Target("C++ pooled step", "EmbeddingBag step", 0.9),
    ]
    return Comparison("Milliseconds", take_round, targets)


if __name__ == "__main__":
    shared_timer = Timer()
    time_loader(shared_timer, Path(sys.argv[1]))
    time_table(shared_timer)
    shared_timer.report(3)
