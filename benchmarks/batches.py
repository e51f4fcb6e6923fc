"""The quality of `weft train`'s vectors against the size of its batch, in short and long runs."""

import shutil

from gensim.models import KeyedVectors
from harness import Comparison, Figures, Setup, labelled, packed_gcide
from training import CORES, scores_of

BATCHES_BY_EPOCHS = {5: (16, 64, 256, 1024), 20: (64, 256, 1024), 80: (1024, 4096)}


def prepare(setup: Setup) -> Comparison:
    packed, out = packed_gcide(setup), setup.folder / "run"

    def take_round(number: int) -> Figures:
        figures: Figures = {}
        for epochs, batches in BATCHES_BY_EPOCHS.items():
            for batch in batches:
                recipe = ("--epochs", epochs, "--batch", batch, "--seed", number + 1)
                report = setup.report(CORES, "train", "--data", packed, "--out", out, *recipe)
                scores = scores_of(
                    KeyedVectors.load_word2vec_format(report["vectors"], binary=True)
                )
                shutil.rmtree(out)
                figures |= labelled(f"{report['step']} steps of {batch}, ", scores)
        return figures

    return Comparison("Scores on GCIDE", take_round, [])
