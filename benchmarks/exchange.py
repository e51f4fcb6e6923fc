"""Sparse exchange beside PyTorch on gloo, FBGEMM and a local gather."""

import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.distributed as dist
import torch.multiprocessing
from harness import MIB, Comparison, Figures, Setup, Target, labelled

RANKS, ROWS, DIM, IDS, BAG_SIZE, ZIPF = 2, 4_000_000, 128, 65_536, 16, 1.05


def draw_ids(zipf: float) -> torch.Tensor:
    """The law that `weft bench exchange` draws from."""
    if zipf == 0:
        return torch.randint(ROWS, (IDS,))
    uniform = torch.rand(IDS, dtype=torch.float64)
    place = (1 + uniform * ((ROWS + 1) ** (1 - zipf) - 1)) ** (1 / (1 - zipf))
    ids: torch.Tensor = place.long() * 2_654_435_761 % ROWS
    return ids


def median_ms(work: Callable[[torch.Tensor], object], zipf: float = 0) -> float:
    seconds = []
    for _ in range(9):
        ids = draw_ids(zipf)
        if dist.is_initialized():
            dist.barrier()
        start = time.perf_counter()
        work(ids)
        seconds.append(time.perf_counter() - start)
    return 1e3 * statistics.median(seconds[2:])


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

    times = {
        "gloo pull": median_ms(pull),
        "gloo push": median_ms(push),
        "gloo zipf pull": median_ms(pull, ZIPF),
    }
    if rank == 0:
        (folder / "times.json").write_text(json.dumps(times))
    dist.destroy_process_group()


def time_gloo() -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(gloo_rank, (Path(folder),), RANKS)
        times: Figures = json.loads((Path(folder) / "times.json").read_text())
        return times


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


def prepare(setup: Setup) -> Comparison:
    torch.set_num_threads(1)
    peer, peer_step = pooled_peer()

    def time_weft(ranks: int, *options: object) -> Figures:
        report = setup.report(ranks, "bench", "exchange", *options)
        figures = {name: 1e3 * seconds for name, seconds in report["seconds"].items()}
        return figures | {"Views": report["allocations"], "MiB": report["extra_bytes"] / MIB}

    def take_round(_: int) -> Figures:
        return (
            time_weft(RANKS)
            | time_gloo()
            | labelled("zipf ", time_weft(RANKS, "--zipf", ZIPF))
            | labelled("tenfold ", time_weft(RANKS, "--ids", 10 * IDS, "--rounds", 3))
            | labelled("one rank ", time_weft(1))
            | {peer: median_ms(peer_step)}
        )

    targets = [
        Target("gloo pull", "pull", 5, title="Sparse pull / PyTorch on gloo"),
        Target("gather", "pull", 0.8, title="Sparse pull / local gather"),
        Target("gloo zipf pull", "zipf pull", 10, title="Sparse pull, Zipf / gloo"),
        Target("gloo push", "push", 3, title="Sparse push / gloo"),
        Target(peer, "one rank pooled_step", 2, title=f"Pooled table step / {peer}"),
        Target("step_units", "step", most=0.15),
        Target("zipf step_units", "zipf step", most=0.15),
        Target("pooled_step_units", "pooled_step", most=0.15),
        Target("tenfold step", "step", most=13),
        Target("tenfold MiB", "MiB", most=13),
        *(Target(f"{label}Views", most=0) for label in ("", "zipf ", "tenfold ", "one rank ")),
    ]
    return Comparison("Milliseconds; Views allocated in timed steps; MiB", take_round, targets)
