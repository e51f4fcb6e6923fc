"""What the comparisons share. Each is a module with a function `prepare(setup) -> Comparison`."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
MIB = 2**20

Figures = dict[str, float]


@dataclass(frozen=True)
class Setup:
    weft: Path
    threaded_weft: Path | None
    folder: Path  # empty, and removed afterwards
    other_weft: Path | None = None  # an earlier release, to compare with
    blogcatalog: Path | None = None

    def command(self, ranks: int, *arguments: object) -> list[object]:
        return ["mpiexec", "-n", ranks, self.weft, *arguments]

    def report(self, ranks: int, *arguments: object) -> Any:
        return run(*self.command(ranks, *arguments, "--json")).json()


@dataclass(frozen=True)
class Target:
    """A bound on one median divided by another, or on the first alone."""

    top: str
    bottom: str | None = None
    least: float | None = None
    most: float | None = None
    title: str | None = None  # those that have one are plotted

    def value(self, medians: Figures) -> float:
        return medians[self.top] / (medians[self.bottom] if self.bottom else 1)

    def is_met(self, value: float) -> bool:
        return (self.least is None or value >= self.least) and (
            self.most is None or value <= self.most
        )


@dataclass(frozen=True)
class Comparison:
    units: str
    # Times Weft, its peers and the plain limit in turn, because the speed of a machine drifts.
    take_round: Callable[[int], Figures]
    targets: list[Target]


@dataclass(frozen=True)
class Finished:
    seconds: float
    peak_bytes: int  # of its largest process
    output: str

    def json(self) -> Any:
        return json.loads(self.output)


def run(*command: object, threads: int = 1) -> Finished:
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    with tempfile.TemporaryFile() as out, tempfile.NamedTemporaryFile() as log:
        # Through GNU time, since a child of this process would inherit its peak.
        words = ["time", "--format=%M", *map(str, command)]
        start = time.perf_counter()
        status = subprocess.call(words, stdout=out, stderr=log, env=environment)
        seconds = time.perf_counter() - start
        errors = Path(log.name).read_text(errors="replace")
        if status != 0:
            sys.exit(f"{' '.join(words[2:])} failed:\n{errors}")
        out.seek(0)
        return Finished(seconds, 1024 * int(errors.split()[-1]), out.read().decode().strip())


def gcide() -> Path:
    return Path(run(ROOT / "scripts/fetch-gcide").output)


def packed_gcide(setup: Setup) -> Path:
    packed = setup.folder / "packed"
    setup.report(1, "data", "pack", gcide(), "--out", packed)
    return packed


def labelled(label: str, figures: Figures) -> Figures:
    return {f"{label}{name}": value for name, value in figures.items()}
