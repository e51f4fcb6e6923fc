"""examples/python/train_gpt.py beside DDP, PyTorch's AdamW and DCP, in the same 2 processes."""

import contextlib
import os
import runpy
import shutil
import sys
from pathlib import Path
from typing import Any

import torch
import torch.distributed.checkpoint as dcp
from harness import ROOT, Comparison, Setup, Target
from rank_timing import Timer, run_on_two_ranks
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict

import weft
import weft.torch

EXAMPLE = runpy.run_path(str(ROOT / "examples/python/train_gpt.py"))
CONTEXT, BATCH, MICROBATCHES = (EXAMPLE[name] for name in ("CONTEXT", "BATCH", "MICROBATCHES"))


def make_model() -> Any:
    torch.manual_seed(0)
    return EXAMPLE["Gpt"](257, 256, 4, 0.1)


class WithDdp:
    def __init__(self, fused: bool) -> None:
        self.model = torch.nn.parallel.DistributedDataParallel(
            make_model(), gradient_as_bucket_view=fused
        )
        self.optimizer = torch.optim.AdamW(self.model.parameters(), fused=fused or None)

    def step(self, batches: torch.Tensor) -> None:
        self.optimizer.zero_grad()
        own = batches.chunk(weft.world().size)[weft.world().rank]
        for number, tokens in enumerate(own, 1):
            with contextlib.nullcontext() if number == len(own) else self.model.no_sync():
                (self.model(tokens) / len(own)).backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimizer.step()

    def state_dict(self) -> dict[str, Any]:
        model, optimizer = get_state_dict(self.model, self.optimizer)
        return {"model": model, "optimizer": optimizer}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        set_state_dict(
            self.model,
            self.optimizer,
            model_state_dict=state["model"],
            optim_state_dict=state["optimizer"],
        )


def write_plainly(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        os.fsync(file.fileno())


def main(folder: Path) -> None:
    timer = Timer()
    weft.torch.init_process_group()
    model, ddp, fused = make_model(), WithDdp(False), WithDdp(True)
    optimizer = weft.torch.AdamW(model.named_parameters(), max_norm=1.0)
    state = {"model": model, "optimizer": optimizer}
    batches = torch.randint(256, (MICROBATCHES, BATCH // MICROBATCHES, CONTEXT + 1))
    share = os.urandom(sum(12 * p.numel() for p in model.parameters()) // timer.world.size)

    def step() -> None:
        for m in optimizer.microbatches(MICROBATCHES):
            (model(batches[m]) / MICROBATCHES).backward()
        optimizer.step()

    for _ in range(23):
        timer.time("step", step)
        timer.time("DDP step", ddp.step, batches)
        timer.time("DDP step, fused", fused.step, batches)
    for number in range(23):
        ours, theirs = folder / f"weft-{number}", folder / f"dcp-{number}"
        timer.time("save", weft.save_checkpoint, ours, state)
        timer.time("DCP save", lambda at: dcp.save({"app": ddp}, checkpoint_id=at), theirs)
        timer.time("write and fsync", write_plainly, folder / f"{number}-{timer.world.rank}", share)
        timer.time("load", weft.load_checkpoint, ours, state)
        timer.time("DCP load", lambda at: dcp.load({"app": ddp}, checkpoint_id=at), theirs)
    timer.report(2)


def prepare(setup: Setup) -> Comparison:
    def take_round(number: int) -> dict[str, float]:
        folder = setup.folder / str(number)
        folder.mkdir()
        figures = run_on_two_ranks(__file__, folder)
        shutil.rmtree(folder)
        os.sync()
        return figures

    targets = [
        Target("DDP step", "step", 1),
        Target("DDP step, fused", "step"),
        Target("DCP save", "save"),
        Target("write and fsync", "save", 0.9),
        Target("DCP load", "load", 3),
    ]
    return Comparison("Milliseconds", take_round, targets)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
