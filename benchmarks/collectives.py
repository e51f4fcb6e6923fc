"""Weft's collectives beside bare MPI calls, on 2 ranks."""

from harness import Comparison, Figures, Setup, Target

NAMES = [
    "all_reduce",
    "all_gather",
    "reduce_scatter",
    "all_to_all",
    "broadcast",
    "reduce",
    "send_receive",
]
LARGE_BYTES = 64 << 10


def prepare(setup: Setup) -> Comparison:
    def take_round(_: int) -> Figures:
        report = setup.report(2, "bench", "collectives", "--rounds", 101)
        figures: Figures = {}
        for name, rows in report["axes"][0]["collectives"].items():
            times = [
                (row["bytes"], row["microseconds"], row["bare_mpi_microseconds"]) for row in rows
            ]
            figures |= {
                f"{name}, us at 16 B": rows[0]["microseconds"],
                f"{name}, bus GB/s at 16 MiB": rows[-1]["bus_gb_per_s"],
                f"{name}, most us added": max(a - b for size, a, b in times if size < LARGE_BYTES),
                f"{name}, worst ratio": max(a / b for size, a, b in times if size >= LARGE_BYTES),
            }
        return figures

    targets = [Target(f"{name}, most us added", most=1) for name in NAMES]
    targets += [Target(f"{name}, worst ratio", most=1.05) for name in NAMES]
    return Comparison("Added below 64 KiB; times over bare MPI's from there", take_round, targets)
