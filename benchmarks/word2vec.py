"""Compares `weft train` with gensim's skip-gram on one corpus, for speed and quality.

Both learn from the same words in the same documents, with Weft's default dimension, window,
negatives, subsampling and epochs. They take turns, because the speed of a machine drifts.
Exits 1 if Weft is under 5 times as fast, or more than 0.02 behind on any score.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import astuple, dataclass
from pathlib import Path

# Before numpy loads. gensim is fastest when BLAS picks its own kernels and starts no threads.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np  # noqa: E402
from gensim.models import KeyedVectors, Word2Vec  # noqa: E402
from gensim.models.word2vec import MAX_WORDS_IN_BATCH  # noqa: E402
from gensim.test.utils import datapath  # noqa: E402

ROOT = Path(__file__).resolve().parent.parent
EPOCHS = 5
TARGET_SPEEDUP = 5
TOLERATED_LOSS = 0.02
LITPKDS_HEADER_BYTES = 24


@dataclass
class Result:
    million_words_per_second: float
    wordsim: float
    simlex: float
    analogies: float


def judge(vectors: KeyedVectors, words: int, seconds: float) -> Result:
    def spearman(name: str) -> float:
        return float(vectors.evaluate_word_pairs(datapath(name))[1][0])

    return Result(
        words * EPOCHS / seconds / 1e6,
        spearman("wordsim353.tsv"),
        spearman("simlex999.txt"),
        float(vectors.evaluate_word_analogies(datapath("questions-words.txt"))[0]),
    )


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


def run_weft(weft: Path, packed: Path, words: int, ranks: int, seed: int) -> Result:
    """Times the whole command: starting MPI, training, checkpoints and writing the vectors."""
    with tempfile.TemporaryDirectory() as run:
        command = ["mpirun", "-n", ranks, weft, "train", "--data", packed, "--out", run]
        start = time.perf_counter()
        call([*command, "--seed", seed])
        seconds = time.perf_counter() - start
        vectors = KeyedVectors.load_word2vec_format(Path(run) / "vectors.bin", binary=True)
    return judge(vectors, words, seconds)


def run_gensim(documents: list[list[str]], words: int, workers: int, seed: int) -> Result:
    """Times the training alone."""
    model = Word2Vec(vector_size=128, sg=1, window=5, negative=5, workers=workers, seed=seed)
    model.build_vocab(documents)
    start = time.perf_counter()
    model.train(documents, total_words=words, epochs=EPOCHS)
    return judge(model.wv, words, time.perf_counter() - start)


def call(command: list[object]) -> str:
    as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    done = subprocess.run(
        [str(word) for word in command],
        env=os.environ | as_root | {"OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done.stdout.strip()


def show(name: str, result: Result) -> None:
    print(f"{name:<16}" + "".join(f"{value:>13.3f}" for value in astuple(result)), flush=True)


def median_of(results: list[Result]) -> Result:
    return Result(*map(statistics.median, zip(*map(astuple, results), strict=True)))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, help="a text file (default: GCIDE)")
    parser.add_argument("--documents", default="line", help="as for weft train")
    parser.add_argument("--cores", type=int, default=2, help="Weft's ranks and gensim's workers")
    parser.add_argument("--rounds", type=int, default=3, help="each has its own seed")
    parser.add_argument("--weft", type=Path, default=ROOT / "build/release/bin/weft")
    return parser.parse_args()


def main() -> int:
    given = parse_arguments()
    corpus = given.corpus or call([ROOT / "scripts/fetch-gcide"])
    ours: list[Result] = []
    theirs: list[Result] = []
    with tempfile.TemporaryDirectory() as folder:
        packed = Path(folder) / "packed"
        pack = [given.weft, "data", "pack", corpus, "--out", packed, "--json"]
        words = json.loads(call([*pack, "--documents", given.documents]))["words"]
        documents = unpack(packed)
        print(f"{call([given.weft, '--version'])}; {words} words; {given.cores} cores")
        columns = ("M words/s", "WordSim-353", "SimLex-999", "Analogies")
        print(" " * 16 + "".join(f"{column:>13}" for column in columns))
        for seed in range(1, given.rounds + 1):
            ours.append(run_weft(given.weft, packed, words, given.cores, seed))
            show(f"Weft, seed {seed}", ours[-1])
            theirs.append(run_gensim(documents, words, given.cores, seed))
            show(f"gensim, seed {seed}", theirs[-1])

    weft, gensim = median_of(ours), median_of(theirs)
    show("Weft, median", weft)
    show("gensim, median", gensim)
    speedup = weft.million_words_per_second / gensim.million_words_per_second
    gaps = [a - b for a, b in zip(astuple(weft)[1:], astuple(gensim)[1:], strict=True)]
    print(f"{'Weft / gensim':<16}{speedup:>12.1f}x" + "".join(f"{gap:>+13.3f}" for gap in gaps))
    is_met = speedup >= TARGET_SPEEDUP and min(gaps) >= -TOLERATED_LOSS
    print("targets met" if is_met else "targets MISSED")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
