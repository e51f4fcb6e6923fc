"""`weft train` beside gensim's and fastText's skip-gram, for speed and quality.

All learn from the same words in the same documents, with Weft's default dimension, window,
negatives, subsampling and epochs.
"""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors, Word2Vec
from gensim.models.word2vec import MAX_WORDS_IN_BATCH
from gensim.test.utils import datapath
from harness import Comparison, Figures, Setup, Target, gcide, labelled, run

CORES = 2
EPOCHS = 5
SCORES = ["WordSim-353", "SimLex-999", "analogies"]
LITPKDS_HEADER_BYTES = 24


def scores_of(vectors: KeyedVectors) -> Figures:
    values = [
        vectors.evaluate_word_pairs(datapath("wordsim353.tsv"))[1][0],
        vectors.evaluate_word_pairs(datapath("simlex999.txt"))[1][0],
        vectors.evaluate_word_analogies(datapath("questions-words.txt"))[0],
    ]
    return dict(zip(SCORES, map(float, values), strict=True))


def unpack(packed: Path) -> list[list[str]]:
    """The documents as lists in memory, on which gensim is faster than on a `corpus_file`."""
    manifest = json.loads((packed / "manifest.json").read_text(encoding="utf-8"))
    lines = (packed / "vocabulary.tsv").read_bytes().splitlines()
    words = [line.split(b"\t")[0].decode() for line in lines]
    dtype = {"U16": "<u2", "I32": "<i4"}[manifest["dtype"]]
    files = [packed / chunk["file"] for chunk in manifest["chunks"]]
    ids = np.concatenate([np.fromfile(file, dtype, offset=LITPKDS_HEADER_BYTES) for file in files])
    documents: list[list[str]] = [[]]
    for index in ids[: manifest["tokens"]].tolist():
        is_word = index != manifest["separator"]
        if is_word:
            documents[-1].append(words[index])
        # gensim ignores the rest of a longer document.
        if not is_word or len(documents[-1]) == MAX_WORDS_IN_BATCH:
            documents.append([])
    return documents


class Trainers:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.packed = setup.folder / "packed"
        packing = setup.report(1, "data", "pack", gcide(), "--out", self.packed)
        self.words = packing["tokens"] - packing["documents"]
        self.documents = unpack(self.packed)
        self.text = setup.folder / "words.txt"
        self.text.write_text("".join(" ".join(words) + "\n" for words in self.documents))

    def rate(self, seconds: float) -> float:
        return float(self.words * EPOCHS / seconds / 1e6)

    def weft(self, name: str, program: Path, seed: int) -> Figures:
        """Times the whole command: starting MPI, training, checkpoints and writing the vectors."""
        out = self.setup.folder / "run"
        options = ("--data", self.packed, "--out", out, "--seed", seed)
        seconds = run("mpiexec", "-n", CORES, program, "train", *options).seconds
        vectors = KeyedVectors.load_word2vec_format(out / "vectors.bin", binary=True)
        shutil.rmtree(out)
        return {name: self.rate(seconds)} | labelled(f"{name}, ", scores_of(vectors))

    def gensim(self, seed: int) -> Figures:
        """Times the training alone."""
        model = Word2Vec(vector_size=128, sg=1, window=5, negative=5, workers=CORES, seed=seed)
        model.build_vocab(self.documents)
        start = time.perf_counter()
        model.train(self.documents, total_words=self.words, epochs=EPOCHS)
        rate = self.rate(time.perf_counter() - start)
        return {"gensim": rate} | labelled("gensim, ", scores_of(model.wv))

    def fasttext(self) -> Figures:
        """Leaves out counting the words and writing the vectors, by timing a run of no epochs."""
        out = self.setup.folder / "fasttext"
        command = ("fasttext", "skipgram", "-input", self.text, "-output", out, "-thread", CORES)
        options = ("-dim", 128, "-ws", 5, "-neg", 5, "-t", 1e-3, "-maxn", 0, "-verbose", 0)
        idle, whole = (run(*command, *options, "-epoch", count).seconds for count in (0, EPOCHS))
        scores = scores_of(KeyedVectors.load_word2vec_format(f"{out}.vec"))
        return {"fastText": self.rate(whole - idle)} | labelled("fastText, ", scores)

    def steps(self, name: str, *launcher: object, threads: int = 1) -> float:
        """The rate of the steps alone, over two epochs."""
        out = self.setup.folder / name
        options = ("--data", self.packed, "--out", out, "--epochs", 2, "--json")
        report = run(*launcher, "train", *options, threads=threads).json()
        shutil.rmtree(out)
        return float(report["words_per_second"] / 1e6)

    def scaling(self) -> Figures:
        weft, threaded = self.setup.weft, self.setup.threaded_weft
        figures = {
            "1 rank": self.steps("run", *self.setup.command(1)),
            "2 ranks": self.steps("run", *self.setup.command(2)),
        }
        with ThreadPoolExecutor() as pool:
            figures["2 separate jobs"] = sum(pool.map(lambda name: self.steps(name, weft), "ab"))
        if threaded:
            figures["1 thread"] = self.steps("run", threaded)
            figures["2 threads"] = self.steps("run", threaded, threads=2)
        return figures


def prepare(setup: Setup) -> Comparison:
    trainers = Trainers(setup)

    def take_round(number: int) -> Figures:
        seed = number + 1
        figures = trainers.weft("Weft", setup.weft, seed)
        if setup.other_weft:
            figures |= trainers.weft("other", setup.other_weft, seed)
            for score in SCORES:
                figures[f"gain in {score}"] = figures[f"Weft, {score}"] - figures[f"other, {score}"]
        figures |= trainers.gensim(seed) | trainers.fasttext()
        figures["faster peer"] = max(figures["gensim"], figures["fastText"])
        for score in SCORES:
            figures[f"lead in {score}"] = figures[f"Weft, {score}"] - figures[f"gensim, {score}"]
        return figures | trainers.scaling()

    targets = [
        Target("Weft", "faster peer", 10, title="Training / faster of gensim and fastText"),
        *(Target(f"lead in {score}", least=-0.02) for score in SCORES),
        Target("2 ranks", "1 rank", 1.85, title="Training on 2 ranks / on 1"),
        Target("2 separate jobs", "1 rank"),
    ]
    if setup.other_weft:
        targets.append(Target("Weft", "other", 1.5, title="Training / the other build's"))
        targets += [Target(f"gain in {score}", least=-0.02) for score in SCORES]
    if setup.threaded_weft:
        targets.append(Target("2 threads", "1 thread", 1.6, title="Training on 2 threads / on 1"))
    return Comparison("M words/s on GCIDE, and scores", take_round, targets)
