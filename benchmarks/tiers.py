"""The local tier, increments and loads beside their limits, on 2 ranks."""

from harness import Comparison, Figures, Setup, Target

TARGETS = [
    Target("stall", "copy", most=1.1),
    Target("stall_and_polls", "copy"),
    Target("table_stall", "table_copy", most=1.1),
    Target("local_save", "bare_save", most=1.3),
    Target("local_async_save", "bare_save", most=1.3),
    Target("restore", "local_read", most=2),
    Target("increment_bytes", "full_save_bytes", most=0.02),
    Target("increment", "full_save", most=0.05),
    Target("tracked_step", "step", most=1.02),
    Target("tracked_step_before", "step_before"),
    Target("raw_read", "load", 0.8),
    Target("raw_read", "load_columns", 0.8),
]


def prepare(setup: Setup) -> Comparison:
    def take_round(_: int) -> Figures:
        report = setup.report(2, "bench", "tiers", "--dir", setup.folder)
        figures: Figures = report["seconds"]
        return figures | {name: report[name] for name in ("increment_bytes", "full_save_bytes")}

    return Comparison(
        "Seconds for 512 MiB in 32 tensors, and for a table of 10M rows of 16", take_round, TARGETS
    )
