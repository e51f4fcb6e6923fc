"""Checks that other tools read what Weft writes. Usage: test_training.py WEFT MPIEXEC..."""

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
    import torch
    import torch.distributed.checkpoint as dcp
    from gensim.models import KeyedVectors
    from safetensors.numpy import load_file
except ImportError as error:
    print(f"skipped: {error}")
    sys.exit(SKIPPED)

WEFT, *LAUNCHER = sys.argv[1:]
WORDS = [f"{stem}{letter}" for stem in ("wörd", "слово", "語") for letter in "abcdefghijk"]


class Interop(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.out = Path(folder.name) / "run"
        corpus = Path(folder.name) / "corpus.txt"
        dice = random.Random(1)
        cls.lines = [dice.choices(WORDS[dice.randrange(25) :][:9], k=12) for _ in range(500)]
        corpus.write_text("\n".join(map(" ".join, cls.lines)), encoding="utf-8")
        command = [WEFT, "train", "--data", corpus, "--out", cls.out, "--dim", "20"]
        subprocess.run([*LAUNCHER, *command], check=True)
        cls.vectors = KeyedVectors.load_word2vec_format(cls.out / "vectors.bin", binary=True)

    def test_gensim_finds_the_same_neighbors(self):
        self.assertCountEqual(self.vectors.index_to_key, WORDS)
        command = [WEFT, "neighbors", self.out, WORDS[12], "--json"]
        ours = json.loads(subprocess.check_output(command))[0]["neighbors"]
        theirs = self.vectors.most_similar(WORDS[12])
        self.assertEqual([entry["word"] for entry in ours], [word for word, _ in theirs])
        np.testing.assert_allclose(
            [entry["similarity"] for entry in ours], [cosine for _, cosine in theirs], atol=1e-5
        )

    def test_pytorch_loads_the_checkpoint(self):
        checkpoint = max((self.out / "checkpoints").glob("step-*"), key=lambda p: int(p.name[5:]))
        self.assertEqual(len(list(checkpoint.glob("*.safetensors"))), 3)
        state = {
            "model.input.weight": torch.zeros(len(WORDS), 20),
            "model.input.squares": torch.zeros(len(WORDS)),
        }
        dcp.load(state, storage_reader=dcp.HuggingFaceStorageReader(str(checkpoint)), no_dist=True)
        np.testing.assert_array_equal(state["model.input.weight"].numpy(), self.vectors.vectors)
        self.assertTrue((state["model.input.squares"] > 0).all())

    def test_numpy_reads_the_tokens(self):
        ids = np.fromfile(self.out / "data/chunk_0000000000.bin", dtype="<u2", offset=24)
        names = [*self.vectors.index_to_key, "\n"]
        expected = [word for line in self.lines for word in (*line, "\n")]
        self.assertEqual([names[index] for index in ids], expected)

    def test_each_format_of_an_export_is_read(self):
        def exported(name):
            subprocess.run([WEFT, "export", self.out, self.out.parent / name], check=True)
            return self.out.parent / name

        text = KeyedVectors.load_word2vec_format(exported("v.txt"))
        self.assertEqual(text.index_to_key, self.vectors.index_to_key)
        matrices = np.load(exported("v.npy")), load_file(exported("v.safetensors"))["weight"]
        for matrix in (text.vectors, *matrices):
            np.testing.assert_array_equal(matrix, self.vectors.vectors, strict=True)
        for name in ("v.npy.vocab", "v.safetensors.vocab"):
            words = (self.out.parent / name).read_text(encoding="utf-8").splitlines()
            self.assertEqual(words, self.vectors.index_to_key)

    def test_an_array_of_ids_goes_on_from_gensims_files(self):
        walks = np.random.default_rng(1).integers(2**64 - 20, 2**64, (100, 8), dtype=np.uint64)
        np.save(self.out.parent / "walks.npy", walks)
        for name, is_binary in (("gensim.bin.gz", True), ("gensim.txt", False)):
            file, run = self.out.parent / name, self.out.parent / f"from-{name}"
            self.vectors.save_word2vec_format(str(file), binary=is_binary)
            data = ["--data", self.out.parent / "walks.npy", "--sample", "0", "--epochs", "1"]
            subprocess.run([WEFT, "train", *data, "--out", run, "--from", file], check=True)
            vectors = KeyedVectors.load_word2vec_format(run / "vectors.bin", binary=True)
            self.assertCountEqual(vectors.index_to_key[:20], map(str, np.unique(walks)))
            self.assertEqual(vectors.index_to_key[20:], self.vectors.index_to_key)
            np.testing.assert_array_equal(vectors.vectors[20:], self.vectors.vectors)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
