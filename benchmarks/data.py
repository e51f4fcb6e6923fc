"""Loading and packing beside PyTorch's DataLoader and tokenizers; exits 1 on a missed target."""

import argparse
import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from torch.utils.data import DataLoader, IterableDataset

BLOCK, BATCH, BLOCKS_IN_FILE, FILES = 2049, 32, 1024, 128
COPIES = 10
# A rate, what it is compared with, and the least ratio.
TARGETS = [
    ("first_epoch", "dataloader", 5),
    ("first_epoch", "copy", 0.7),
    ("later_epoch", "copy", 0.7),
    ("pack", "tokenizers", 10),
    ("pack_large_on_2", "pack_large", 1.7),
]


class MappedBlocks(IterableDataset[torch.Tensor]):
    """Works as lit-gpt's dataset does: shuffled blocks of four mapped files at a time."""

    def __init__(self, files: list[Path]) -> None:
        self.files = files

    def __iter__(self) -> Iterator[torch.Tensor]:
        random = np.random.default_rng(0)
        for first in range(0, len(self.files), 4):
            views = [np.memmap(path, np.uint8, "r").data for path in self.files[first : first + 4]]
            for index in random.permutation(4 * BLOCKS_IN_FILE).tolist():
                file, block = divmod(index, BLOCKS_IN_FILE)
                ids = np.frombuffer(views[file], np.uint16, BLOCK, 2 * BLOCK * block)
                yield torch.from_numpy(ids.astype(np.int64))


def dataloader_rate(files: list[Path]) -> float:
    start = time.perf_counter()
    tokens = sum(batch.numel() for batch in DataLoader(MappedBlocks(files), BATCH))
    return float(tokens / (time.perf_counter() - start))


def tokenizers_rate(path: Path, texts: list[str]) -> float:
    tokenizer = Tokenizer.from_file(str(path))
    start = time.perf_counter()
    tokens = 0
    for first in range(0, len(texts), 256):
        tokens += sum(len(one) + 1 for one in tokenizer.encode_batch_fast(texts[first:][:256]))
    return tokens / (time.perf_counter() - start)


def bench(weft: Path, folder: Path, ranks: int, *options: object) -> Any:
    command = ["mpiexec", "-n", ranks, "--bind-to", "core", weft, "bench", "data", "--json"]
    words = [str(word) for word in (*command, "--dir", folder, *options)]
    return json.loads(subprocess.check_output(words))


def prepare(folder: Path, corpus: Path, model: str) -> tuple[list[Path], list[str]]:
    files = [folder / f"{number}.bin" for number in range(FILES)]
    for path in files:
        np.random.default_rng(1).integers(0, 50_000, BLOCK * BLOCKS_IN_FILE, np.uint16).tofile(path)
    text = gzip.decompress(corpus.read_bytes()).decode(errors="replace")
    texts = [text[start : start + 4096] for start in range(0, len(text), 4096)]
    lines = "".join(json.dumps({"text": one}) + "\n" for one in texts)
    (folder / "small.jsonl").write_text(lines)
    (folder / "large.jsonl").write_text(lines * COPIES)
    for name in ("tokenizer.json", "config.json"):
        (folder / name).symlink_to(hf_hub_download(model, name))
    os.sync()
    return files, texts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weft", type=Path, default=Path("build/release/bin/weft"))
    parser.add_argument("--model", default="openai-community/gpt2", help="whose tokenizer to use")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    torch.set_num_threads(1)
    fetch = Path(__file__).parent.parent / "scripts/fetch-gcide"
    corpus = Path(subprocess.check_output([fetch], text=True).strip())

    rounds = []
    with tempfile.TemporaryDirectory(dir=Path()) as name:
        folder = Path(name).resolve()
        files, texts = prepare(folder, corpus, arguments.model)
        for _ in range(arguments.rounds):
            rates = bench(arguments.weft, folder, 1)["tokens_per_second"]
            rates["dataloader"] = dataloader_rate(files)
            rates["tokenizers"] = tokenizers_rate(folder / "tokenizer.json", texts)
            for task, ranks, size in (
                ("pack", 1, "small"),
                ("pack_large", 1, "large"),
                ("pack_large_on_2", 2, "large"),
            ):
                options = ("--pack", folder / f"{size}.jsonl", "--tokenizer", folder, "--rounds", 1)
                report = bench(arguments.weft, folder, ranks, *options)
                rates[task] = report["tokens"] / report["pack_seconds"]
            rounds.append(rates)

    medians = {task: statistics.median(rates[task] for rates in rounds) for task in rounds[0]}
    for task, median in medians.items():
        spread = " ".join(f"{rates[task] / 1e6:.2f}" for rates in rounds)
        print(f"{task:18}{median / 1e6:9.2f} M tokens/s   ({spread})")
    ratios = [
        (task, other, medians[task] / medians[other], least) for task, other, least in TARGETS
    ]
    for task, other, ratio, least in ratios:
        print(f"{task} runs at {ratio:.2f}x {other}; the target is {least}x")
    return int(any(ratio < least for _, _, ratio, least in ratios))


if __name__ == "__main__":
    sys.exit(main())
