"""Runs Weft beside its peers and the plain limits, and prints medians, spreads and ratios.

Exits 1 if a target is missed. docs/performance.md says what each comparison does and needs.
"""

import argparse
import dataclasses
import importlib
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness import ROOT, Comparison, Setup, run

TOPICS = ["training", "growth", "collectives", "dense", "exchange", "data", "checkpoint", "convert"]
TOPICS += ["tiers", "keyed", "records", "refresh"]
TOPICS += ["graphs"]  # left out by default, unless its data is given
TOPICS += ["gpt", "bindings"]  # these need the Python package
TOPICS += ["tokenizing", "batches", "network"]  # the last needs root


def measure(comparison: Comparison, rounds: int) -> dict[str, Any]:
    taken = [comparison.take_round(number) for number in range(rounds)]
    medians = {name: statistics.median(each[name] for each in taken) for name in taken[0]}
    print(f"{comparison.units}\n{'':52}{'median':>10}{'least':>10}{'most':>10}")
    for name, median in medians.items():
        values = [each[name] for each in taken]
        print(f"  {name:50}{median:10.4g}{min(values):10.4g}{max(values):10.4g}")
    ratios = []
    for target in comparison.targets:
        value = target.value(medians)
        values = [target.value(each) for each in taken]
        name = f"{target.top} / {target.bottom}" if target.bottom else target.top
        bound = f"at least {target.least:.3g}" if target.least is not None else "no target"
        bound = f"at most {target.most:.3g}" if target.most is not None else bound
        verdict = "" if target.is_met(value) else ": MISSED"
        print(f"{name} = {value:.3f} ({min(values):.3f} to {max(values):.3f}); {bound}{verdict}")
        ratios.append(vars(target) | {"value": value, "rounds": values, "is_met": not verdict})
    return {"rounds": taken, "ratios": ratios}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"some of {', '.join(TOPICS)}; by default all")
    parser.add_argument("--weft", type=Path, default=ROOT / "build/release/bin/weft")
    parser.add_argument("--threaded-weft", type=Path, help="a build on OpenMP, to time threads")
    parser.add_argument("--other-weft", type=Path, help="another build of weft, to compare with")
    parser.add_argument("--blogcatalog", type=Path, help="blogcatalog.mat, for the topic graphs")
    parser.add_argument("--dir", type=Path, default=Path(), help="on the file system to time")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", type=Path, help="also write the figures here, for plot.py")
    given = parser.parse_args()
    if unknown := set(given.topics) - set(TOPICS):
        parser.error(f"no topic {', '.join(unknown)}; choose from {', '.join(TOPICS)}")
    os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
    os.environ.update(GLOO_SOCKET_IFNAME="lo", TOKENIZERS_PARALLELISM="false")
    # gensim is fastest when BLAS picks its own kernels and starts no threads.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)

    print(run(given.weft, "--version").output)
    if given.other_weft:
        print("compared with", run(given.other_weft, "--version").output)
    results = {}
    for topic in given.topics or [name for name in TOPICS if name != "graphs" or given.blogcatalog]:
        print(f"\n=== {topic}", flush=True)
        with tempfile.TemporaryDirectory(dir=given.dir) as folder:
            setup = Setup(given.weft, given.threaded_weft, Path(folder).resolve(), given.other_weft)
            setup = dataclasses.replace(setup, blogcatalog=given.blogcatalog)
            results[topic] = measure(importlib.import_module(topic).prepare(setup), given.rounds)
        if given.json:
            given.json.write_text(json.dumps(results))
    return int(not all(one["is_met"] for result in results.values() for one in result["ratios"]))


if __name__ == "__main__":
    sys.exit(main())
