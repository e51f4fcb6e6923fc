"""Weft's sparse exchange beside PyTorch on gloo, and FBGEMM; exits 1 on a missed target."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
import torch.multiprocessing

RANKS, ROWS, DIM, IDS, BAG_SIZE, ZIPF = 2, 4_000_000, 128, 65_536, 16, 1.05


def draw_ids(zipf: float) -> torch.Tensor:
    """The law that `weft bench exchange` draws from."""
    if zipf == 0:
        return torch.randint(ROWS, (IDS,))
    uniform = torch.rand(IDS, dtype=torch.float64)
    place = (1 + uniform * ((ROWS + 1) ** (1 - zipf) - 1)) ** (1 / (1 - zipf))
    ids: torch.Tensor = place.long() * 2_654_435_761 % ROWS
    return ids


def median_seconds(work: Callable[[torch.Tensor], object], zipf: float = 0) -> float:
    seconds = []
    for _ in range(9):
        ids = draw_ids(zipf)
        if dist.is_initialized():
            dist.barrier()
        start = time.perf_counter()
        work(ids)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[2:])


def gloo_rank(rank: int, folder: Path) -> None:
    """Three all-to-alls for each call: counts, ids and rows."""
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/rendezvous", rank=rank, world_size=RANKS)
    shard, values = torch.rand(ROWS // RANKS, DIM), torch.rand(IDS, DIM)

    def swap(sent: torch.Tensor, sent_counts: list[int], counts: list[int]) -> torch.Tensor:
        received = sent.new_empty((sum(counts), *sent.shape[1:]))
        dist.all_to_all_single(received, sent, counts, sent_counts)
        return received

    def route(ids: torch.Tensor) -> tuple[torch.Tensor, list[int], list[int], torch.Tensor]:
        owners = ids % RANKS
        order = torch.argsort(owners, stable=True)
        counts = torch.bincount(owners, minlength=RANKS)
        sent, received = counts.tolist(), swap(counts, [1] * RANKS, [1] * RANKS).tolist()
        return order, sent, received, swap(ids[order], sent, received)

    def pull(ids: torch.Tensor) -> torch.Tensor:
        order, sent, received, asked = route(ids)
        rows = swap(shard.index_select(0, asked // RANKS), received, sent)
        return torch.empty_like(rows).index_copy_(0, order, rows)

    def push(ids: torch.Tensor) -> torch.Tensor:
        order, sent, received, _ = route(ids)
        return swap(values.index_select(0, order), sent, received)

    seconds = {
        "gloo pull": median_seconds(pull),
        "gloo push": median_seconds(push),
        "gloo zipf pull": median_seconds(pull, ZIPF),
    }
    if rank == 0:
        (folder / "seconds.json").write_text(json.dumps(seconds))
    dist.destroy_process_group()


def time_gloo() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(gloo_rank, (Path(folder),), RANKS)
        seconds: dict[str, float] = json.loads((Path(folder) / "seconds.json").read_text())
        return seconds


def pooled_peer() -> tuple[str, Callable[[torch.Tensor], object]]:
    offsets, gradients = torch.arange(0, IDS + 1, BAG_SIZE), torch.rand(IDS // BAG_SIZE, DIM)
    try:
        from fbgemm_gpu import split_table_batched_embeddings_ops_training as ops
    except (ImportError, OSError) as error:
        print(f"FBGEMM does not load ({error}); using EmbeddingBag and Adagrad")
        bag = torch.nn.EmbeddingBag(ROWS, DIM, mode="sum", sparse=True, include_last_offset=True)
        optimizer = torch.optim.Adagrad(bag.parameters())

        def step(ids: torch.Tensor) -> None:
            optimizer.zero_grad()
            bag(ids, offsets).backward(gradients)
            optimizer.step()

        return "EmbeddingBag", step
    table = ops.SplitTableBatchedEmbeddingBagsCodegen(
        [(ROWS, DIM, ops.EmbeddingLocation.HOST, ops.ComputeDevice.CPU)],
        optimizer=ops.OptimType.EXACT_ROWWISE_ADAGRAD,
    )
    return "FBGEMM", lambda ids: table(ids, offsets).backward(gradients)


def time_weft(weft: Path, ranks: int, label: str, *options: str) -> dict[str, Any]:
    command = ["mpiexec", "-n", str(ranks), str(weft), "bench", "exchange", "--json", *options]
    report = json.loads(subprocess.check_output(command))
    figures = report["seconds"] | {key: report[key] for key in ("allocations", "extra_bytes")}
    return {f"{label}{name}": value for name, value in figures.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weft", type=Path, default=Path("build/release/bin/weft"))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)

    peer, peer_step = pooled_peer()
    rounds = [
        time_weft(arguments.weft, RANKS, "")
        | time_gloo()
        | time_weft(arguments.weft, RANKS, "zipf ", "--zipf", str(ZIPF))
        | time_weft(arguments.weft, RANKS, "tenfold ", "--ids", str(10 * IDS), "--rounds", "3")
        | time_weft(arguments.weft, 1, "one rank ")
        | {peer: median_seconds(peer_step)}
        for _ in range(arguments.rounds)
    ]
    median = {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}
    for name, value in median.items():
        print(f"{name:32}{value:14.6g}   ({' '.join(f'{each[name]:.4g}' for each in rounds)})")

    missed = any(value != 0 for name, value in median.items() if name.endswith("allocations"))
    for top, bottom, least, most in [
        ("gloo pull", "pull", 5, None),
        ("gloo push", "push", 3, None),
        ("gather", "pull", 0.5, None),
        ("gloo zipf pull", "zipf pull", 10, None),
        (peer, "one rank pooled_step", 1, None),
        ("step_units", "step", None, 0.15),
        ("pooled_step_units", "pooled_step", None, 0.15),
        ("tenfold step", "step", None, 13),
        ("tenfold extra_bytes", "extra_bytes", None, 13),
    ]:
        ratio = median[top] / median[bottom]
        missed |= (least is not None and ratio < least) or (most is not None and ratio > most)
        print(f"{top} / {bottom} = {ratio:.3f}; the target is {least or most}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
