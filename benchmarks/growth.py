"""Time and memory for each unit of work, at ten times the corpus, vocabulary and checkpoint."""

import gzip
import re
import shutil
from pathlib import Path

from harness import MIB, Comparison, Figures, Setup, Target, gcide, labelled, run

FACTOR = 10
MOST_GROWTH = 1.3


def write_corpora(folder: Path) -> None:
    """GCIDE; ten copies of it; and ten copies that have no word in common."""
    text = gzip.decompress(gcide().read_bytes()).lower()
    (folder / "base.txt").write_bytes(text)
    (folder / "corpus.txt").write_bytes(text * FACTOR)
    marked = re.sub(rb"[a-z]+", rb"\g<0>Q", text)
    with (folder / "vocabulary.txt").open("wb") as file:
        for copy in range(FACTOR):
            file.write(marked.replace(b"Q", bytes([ord("a") + copy])))


def prepare(setup: Setup) -> Comparison:
    folder = setup.folder
    write_corpora(folder)

    def train(name: str, min_count: int, sample: float, epochs: int) -> Figures:
        pack = ("data", "pack", folder / f"{name}.txt", "--out", folder / "packed", "--json")
        packing = run(*setup.command(2, *pack, "--min-count", min_count))
        tokens = packing.json()["tokens"]
        lines = len((folder / "packed/vocabulary.tsv").read_bytes().splitlines())
        options = ("--data", folder / "packed", "--out", folder / "run", "--sample", sample)
        training = run(*setup.command(2, "train", *options, "--epochs", epochs, "--json"))
        for output in ("packed", "run"):
            shutil.rmtree(folder / output)
        exchange = setup.report(2, "bench", "exchange", "--rows", 2 * lines, "--ids", 16384)
        return {
            "ns to pack a byte": packing.seconds * 1e9 / (folder / f"{name}.txt").stat().st_size,
            "ns to train on a word": 1e9 / training.json()["words_per_second"],
            "KiB for a vocabulary word": training.peak_bytes / lines / 1024,
            "bytes for a token": training.peak_bytes / tokens,
            "ns to gather a random row": exchange["seconds"]["gather"] * 1e9 / 16384,
        }

    def checkpoint(tensors: int) -> Figures:
        size = tensors * 16 * MIB
        options = ("--dir", folder, "--bytes", size, "--tensors", tensors, "--rounds", 1)
        report = setup.report(2, "bench", "checkpoint", *options)
        tasks = ("save", "raw_write", "load", "raw_read")
        figures = {f"s/GiB, {task}": report["seconds"][task] * 2**30 / size for task in tasks}
        return figures | {"extra MiB/GiB": max(report["extra_bytes"], MIB) * 1024 / size}

    def take_round(_: int) -> Figures:
        # The options keep the same words, and thin them out alike.
        return (
            train("base", 5, 1e-3, 2)
            | labelled("10x corpus: ", train("corpus", 5 * FACTOR, 1e-3, 1))
            | labelled("10x vocabulary: ", train("vocabulary", 5, 1e-3 / FACTOR, 1))
            | checkpoint(13)
            | labelled("10x checkpoint: ", checkpoint(13 * FACTOR))
        )

    of_training = ["ns to pack a byte", "ns to train on a word"]
    groups = [
        ("corpus", [*of_training, "bytes for a token"], []),
        ("vocabulary", [*of_training, "KiB for a vocabulary word"], ["ns to gather a random row"]),
        (
            "checkpoint",
            ["s/GiB, save", "s/GiB, load", "extra MiB/GiB"],
            ["s/GiB, raw_write", "s/GiB, raw_read"],
        ),
    ]
    targets = [
        Target(f"10x {what}: {name}", name, most=MOST_GROWTH if name in own else None)
        for what, own, limits in groups
        for name in own + limits
    ]
    return Comparison("On 2 ranks", take_round, targets)
