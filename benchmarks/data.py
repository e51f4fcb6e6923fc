"""Loading beside PyTorch's DataLoader and a plain copy, and packing on one and two ranks."""

import gzip
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from harness import Comparison, Figures, Setup, Target, gcide
from huggingface_hub import hf_hub_download
from torch.utils.data import DataLoader, IterableDataset

BLOCK, BATCH, BLOCKS_IN_FILE, FILES = 2049, 32, 1024, 128
COPIES = 10
MODEL = "openai-community/gpt2"
TARGETS = [
    Target("first_epoch", "dataloader", 5, title="Shuffled batches / DataLoader"),
    Target("first_epoch", "copy", 0.7, title="Shuffled batches / plain copy"),
    Target("later_epoch", "copy", 0.7),
    Target("pack_large_on_2", "pack_large", 1.7, title="Packing on 2 ranks / on 1"),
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


def write_inputs(folder: Path) -> list[Path]:
    files = [folder / f"{number}.bin" for number in range(FILES)]
    for path in files:
        np.random.default_rng(1).integers(0, 50_000, BLOCK * BLOCKS_IN_FILE, np.uint16).tofile(path)
    text = gzip.decompress(gcide().read_bytes()).decode(errors="replace")
    texts = [text[start : start + 4096] for start in range(0, len(text), 4096)]
    lines = "".join(json.dumps({"text": one}) + "\n" for one in texts)
    (folder / "large.jsonl").write_text(lines * COPIES)
    for name in ("tokenizer.json", "config.json"):
        (folder / name).symlink_to(hf_hub_download(MODEL, name))
    os.sync()
    return files


def prepare(setup: Setup) -> Comparison:
    folder = setup.folder
    torch.set_num_threads(1)
    files = write_inputs(folder)

    def pack_rate(ranks: int) -> float:
        options = ("--pack", folder / "large.jsonl", "--tokenizer", folder, "--rounds", 1)
        report = setup.report(ranks, "bench", "data", "--dir", folder, *options)
        return float(report["tokens"] / report["pack_seconds"])

    def take_round(_: int) -> Figures:
        rates = setup.report(1, "bench", "data", "--dir", folder)["tokens_per_second"] | {
            "dataloader": dataloader_rate(files),
            "pack_large": pack_rate(1),
            "pack_large_on_2": pack_rate(2),
        }
        return {name: rate / 1e6 for name, rate in rates.items()}

    return Comparison("M tokens/s", take_round, TARGETS)
