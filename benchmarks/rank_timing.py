"""For comparisons that run themselves under mpiexec, with the Python package."""

import json
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from harness import Figures, run

import weft


class Timer:
    def __init__(self) -> None:
        self.world = weft.init(catch_stop_signals=False)
        self.seconds: dict[str, list[float]] = defaultdict(list)

    def time(self, name: str, work: Callable[..., object], *arguments: object) -> None:
        """By the slowest rank."""
        self.world.barrier()
        start = time.perf_counter()
        work(*arguments)
        self.seconds[name].append(max(self.world.all_gather_values(time.perf_counter() - start)))

    def report(self, warm_ups: int) -> None:
        """Prints the median of each, in milliseconds."""
        medians = {
            name: 1e3 * statistics.median(all[warm_ups:]) for name, all in self.seconds.items()
        }
        if self.world.rank == 0:
            print(json.dumps(medians))


def run_on_two_ranks(script: str, folder: Path) -> Figures:
    figures: Figures = run("mpiexec", "-n", 2, sys.executable, script, folder).json()
    return figures
