"""Packing on one core, beside gigatoken and two versions of tokenizers that only encode."""

import gzip
import json
import resource
import shutil
import sys
import time
from pathlib import Path
from typing import Any

from harness import ROOT, Comparison, Figures, Setup, Target, gcide, labelled, run
from huggingface_hub import hf_hub_download

PUBLISHED = {
    "gpt2": "openai-community/gpt2",
    "llama3": "HuggingFaceTB/SmolLM3-3B",  # which has Llama 3's tokenizer
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "bert": "google-bert/bert-base-uncased",
    "t5": "google-t5/t5-small",
    "xlmr": "FacebookAI/xlm-roberta-base",
}
BESIDE_GIGATOKEN = ("gpt2", "llama3")
OTHERS = ("smollm2", "llama2", "deepseek", "bert", "t5", "xlmr")
DEEPSEEK = (  # which go to PCRE2
    r"\p{N}{1,3}",
    "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
    r"| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
)
PEERS = {"gigatoken": "gigatoken==0.10.0", "tokenizers_1.0": "tokenizers==1.0.1"}
TARGETS = [
    *[
        Target(f"{kind} weft", f"{kind} {peer}", 1, title=f"Packing, {kind} / gigatoken on {what}")
        for kind in BESIDE_GIGATOKEN
        for peer, what in (("gigatoken_file", "the file"), ("gigatoken", "strings"))
    ],
    *[Target(f"{kind} weft", f"{kind} tokenizers_0.23", 10) for kind in OTHERS],
    *[Target(f"{kind} weft", f"{kind} tokenizers_1.0", 1) for kind in OTHERS],
]


def read_texts(folder: Path) -> list[str]:
    """Two dictionaries and two manuals, in documents of 4096 characters."""
    for package in ("dict-wn", "linux-doc-6.1", "python3.11-doc"):
        unpack = 'source "$0/scripts/lib/packages.sh" && unpack_alone "$1" "$2"'
        run("bash", "-c", unpack, ROOT, folder / "debian", package)
    dictionaries = (gcide(), folder / "debian/usr/share/dictd/wn.dict.dz")
    files = [gzip.decompress(path.read_bytes()) for path in dictionaries]
    files += [path.read_bytes() for path in sorted(folder.glob("debian/**/*.rst.txt"))]
    texts = [file.decode(errors="replace") for file in files]
    return [text[start : start + 4096] for text in texts for start in range(0, len(text), 4096)]


def write_tokenizers(folder: Path, texts: list[str]) -> None:
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

    for kind, name in PUBLISHED.items():
        shutil.copy(hf_hub_download(name, "tokenizer.json"), folder / f"{kind}.json")
    deepseek = json.loads((folder / "llama3.json").read_text())
    split, byte_level = deepseek["pre_tokenizer"]["pretokenizers"]
    splits = [split | {"pattern": {"Regex": expression}} for expression in DEEPSEEK]
    deepseek["pre_tokenizer"]["pretokenizers"] = [*splits, byte_level]
    (folder / "deepseek.json").write_text(json.dumps(deepseek))

    llama2 = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    llama2.pre_tokenizer = pre_tokenizers.Metaspace()
    specials = ["<unk>", *(f"<0x{byte:02X}>" for byte in range(256))]
    trainer = trainers.BpeTrainer(vocab_size=32000, special_tokens=specials, show_progress=False)
    llama2.train_from_iterator(texts[::20], trainer)
    llama2.pre_tokenizer = None
    llama2.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    saved = json.loads(llama2.to_str())
    del saved["added_tokens"][1:]
    (folder / "llama2.json").write_text(json.dumps(saved))


def peer_rate(peer: str, tokenizer: str, corpus: Path) -> float:
    """In a process of its own. The slow ones get every few documents."""
    sys.path.insert(0, str(corpus.parent / peer.removesuffix("_file")))
    is_bpe = Path(tokenizer).stem not in ("bert", "t5", "xlmr")
    step = {"tokenizers_0.23": 40, "tokenizers_1.0": 1 if is_bpe else 8}.get(peer, 1)
    texts = [json.loads(line)["text"] for line in corpus.read_text().split("\n")[:-1][::step]]
    if peer.startswith("gigatoken"):
        import gigatoken

        fast = gigatoken.Tokenizer(tokenizer)
        start = time.process_time()
        if peer == "gigatoken":
            fast.encode_batch(texts, parallel=False)
        else:
            fast.encode_files(gigatoken.JsonlFileSource([corpus], field="text"), parallel=False)
    else:
        import tokenizers

        usual: Any = tokenizers.Tokenizer.from_file(tokenizer)
        is_old = peer == "tokenizers_0.23"
        encode = usual.encode_batch_fast if is_old else usual.compile().encode
        start = time.process_time()
        for text in texts:
            encode([text] if is_old else text)
    seconds = time.process_time() - start
    return sum(len(text.encode()) for text in texts) / 1e6 / seconds


def prepare(setup: Setup) -> Comparison:
    folder = setup.folder
    texts = read_texts(folder)
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    for name, some in (("corpus", texts), ("line", texts[:1])):
        lines = (json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in some)
        (folder / f"{name}.jsonl").write_text("".join(lines))
    write_tokenizers(folder, texts)
    for peer, package in PEERS.items():
        run(sys.executable, "-m", "pip", "install", "--target", folder / peer, package)

    def cpu_seconds(kind: str, name: str) -> float:
        options = (
            "--tokenizer",
            folder / f"{kind}.json",
            "--separator",
            0,
            "--out",
            folder / "out",
        )
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        run(setup.weft, "data", "pack", folder / f"{name}.jsonl", *options)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        shutil.rmtree(folder / "out")
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def rates_of(kind: str, peers: tuple[str, ...], tries: int) -> Figures:
        paths = (folder / f"{kind}.json", folder / "corpus.jsonl")
        taken = [
            {name: cpu_seconds(kind, name) for name in ("line", "corpus")}
            | {
                peer: 1 / float(run(sys.executable, __file__, peer, *paths).output)
                for peer in peers
            }
            for _ in range(tries)
        ]
        least = {name: min(each[name] for each in taken) for name in taken[0]}
        own = {
            "weft": megabytes / (least["corpus"] - least["line"]),
            "seconds to start": least["line"],
        }
        return labelled(f"{kind} ", own | {peer: 1 / least[peer] for peer in peers})

    def take_round(_: int) -> Figures:
        figures: Figures = {}
        for kind in BESIDE_GIGATOKEN:  # the best of three, since they are close
            figures |= rates_of(kind, ("gigatoken", "gigatoken_file"), 3)
        for kind in OTHERS:
            figures |= rates_of(kind, ("tokenizers_0.23", "tokenizers_1.0"), 1)
        return figures

    return Comparison(
        f"MB of text for each second of CPU time, over {megabytes:.0f} MB", take_round, TARGETS
    )


if __name__ == "__main__":
    print(peer_rate(sys.argv[1], sys.argv[2], Path(sys.argv[3])))
