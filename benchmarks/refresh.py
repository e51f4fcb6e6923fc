"""A model of one half of GCIDE that goes on with the other half, beside training anew.

The halves are alternate runs of 5,000 lines, so each has words that the other lacks.
"""

import gzip
import shutil
from pathlib import Path

from gensim.models import KeyedVectors
from harness import Comparison, Figures, Setup, Target, gcide, labelled
from training import scores_of

LINES_IN_A_RUN = 5000


def prepare(setup: Setup) -> Comparison:
    lines = gzip.decompress(gcide().read_bytes()).splitlines(keepends=True)
    first, second = (setup.folder / name for name in ("first", "second"))
    for half, packed in enumerate((first, second)):
        own = (line for at, line in enumerate(lines) if at // LINES_IN_A_RUN % 2 == half)
        packed.with_suffix(".txt").write_bytes(b"".join(own))
        setup.report(1, "data", "pack", packed.with_suffix(".txt"), "--out", packed)
    runs = setup.folder / "runs"

    def train(name: str, data: Path, *options: object) -> Figures:
        arguments = ("--data", data, "--out", runs / name, "--held-out", 0.02, *options)
        loss = setup.report(1, "train", *arguments)["held_out_loss"]
        vectors = KeyedVectors.load_word2vec_format(runs / name / "vectors.bin", binary=True)
        return labelled(f"{name}, ", {"held-out loss": loss} | scores_of(vectors))

    def take_round(number: int) -> Figures:
        figures = train("first half", first, "--seed", number + 1)
        figures |= train("anew", second, "--seed", number + 1)
        figures |= train("from the run", second, "--from", runs / "first half")
        figures |= train("one epoch", second, "--from", runs / "first half", "--epochs", 1)
        figures |= train("from vectors", second, "--from", runs / "first half/vectors.bin")
        shutil.rmtree(runs)
        return figures

    targets = [Target("from the run, WordSim-353", "anew, WordSim-353", least=1)]
    return Comparison("losses and scores on halves of GCIDE", take_round, targets)
