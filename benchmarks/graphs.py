"""Walks on BlogCatalog beside PecanPy's, on 2 cores, and how well their vectors predict labels."""

import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from gensim.models import KeyedVectors
from harness import Comparison, Figures, Setup, Target, labelled
from numba.core import event
from pecanpy import pecanpy
from scipy import io, sparse
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

CORES, WALKS, LENGTH, SPLITS = 2, 10, 80, 5
# p and q, and the modes of PecanPy that may be the fastest for them.
SETTINGS = {
    "deepwalk": (1, 1, ["FirstOrderUnweighted"]),
    "node2vec": (0.25, 4, ["PreComp", "SparseOTF"]),
}
# The flags of `weft data walks` and of `weft train`.
RECIPES = {
    "micro_f1": ("--walks 50", "--epochs 2 --window 10 --negatives 15 --rate 0.3"),
    "micro_f1_by_default": ("", ""),
}


def timed(work: Callable[[], object]) -> np.ndarray[Any, Any]:
    """Its seconds and its CPU seconds, without the time that Numba spends compiling."""
    clocks = np.zeros(2)

    def add(sign: int) -> None:
        clocks[:] += sign * np.array([time.perf_counter(), sum(os.times()[:4])])

    class Pause(event.Listener):  # type: ignore[misc]
        depth = 0

        def on_start(self, _: object) -> None:
            add(self.depth == 0)
            self.depth += 1

        def on_end(self, _: object) -> None:
            self.depth -= 1
            add(-(self.depth == 0))

    with event.install_listener("numba:compiler_lock", Pause()):
        add(-1)
        work()
        add(1)
    return clocks


def pecanpy_times(edges: Path, mode: str, p: float, q: float) -> Figures:
    graph = getattr(pecanpy, mode)(p=p, q=q, workers=CORES)
    graph._map_walk = lambda walk: walk  # it need not turn its walks into lists of names
    reading = timed(lambda: graph.read_edg(str(edges), weighted=False, directed=False))
    walking = timed(lambda: graph.simulate_walks(WALKS, LENGTH - 1))  # it counts steps
    whole = reading + walking
    return {"pecanpy": whole[0], "pecanpy_cpu": whole[1], "pecanpy_walking_alone": walking[0]}


def micro_f1(vectors_file: Path, labels: Any, seed: int) -> float:
    """As DeepWalk's paper scores: each held-out node gets as many labels as it has."""
    vectors = KeyedVectors.load_word2vec_format(vectors_file, binary=True)
    features = vectors[[str(node) for node in range(len(labels))]]
    random = np.random.default_rng(seed)
    scores = []
    for _ in range(SPLITS):
        known, held_out = np.array_split(random.permutation(len(labels)), 2)
        model = OneVsRestClassifier(LogisticRegression(max_iter=1000))
        model.fit(features[known], labels[known])
        places = np.argsort(np.argsort(-model.decision_function(features[held_out])))
        truth = labels[held_out]
        scores.append(truth[places < truth.sum(axis=1, keepdims=True)].sum() / truth.sum())
    return float(np.mean(scores))


def prepare(setup: Setup) -> Comparison:
    if not setup.blogcatalog:
        sys.exit("the topic graphs needs --blogcatalog")
    numba.set_num_threads(CORES)
    matrices = io.loadmat(setup.blogcatalog)
    labels = matrices["group"].toarray().astype(int)
    edges = setup.folder / "edges.tsv"
    np.savetxt(edges, np.transpose(sparse.triu(matrices["network"]).nonzero()), "%d", "\t")

    def score(recipe: str, number: int) -> float:
        walks, run = (setup.folder / f"{recipe}-{part}-{number}" for part in ("walks", "run"))
        walking, training = (f"{flags} --seed {number + 2}".split() for flags in RECIPES[recipe])
        setup.report(CORES, "data", "walks", edges, "--out", walks, *walking)
        setup.report(CORES, "train", "--data", walks, "--out", run, *training)
        return micro_f1(run / "vectors.bin", labels, number + 1)

    def take_round(number: int) -> Figures:
        figures: Figures = {}
        for name, (p, q, modes) in SETTINGS.items():
            walks = setup.folder / f"{name}-{number}"
            options = ("--out", walks, "--p", p, "--q", q, "--seed", number + 1)
            own = timed(partial(setup.report, CORES, "data", "walks", edges, *options))
            peers = [pecanpy_times(edges, mode, p, q) for mode in modes]
            peer = {figure: min(times[figure] for times in peers) for figure in peers[0]}
            figures |= labelled(f"{name}_", {"weft": own[0], "weft_cpu": own[1]} | peer)
        return figures | {name: score(name, number) for name in RECIPES}

    targets = [Target(f"{name}_pecanpy", f"{name}_weft", 1) for name in SETTINGS]
    targets += [Target(f"{name}_pecanpy_cpu", f"{name}_weft_cpu", 1) for name in SETTINGS]
    return Comparison(
        "seconds, and micro-F1", take_round, [*targets, Target("micro_f1", least=0.4)]
    )
