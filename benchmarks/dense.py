"""Gradient sums, exact sums and resharding beside plain forms, and AdamW beside PyTorch's ZeRO."""

import statistics
import tempfile
import time
from pathlib import Path

import torch
import torch.distributed as dist
import torch.multiprocessing
from harness import MIB, Comparison, Figures, Setup, Target, labelled, run
from torch.distributed.optim import ZeroRedundancyOptimizer

RANKS, FLOATS, TENSORS, ROUNDS = 2, 16 * MIB, 50, 9

VARIANTS = {
    "default": {},
    "bucket view": {"parameters_as_bucket_view": True},
    "bucket view, fused": {"parameters_as_bucket_view": True, "fused": True},
}


def zero_rank(rank: int, folder: Path, variant: str) -> None:
    """One all-reduce of gradients that already lie in one buffer, as DDP's best case has them."""
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/rendezvous", rank=rank, world_size=RANKS)
    torch.manual_seed(0)
    gradients = torch.empty(FLOATS)
    parameters = []
    for gradient in gradients.tensor_split(TENSORS):
        parameters.append(torch.nn.Parameter(torch.rand_like(gradient)))
        parameters[-1].grad = gradient
    optimizer = ZeroRedundancyOptimizer(parameters, torch.optim.AdamW, **VARIANTS[variant])
    seconds = []
    for _ in range(2 + ROUNDS):
        gradients.uniform_(-0.1, 0.1)
        dist.barrier()
        start = time.perf_counter()
        dist.all_reduce(gradients)
        optimizer.step()
        seconds.append(time.perf_counter() - start)
    if rank == 0:
        (folder / "time").write_text(str(1e3 * statistics.median(seconds[2:])))
    dist.destroy_process_group()


def time_zero(variant: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(zero_rank, (Path(folder), variant), RANKS)
        return float((Path(folder) / "time").read_text())


def prepare(setup: Setup) -> Comparison:
    def time_weft(ranks: int, *options: object) -> Figures:
        words = setup.command(ranks, "bench", "dense", *options, "--json")
        report = run(*words[:1], "--oversubscribe", *words[1:]).json()
        sent = {"bytes sent / plain": report["mean_sent_bytes"] / report["plain_sent_bytes"]}
        return {name: 1e3 * seconds for name, seconds in report["seconds"].items()} | sent

    def time_tree(microbatches: int, ranks: int) -> Figures:
        figures = time_weft(ranks, "--microbatches", microbatches, "--values", 1, "--rounds", 5)
        kept = {name: figures[name] for name in ("tree_sum", "plain_sum", "bytes sent / plain")}
        return labelled(f"{microbatches} on {ranks} ", kept)

    def take_round(_: int) -> Figures:
        zero = {f"ZeRO, {variant}": time_zero(variant) for variant in VARIANTS}
        return time_weft(RANKS) | zero | time_tree(12, 2) | time_tree(64, 7)

    targets = [
        Target("tree_sum", "plain_sum", most=1.1),
        Target("12 on 2 tree_sum", "12 on 2 plain_sum", most=2),
        Target("64 on 7 tree_sum", "64 on 7 plain_sum", most=2),
        Target("ZeRO, default", "adamw", 3),
        Target("ZeRO, bucket view", "adamw", 3),
        Target("ZeRO, bucket view, fused", "adamw"),
        Target("exact_sum", "rounded_sum", most=2),
        Target("exact_dot", "rounded_dot", most=2),
        Target("all_to_all", "reshard", 0.7),
    ]
    return Comparison("Milliseconds", take_round, targets)
