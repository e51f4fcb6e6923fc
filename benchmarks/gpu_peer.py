"""PyTorch on the workloads that scripts/gpu-check times. Prints median seconds as JSON.

It runs under mpiexec, and exits 77 if there is no PyTorch for the device.
"""

import argparse
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

try:
    import torch
    import torch.distributed as dist
    import torch.distributed.checkpoint as dcp
except ImportError:
    print(f"{sys.executable} has no PyTorch; WEFT_PYTHON may name one that has.")
    sys.exit(77)

DIM, BAG_SIZE, TENSORS, BATCH, BLOCK_SIZE = 128, 16, 16, 32, 2049
RANK = int(os.environ.get("OMPI_COMM_WORLD_RANK") or os.environ.get("PMI_RANK", "0"))
RANKS = int(os.environ.get("OMPI_COMM_WORLD_SIZE") or os.environ.get("PMI_SIZE", "1"))

Tasks = dict[str, Callable[[], object]]


def exchange(given: argparse.Namespace, device: torch.device) -> Tasks:
    """PyTorch has no row-wise Adagrad, so this takes its plain one, on sparse gradients."""
    weight = torch.rand(given.rows, DIM, device=device, requires_grad=True)
    optimizer = torch.optim.Adagrad([weight])
    draws = iter(torch.randint(given.rows, (64, given.ids), device=device))
    offsets = torch.arange(0, given.ids, BAG_SIZE, device=device)

    def update(rows: torch.Tensor) -> None:
        optimizer.zero_grad()
        rows.backward(rows.detach())
        optimizer.step()

    functional = torch.nn.functional
    return {
        "gather": lambda: weight.detach().index_select(0, next(draws)),
        "step": lambda: update(functional.embedding(next(draws), weight, sparse=True)),
        "pooled_step": lambda: update(
            functional.embedding_bag(next(draws), weight, offsets, mode="sum", sparse=True)
        ),
    }


def checkpoint(given: argparse.Namespace, device: torch.device) -> Tasks:
    size = given.bytes // TENSORS // 4
    state = {str(index): torch.rand(size, device=device) for index in range(TENSORS)}
    path = given.folder / "dcp"
    return {
        "save": lambda: dcp.save(state, checkpoint_id=path),
        "load": lambda: dcp.load(state, checkpoint_id=path),
    }


def data(given: argparse.Namespace, device: torch.device) -> Tasks:
    """Shuffled blocks of 16-bit tokens, from memory, as a batch of 64-bit ones on the device."""
    shape = (given.tokens // BLOCK_SIZE, BLOCK_SIZE)
    blocks = torch.randint(30_000, shape, dtype=torch.int16)
    return {"batch": lambda: blocks[torch.randint(len(blocks), (BATCH,))].to(device).long()}


def collectives(given: argparse.Namespace, device: torch.device) -> Tasks:
    backend = "nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, f"file://{given.folder}/ranks", rank=RANK, world_size=RANKS)
    values = torch.zeros(given.bytes // 4, device=device)
    return {"all_reduce": lambda: dist.all_reduce(values)}


def median_seconds(work: Callable[[], object], device: torch.device) -> float:
    seconds = []
    for _ in range(7):
        start = time.perf_counter()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[2:])


def main() -> None:
    benchmarks = {one.__name__: one for one in (exchange, checkpoint, data, collectives)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--device", choices=["cpu", "cuda"], required=True)
    parser.add_argument("--folder", type=Path, required=True)
    for size in ("--rows", "--ids", "--bytes", "--tokens"):
        parser.add_argument(size, type=int)
    given = parser.parse_args()

    device = torch.device(given.device)
    if device.type == "cpu":
        torch.set_num_threads(1)
    elif torch.cuda.is_available():
        torch.cuda.set_device(RANK % torch.cuda.device_count())
    else:
        print(f"PyTorch {torch.__version__} cannot use the GPU.")
        sys.exit(77)
    tasks = benchmarks[given.benchmark](given, device)
    seconds = {name: median_seconds(work, device) for name, work in tasks.items()}
    if RANK == 0:
        print(json.dumps(seconds), flush=True)
    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
