"""Estimates a training step on many nodes, from bytes and times that it measures on this one.

Open MPI's monitoring counts the bytes. The network is assumed: see the options.
"""

import argparse
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, Setup, packed_gcide, run

BLOCK = 256
# In a step: the rounds between nodes, and the messages that a rank has for each peer there.
ROUNDS, MESSAGES = 4, 7


def bytes_for_owners(setup: Setup, packed: Path, samples: int) -> float:
    """All ids, rows and sums of so many samples, with each distinct row once.

    One of two ranks sends half of its own, and as much in answer to the other. The difference of
    two runs leaves out starting and saving.
    """

    def total(steps: int) -> int:
        monitor = {"enable": 1, "enable_output": 3, "filename": setup.folder / "sent"}
        command: list[object] = ["mpiexec", "-n", 2, "--mca", "pml", "ob1,monitoring"]
        command += ["-x", "WEFT_SHARED_MEMORY=0"]
        for name, value in monitor.items():
            command += ["--mca", f"pml_monitoring_{name}", value]
        options = ("--data", packed, "--out", setup.folder / "run", "--checkpoint-every", 999)
        run(*command, setup.weft, "train", *options, "--batch", 2 * samples, "--stop-after", steps)
        shutil.rmtree(setup.folder / "run")
        logs = [(setup.folder / f"sent.{rank}.prof").read_text() for rank in range(2)]
        lines = [line for log in logs for line in log.splitlines() if line.startswith("E\t")]
        return sum(int(line.split()[3]) for line in lines)

    return (total(22) - total(2)) / 20


@dataclass(frozen=True)
class Workload:
    samples: int  # of each rank, in a step
    ranks_per_node: int
    compute_us: float  # a step on two ranks of one node
    rank_bytes: float
    node_bytes: float  # after merging


def measure(setup: Setup, packed: Path, samples: int, ranks_per_node: int) -> Workload:
    options = ("--data", packed, "--out", setup.folder / "run", "--epochs", 2)
    report = setup.report(2, "train", *options, "--batch", 2 * samples)
    shutil.rmtree(setup.folder / "run")
    return Workload(
        samples,
        ranks_per_node,
        1e6 * report["seconds"] / report["step"],
        bytes_for_owners(setup, packed, samples),
        bytes_for_owners(setup, packed, samples * ranks_per_node),
    )


@dataclass(frozen=True)
class Machine:
    node_gb_per_s: float = 25  # each way
    memory_gb_per_s: float = 10  # of one rank
    latency_us: float = 2
    message_us: float = 0.5  # a rank's time for each


def bytes_leaving_a_node(work: Workload, nodes: int) -> float:
    return work.node_bytes * (nodes - 1) / nodes


def step_us(work: Workload, machine: Machine, nodes: int) -> dict[str, float]:
    """With two levels, in the alpha-beta model. Nothing overlaps."""
    # The measured step has half of a rank's rows go through memory. Now all do, and the merged too.
    copied = work.rank_bytes / 2 + work.node_bytes / work.ranks_per_node
    peers = work.ranks_per_node + nodes - 2
    return {
        "compute": work.compute_us,
        "merging": copied / (machine.memory_gb_per_s * 1e3),
        "bandwidth": bytes_leaving_a_node(work, nodes) / (machine.node_gb_per_s * 1e3),
        "messages": MESSAGES * peers * machine.message_us + ROUNDS * machine.latency_us,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weft", type=Path, default=ROOT / "build/release/bin/weft")
    parser.add_argument("--samples", type=int, default=16, help="of each rank, in a step")
    parser.add_argument("--ranks-per-node", type=int, default=32)
    for name, value in vars(Machine()).items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=float, default=value)
    given = parser.parse_args()
    machine = Machine(**{name: getattr(given, name) for name in vars(Machine())})
    os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")

    with tempfile.TemporaryDirectory() as folder:
        setup = Setup(given.weft, None, Path(folder))
        work = measure(setup, packed_gcide(setup), given.samples, given.ranks_per_node)
    print(f"A rank has {work.rank_bytes / 1e6:.2f} MB for owners, and a node", end=" ")
    print(f"{work.node_bytes / 1e6:.1f} MB after merging. Estimates, in ms:")
    print("ranks   compute   merging bandwidth  messages efficiency  M tokens/s")
    for nodes in (2, 8, 32, 128):
        ranks, parts = nodes * work.ranks_per_node, step_us(work, machine, nodes)
        whole = sum(parts.values())
        cells = "".join(f"{part / 1e3:10.2f}" for part in parts.values())
        rate = ranks * work.samples * BLOCK / whole
        print(f"{ranks:5}{cells}{work.compute_us / whole:11.0%}{rate:12.0f}")


if __name__ == "__main__":
    main()
