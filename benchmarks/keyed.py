"""Steps of a keyed table beside those of a table with numbered rows, at 10M keys."""

from harness import Comparison, Figures, Setup, Target, labelled, run

CASES = [(1, 64), (2, 64), (2, 16)]  # ranks, and floats in a row


def _label(ranks: int, dim: int) -> str:
    return f"{ranks} ranks, {dim} floats: "


def prepare(setup: Setup) -> Comparison:
    def take_round(_: int) -> Figures:
        figures: Figures = {}
        for ranks, dim in CASES:
            own = run(
                "mpiexec", "-n", ranks, setup.weft.with_name("keyed_steps"), 10**7, dim
            ).json()
            own["extra_bytes"] = own["keyed_bytes"] - own["table_bytes"]
            figures |= labelled(_label(ranks, dim), own)
        return figures

    targets = []
    for label in (_label(*case) for case in CASES):
        targets += [
            Target(f"{label}{kind}_{law}", f"{label}table_{law}", most=1.3)
            for kind in ("keyed", "patterned")
            for law in ("uniform", "zipf")
        ]
        targets += [Target(f"{label}extra_bytes", most=32)]
        targets += [Target(f"{label}keyed_fill", f"{label}table_fill")]
    return Comparison(
        "Seconds for 65,536 ids on each rank, and bytes for a row", take_round, targets
    )
