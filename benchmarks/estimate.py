"""Estimates a training step on many nodes, from bytes and times that it measures on this one.

Open MPI's monitoring counts the bytes. The network is assumed: see the options.
"""

import argparse
import math
import os
import shutil
import tempfile
from pathlib import Path

from harness import ROOT, Setup, gcide, run

SAMPLES = 16  # of each rank, in a step
BLOCK = 256
# In a step: exchanges in which every rank has a message for every other (counts, ids, rows, units
# and sums, for each table), and small agreements.
EXCHANGES, AGREEMENTS = 10, 10


def bytes_in_a_step(setup: Setup, ranks: int) -> float:
    """That a rank sends to others: the difference of two runs, to leave out starting and saving."""

    def total(steps: int) -> int:
        monitor = {"enable": 1, "enable_output": 3, "filename": setup.folder / "sent"}
        command: list[object] = ["mpiexec", "-n", ranks, "--oversubscribe"]
        command += ["--mca", "pml", "ob1,monitoring", "-x", "WEFT_SHARED_MEMORY=0"]
        for name, value in monitor.items():
            command += ["--mca", f"pml_monitoring_{name}", value]
        options = ("--data", setup.folder / "packed", "--out", setup.folder / "run")
        run(
            *command,
            setup.weft,
            "train",
            *options,
            "--batch",
            SAMPLES * ranks,
            "--stop-after",
            steps,
        )
        shutil.rmtree(setup.folder / "run")
        logs = [(setup.folder / f"sent.{rank}.prof").read_text() for rank in range(ranks)]
        lines = [line for log in logs for line in log.splitlines() if line.startswith("E\t")]
        return sum(int(line.split()[3]) for line in lines)

    return (total(60) - total(10)) / 50 / ranks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weft", type=Path, default=ROOT / "build/release/bin/weft")
    parser.add_argument("--ranks-per-node", type=int, default=32)
    parser.add_argument("--node-gb-per-s", type=float, default=25)
    parser.add_argument("--latency-us", type=float, default=2)
    parser.add_argument("--message-us", type=float, default=0.5, help="a rank's time for each")
    given = parser.parse_args()
    os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")

    with tempfile.TemporaryDirectory() as folder:
        setup = Setup(given.weft, None, Path(folder))
        setup.report(1, "data", "pack", gcide(), "--out", setup.folder / "packed")
        for ranks in (2, 4, 8):
            sent = bytes_in_a_step(setup, ranks)
            whole = sent * ranks / (ranks - 1)
            print(f"{ranks} ranks: each sends {sent / 1e6:.2f} MB, of {whole / 1e6:.2f} in all")
        options = ("--data", setup.folder / "packed", "--out", setup.folder / "run", "--epochs", 2)
        report = setup.report(2, "train", *options, "--batch", 2 * SAMPLES)
        compute = 1e6 * report["seconds"] / report["step"]
    print(f"A step takes {compute / 1e3:.2f} ms on 2 ranks. Estimates, in ms:")
    print("ranks  compute  bandwidth  messages  latency  efficiency  M tokens/s")
    for ranks in (8, 64, 256, 1024, 4096):
        # CostModel's alpha + beta * bytes * (n - 1) / n, for the bytes that leave a node.
        on_node = min(ranks, given.ranks_per_node)
        beta = on_node / (given.node_gb_per_s * 1e3)
        parts = [
            compute,
            beta * whole * (ranks - on_node) / ranks,
            EXCHANGES * (ranks - 1) * given.message_us,
            (EXCHANGES + AGREEMENTS * math.log2(ranks)) * given.latency_us,
        ]
        cells = "".join(f"{part / 1e3:10.2f}" for part in parts)
        rate = ranks * SAMPLES * BLOCK / sum(parts)
        print(f"{ranks:4}{cells}{compute / sum(parts):11.0%}{rate:12.0f}")


if __name__ == "__main__":
    main()
