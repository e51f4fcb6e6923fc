"""Draws the ratios of `run.py --json`: python plot.py FIGURES.json PLOT.svg"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt


def main(figures: Path, plot: Path) -> None:
    results = json.loads(figures.read_text())
    ratios = [one for result in results.values() for one in result["ratios"] if one["title"]]
    plt.rcParams.update({"svg.fonttype": "none", "font.size": 9})
    figure, axes = plt.subplots(figsize=(8, 0.27 * len(ratios) + 0.9), layout="constrained")
    for row, one in enumerate(ratios):
        colour = "#2f7ed8" if one["is_met"] else "#d55e00"
        axes.plot([min(one["rounds"]), max(one["rounds"])], [row, row], color=colour, alpha=0.5)
        axes.plot(one["value"], row, "o", color=colour)
        if one["least"]:
            axes.plot(one["least"], row, "|", color="black", markersize=11)
        end = max(*one["rounds"], one["least"] or 0)
        axes.text(end * 1.1, row, f"{one['value']:.3g}x", va="center")
    axes.set_yticks(range(len(ratios)), [one["title"] for one in ratios])
    axes.set_xscale("log")
    ticks = [0.5, 1, 2, 5, 10, 20, 50, 100]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_xlabel("Ratio of speeds: median, range, and target (|). Orange misses it.")
    axes.axvline(1, color="grey", linewidth=0.5)
    axes.margins(x=0.1, y=0.03)
    axes.invert_yaxis()
    figure.savefig(plot, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
