"""Batches of records beside a plain copy of as many bytes, and packing them from CSV."""

from harness import Comparison, Figures, Setup, Target, labelled

RECORDS = 2**24
TARGETS = [
    Target(f"{table}, {epoch}", f"{table}, copy", 0.5)
    for table in ("ratings", "with_lists")
    for epoch in ("first_epoch", "later_epoch")
]


def prepare(setup: Setup) -> Comparison:
    def take_round(_: int) -> Figures:
        report = setup.report(1, "bench", "data", "--dir", setup.folder, "--records", RECORDS)
        figures: Figures = {}
        for table, rates in report["records_per_second"].items():
            figures |= labelled(f"{table}, ", {task: rate / 1e6 for task, rate in rates.items()})
        return figures

    return Comparison("M records/s", take_round, TARGETS)
