"""Training on two nodes with a slow link, which are network namespaces, beside estimate.py."""

import json
import os
import shutil
from pathlib import Path

import estimate
from harness import ROOT, Comparison, Figures, Setup, Target, labelled, packed_gcide, run

RANKS_PER_NODE, SAMPLES, GBIT_PER_S = 8, 16, 1
STEPS = (10, 60)


def prepare(setup: Setup) -> Comparison:
    packed, out = packed_gcide(setup), setup.folder / "run"

    def totals(weft: Path, levels: str, steps: int) -> tuple[float, float]:
        launcher = (ROOT / "benchmarks/two-nodes", RANKS_PER_NODE, f"{GBIT_PER_S}gbit")
        options = ("--data", packed, "--out", out, "--batch", 2 * RANKS_PER_NODE * SAMPLES)
        ending = ("--checkpoint-every", 999, "--stop-after", steps, "--json")
        command = (*launcher, weft.resolve(), "train", *options, *ending)
        report, link = run("env", f"WEFT_EXCHANGE_LEVELS={levels}", *command).output.splitlines()
        shutil.rmtree(out)
        return json.loads(report)["seconds"], int(link.split()[-1])

    def in_a_step(weft: Path, levels: str = "auto") -> Figures:
        """The difference of two runs, to leave out starting and saving."""
        short, long = (totals(weft, levels, steps) for steps in STEPS)
        steps = STEPS[1] - STEPS[0]
        return {"ms": 1e3 * (long[0] - short[0]) / steps, "MB": (long[1] - short[1]) / steps / 1e6}

    def estimated() -> Figures:
        work = estimate.measure(setup, packed, SAMPLES, RANKS_PER_NODE)
        parts = estimate.step_us(work, estimate.Machine(node_gb_per_s=GBIT_PER_S / 8), nodes=2)
        link = parts.pop("bandwidth")
        ranks_per_core = max(2 * RANKS_PER_NODE / len(os.sched_getaffinity(0)), 1)
        return {
            "ms": (link + ranks_per_core * sum(parts.values())) / 1e3,
            "MB": 2 * estimate.bytes_leaving_a_node(work, nodes=2) / 1e6,
        }

    def take_round(_: int) -> Figures:
        figures = labelled("Weft, ", in_a_step(setup.weft))
        if setup.other_weft:
            figures |= labelled("other, ", in_a_step(setup.other_weft))
        figures |= labelled("one level, ", in_a_step(setup.weft, "1"))
        return figures | labelled("estimate, ", estimated())

    targets = [Target(f"estimate, {unit}", f"Weft, {unit}", 0.8, 1.25) for unit in ("MB", "ms")]
    targets.append(Target("Weft, MB", "one level, MB"))
    if setup.other_weft:
        targets.append(Target("Weft, MB", "other, MB", most=0.6))
        targets.append(
            Target("other, ms", "Weft, ms", 1.5, title="Training on a slow link / other")
        )
    return Comparison("A step's milliseconds, and MB on the link", take_round, targets)
