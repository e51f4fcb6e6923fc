"""Checks Weft's ids against the tokenizers library. Usage: test_tokenizers.py WEFT MPIEXEC..."""

import base64
import json
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SKIPPED = 77
sys.dont_write_bytecode = True

try:
    import numpy as np
    import tokenizer_families as families
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer
except ImportError as error:
    print(f"skipped: {error}")
    sys.exit(SKIPPED)

WEFT, *LAUNCHER = sys.argv[1:]
PUBLISHED = {
    "openai-community/gpt2": "<|endoftext|>",
    "google-bert/bert-base-uncased": "[SEP]",
    "FacebookAI/roberta-base": "</s>",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "<|im_end|>",
    "HuggingFaceTB/SmolLM3-3B": "<|end_of_text|>",  # Llama 3's
    "google-t5/t5-small": "</s>",
    "FacebookAI/xlm-roberta-base": "</s>",
}
# The second is longer than Weft encodes at once.
LONG_TEXTS = ["ab" * 9000, "".join(families.mixed_texts(2500, 2))]
TEXTS = [*families.mixed_texts(2000, 1), "KingKingKing", *families.code(), *LONG_TEXTS]
TEXTS += families.every_character(step=61)


class SameIds(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.out = self.folder / "out"

    def pack(self, texts, *options):
        lines = [json.dumps({"text": t}, ensure_ascii=n % 2 == 0) for n, t in enumerate(texts)]
        (self.folder / "in.jsonl").write_text("\n".join(lines), encoding="utf-8")
        shutil.rmtree(self.out, ignore_errors=True)
        pack = [WEFT, "data", "pack", self.folder / "in.jsonl", "--out", self.out]
        subprocess.run([*LAUNCHER, *pack, *options], check=True, stdout=subprocess.DEVNULL)
        manifest = json.loads((self.out / "manifest.json").read_text())
        dtype = {"U16": "<u2", "I32": "<i4"}[manifest["dtype"]]
        chunks = [
            np.fromfile(self.out / one["file"], dtype, offset=24) for one in manifest["chunks"]
        ]
        return np.concatenate(chunks)[: manifest["tokens"]].tolist()

    def check_ids(self, tokenizer, end, ours):
        eos, start = tokenizer.token_to_id(end), 0
        tail = tokenizer.encode("").ids[-1:]
        for text, encoding in zip(TEXTS, tokenizer.encode_batch_fast(TEXTS), strict=True):
            theirs = encoding.ids + ([] if tail == [eos] else [eos])
            found = ours[start : start + len(theirs)]
            if found != theirs:
                at = next(n for n, one in enumerate(theirs) if found[n : n + 1] != [one])
                shown = [
                    [*map(tokenizer.id_to_token, ids[max(at - 4, 0) : at + 6])]
                    for ids in (found, theirs)
                ]
                self.fail(ascii(f"{shown[0]} in place of {shown[1]}, in {text[:200]!r}"))
            start += len(theirs)
        self.assertEqual(start, len(ours))

    def check(self, path, end):
        tokenizer = Tokenizer.from_file(str(path))
        ours = self.pack(TEXTS, "--tokenizer", path, "--separator", end)
        self.check_ids(tokenizer, end, ours)

        # Up to the end of a document, so that no character is cut in two.
        count = ours.index(tokenizer.token_to_id(end), 9000) + 1
        cat = [
            WEFT,
            "data",
            "cat",
            self.out,
            "--block-size",
            str(count),
            "--no-shuffle",
            "--take",
            "1",
        ]
        decoded = subprocess.check_output([*cat, "--text"]).decode()
        theirs = tokenizer.decode(ours[:count], skip_special_tokens=False)
        self.assertTrue(decoded.rstrip("\n") == theirs.rstrip("\n"), "decoded otherwise")

    def test_published_files(self):
        for name, end in PUBLISHED.items():
            with self.subTest(name):
                try:
                    path = hf_hub_download(name, "tokenizer.json")
                except OSError as error:
                    self.skipTest(f"cannot download it: {error}")
                self.check(path, end)

    def test_trained_families(self):
        for family in families.FAMILIES:
            with self.subTest(family):
                families.trained(family).save(str(self.folder / "tokenizer.json"))
                self.check(self.folder / "tokenizer.json", families.END)

    def test_gpt2_as_a_tiktoken_file(self):
        try:
            tokenizer = Tokenizer.from_file(
                hf_hub_download("openai-community/gpt2", "tokenizer.json")
            )
        except OSError as error:
            self.skipTest(f"cannot download it: {error}")
        visible = [byte for byte in range(256) if 32 < byte < 127 or (byte > 160 and byte != 173)]
        hidden = [byte for byte in range(256) if byte not in visible]
        byte_of = {chr(b): b for b in visible} | {chr(256 + n): b for n, b in enumerate(hidden)}
        path = self.folder / "r50k_base.tiktoken"
        with path.open("w") as file:
            for rank in range(50256):
                token = bytes(byte_of[letter] for letter in tokenizer.id_to_token(rank))
                print(base64.b64encode(token).decode(), rank, file=file)
        ours = self.pack(TEXTS, "--tokenizer", path)
        self.check_ids(tokenizer, families.END, ours)
        # The pack keeps it as a file that the library reads too.
        self.check_ids(Tokenizer.from_file(str(self.out / "tokenizer.json")), families.END, ours)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
