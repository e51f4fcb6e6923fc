"""Checks Weft's ids against the tokenizers library. Usage: test_tokenizers.py WEFT MPIEXEC..."""

import json
import random
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SKIPPED = 77

try:
    import numpy as np
    from huggingface_hub import hf_hub_download
    from tokenizers import (
        AddedToken,
        Regex,
        Tokenizer,
        decoders,
        models,
        normalizers,
        pre_tokenizers,
        processors,
        trainers,
    )
except ImportError as error:
    print(f"skipped: {error}")
    sys.exit(SKIPPED)

WEFT, *LAUNCHER = sys.argv[1:]
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
END = "<|endoftext|>"
PARTS = [
    *[
        "the",
        " the",
        "ing",
        "King",
        " weft",
        "a",
        "e",
        "'s",
        "'LL",
        "'\u017f",
        "'re",
        "'",
        "42",
        "7",
    ],
    *[" ", " ", "  ", "     ", "\n", "\r\n", "\t", "\u00a0", "\u180e", "\u2028", "\x85", "\x1c"],
    *["!", "...", "<|", END, "\0", "é", "\u0301", "\u0323", "\u07fd", "\u0958", "\u212b", "½", "٣"],
    *["語", "。", "한", "\u1112", "\u1161", "\u11ab", "\u11a7", "слово", "😀", "\u200d", "\ufeff"],
]


def mixed_texts(count, seed):
    dice = random.Random(seed)
    return ["".join(dice.choices(PARTS, k=dice.randrange(1, 60))) for _ in range(count)]


def every_character():
    """In places where its class, its combining class and its parts each change the ids."""
    planes = (*range(0xD800), *range(0xE000, 0x32400), *range(0xE0000, 0xE0200))
    texts = [f"a{chr(code)}\u0334 1{chr(code)}'s{chr(code)}" for code in planes]
    return ["".join(texts[start : start + 500]) for start in range(0, len(texts), 500)]


def trained(family):
    tokenizer = Tokenizer(models.BPE(ignore_merges=family == "llama3"))
    if family != "llama3":
        tokenizer.normalizer = normalizers.NFC()
    steps = [pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=family == "neox")]
    if family != "neox":
        regex = LLAMA3 if family == "llama3" else LLAMA3.replace("{1,3}", "")
        steps.insert(0, pre_tokenizers.Split(Regex(regex), "isolated"))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=1500, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(mixed_texts(2000, 0), trainer)

    # Merges across the ends of pieces, so that ending one in the wrong place shows in the ids.
    saved = json.loads(tokenizer.to_str())
    vocabulary, merges = saved["model"]["vocab"], saved["model"]["merges"]
    for pair in [[first, byte] for first in "a1s" for byte in sorted(alphabet)]:
        if "".join(pair) not in vocabulary:
            vocabulary["".join(pair)] = len(vocabulary)
            merges.append(pair)
    vocabulary.setdefault("KingKingKing", len(vocabulary))  # which no merge reaches
    tokenizer = Tokenizer.from_str(json.dumps(saved))

    tokenizer.add_special_tokens([END, "<|begin|>"])
    if family == "neox":
        tokenizer.add_tokens([AddedToken(" " * count, normalized=True) for count in range(2, 25)])
    if family == "llama3":
        begin = ("<|begin|>", tokenizer.token_to_id("<|begin|>"))
        template = processors.TemplateProcessing(single="<|begin|> $A", special_tokens=[begin])
        tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    return tokenizer


class SameIds(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def check(self, eos):
        tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        long = "".join(mixed_texts(8000, 2))
        texts = [*mixed_texts(3000, 1), "KingKingKing", long, "ab" * 9000, *every_character()]
        lines = [json.dumps({"text": t}, ensure_ascii=n % 2 == 0) for n, t in enumerate(texts)]
        (self.folder / "in.jsonl").write_text("\n".join(lines), encoding="utf-8")
        out = self.folder / "out"
        pack = [WEFT, "data", "pack", self.folder / "in.jsonl", "--tokenizer", self.folder]
        subprocess.run([*LAUNCHER, *pack, "--out", out, "--chunk-size", "20000000"], check=True)

        count = json.loads((out / "manifest.json").read_text())["tokens"]
        ours = np.fromfile(out / "chunk_0000000000.bin", "<u2", count, offset=24).tolist()
        start = 0
        for text, encoding in zip(texts, tokenizer.encode_batch_fast(texts), strict=True):
            theirs = [*encoding.ids, eos]
            self.assertTrue(ours[start : start + len(theirs)] == theirs, ascii(text[:300]))
            start += len(theirs)
        self.assertEqual(start, count)

        cat = [WEFT, "data", "cat", out, "--block-size", "9000", "--no-shuffle", "--take", "1"]
        decoded = subprocess.check_output([*cat, "--text"]).decode(errors="replace")
        tokenizer.decoder = decoders.ByteLevel()
        self.assertEqual(decoded, tokenizer.decode(ours[:9000], skip_special_tokens=False) + "\n\n")

    def check_trained(self, family):
        tokenizer = trained(family)
        tokenizer.save(str(self.folder / "tokenizer.json"))
        (self.folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": END}))
        self.check(tokenizer.token_to_id(END))

    def test_gpt2(self):
        try:
            for name in ("tokenizer.json", "tokenizer_config.json", "generation_config.json"):
                (self.folder / name).symlink_to(hf_hub_download("openai-community/gpt2", name))
        except OSError as error:
            self.skipTest(f"cannot download GPT-2's tokenizer: {error}")
        self.check(50256)

    def test_gpt_neox(self):
        self.check_trained("neox")

    def test_llama3(self):
        self.check_trained("llama3")

    def test_qwen(self):
        self.check_trained("qwen")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
