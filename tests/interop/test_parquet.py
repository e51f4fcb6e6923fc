"""Packs Parquet files that pyarrow wrote. Usage: test_parquet.py WEFT MPIEXEC..."""

import json
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

SKIPPED = 77

try:
    import pyarrow as pa
    import pyarrow.parquet as pq
except ImportError as error:
    print(f"skipped: {error}")
    sys.exit(SKIPPED)

WEFT, *LAUNCHER = sys.argv[1:]
BYTES = ("--tokenizer", "bytes")


def some_texts(count, seed=0):
    dice = random.Random(seed)
    parts = ["weft ", "warp", "\r\n", " ", "語", "😀", '"', "\\", "a" * 300]
    return ["".join(dice.choices(parts, k=dice.choice([0, 1, 1, 30]))) for _ in range(count)]


class Parquet(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.out = self.folder / "out"

    def parquet(self, columns, name="in.parquet", **options):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), self.folder / name, **options)
        return self.folder / name

    def json_lines(self, columns):
        rows = pa.table(columns).to_pylist()
        (self.folder / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return self.folder / "in.jsonl"

    def command(self, *arguments):
        return [WEFT, "data", "pack", *arguments, "--out", self.out, "--overwrite", "--json"]

    def pack(self, *arguments, launcher=LAUNCHER):
        """The files of ids and masks, and the fingerprint."""
        self.report = json.loads(subprocess.check_output([*launcher, *self.command(*arguments)]))
        files = {path.name: path.read_bytes() for path in self.out.glob("*.bin")}
        return files, json.loads((self.out / "manifest.json").read_text())["fingerprint"]

    def assert_refused(self, arguments, *words):
        result = subprocess.run(
            [*LAUNCHER, *self.command(*arguments)], capture_output=True, text=True
        )
        self.assertEqual(result.returncode, 2, result.stderr)
        for word in words:
            self.assertIn(word, result.stderr)
        self.assertEqual([], [*self.folder.glob(".out*"), *self.folder.glob("out")])

    def test_records_equal_those_of_json_lines(self):
        dice, rows = random.Random(1), range(3000)
        names = [[dice.choice(["a", "語" * 99, None]) for _ in range(n % 5)] for n in rows]
        table = {
            "id": pa.array([2**64 - 1 - n for n in rows], pa.uint64()),
            "name": pa.array([f"n{n % 7}" for n in rows]).dictionary_encode(),
            "small": pa.array([None if n % 9 == 0 else -(n % 99) for n in rows], pa.int8()),
            "user": [{"age": n / 4, "is_new": n % 2 == 0} for n in rows],
            "names": [None if n % 11 == 0 else names[n] for n in rows],
            "scores": pa.array([[0.5] * (n % 3) for n in rows], pa.list_(pa.float32())),
        }
        columns = "id:key,name:key,small:int,age=user.age:double,new=user.is_new:int"
        flags = ("--columns", columns + ",names:key-list,scores:float-list", "--fill", "9")
        expected = self.pack(self.json_lines(table), *flags)
        parquet = self.parquet(table, row_group_size=700, data_page_size=256, use_dictionary=False)
        self.assertEqual(expected, self.pack(parquet, *flags))
        self.assertTrue(self.report["reused"])
        shutil.rmtree(self.out)
        self.assert_refused([parquet, "--columns", "small:int"], "row 1", "missing")
        self.assert_refused([parquet, "--columns", "id:int"], "too large")
        self.assert_refused([parquet, "--columns", "names:key"], "has lists")
        self.assert_refused([parquet, "--columns", "smal:int"], "did you mean 'small'")

    def test_any_layout_equals_json_lines(self):
        texts = some_texts(5000)
        expected = self.pack(self.json_lines({"text": texts}), *BYTES)
        required = pa.schema([pa.field("text", pa.large_string(), nullable=False)])
        delta = {"use_dictionary": False, "column_encoding": {"text": "DELTA_BYTE_ARRAY"}}
        for columns, options in [
            ({"id": range(5000), "text": texts}, {"row_group_size": 700, "data_page_size": 999}),
            ({"text": texts}, {"compression": "zstd", "dictionary_pagesize_limit": 2000}),
            (pa.table({"text": texts}, required), {"compression": "gzip", "row_group_size": 1}),
            ({"text": texts}, {"data_page_version": "2.0", "row_group_size": 2048, **delta}),
        ]:
            with self.subTest(options):
                self.assertTrue(self.pack(self.parquet(columns, **options), *BYTES) == expected)
        self.pack(self.folder / "in.parquet", *BYTES, launcher=[])
        self.assertTrue(self.report["reused"])
        nested = self.parquet({"page": [{"body": text} for text in texts]}, row_group_size=999)
        self.assertTrue(self.pack(nested, "--field", "page.body", *BYTES) == expected)
        words = self.pack(self.folder / "in.jsonl")
        self.assertTrue(self.pack(nested, "--field", "page.body") == words)

    def test_lists_of_ids(self):
        texts = some_texts(3000)
        expected, _ = self.pack(self.json_lines({"text": texts}), *BYTES)
        lists = [list(text.encode()) for text in texts]
        strict = pa.list_(pa.field("item", pa.uint16(), nullable=False))
        for kind in pa.list_(pa.int32()), pa.large_list(pa.int64()), strict:
            path = self.parquet(
                {"ids": pa.array(lists, kind)}, row_group_size=500, data_page_size=99
            )
            self.assertTrue(self.pack(path, "--field", "ids", *BYTES)[0] == expected)
        self.assertTrue(self.pack(path, "--field", "ids", "--separator", "256")[0] == expected)
        self.assertEqual(self.report["id_count"], 257)
        ended = self.parquet({"ids": [[*ids, 256] for ids in lists if ids]})
        self.assertTrue(self.pack(ended, "--field", "ids", "--separator", "256")[0] == expected)

    def test_lists_as_items_equal_json_lines(self):
        items = ("--tokenizer", "whitespace", "--min-count", "1")
        for kind, huge in ((pa.uint64(), 2**64 - 1), (pa.int64(), -(2**63))):
            columns = {"text": pa.array([[huge, 5, 5], [], [0, huge]], pa.list_(kind))}
            packed = self.pack(self.parquet(columns), *items)
            self.assertIn(f"{huge}\t2", (self.out / "vocabulary.tsv").read_text())
            self.assertEqual(packed, self.pack(self.json_lines(columns), *items, launcher=[]))

    def test_prompts_and_rows(self):
        columns = {"answer": some_texts(2000, 1), "question": some_texts(2000, 2)}
        options = (
            "--prompt-field",
            "question",
            "--field",
            "answer",
            "--row-length",
            "4096",
            *BYTES,
        )
        expected = self.pack(self.json_lines(columns), *options)
        self.assertIn("mask_0000000000.bin", expected[0])
        self.assertTrue(self.pack(self.parquet(columns, row_group_size=300), *options) == expected)

    def test_a_dataset_folder_as_it_was_downloaded(self):
        texts = some_texts(900)
        expected = self.pack(self.json_lines({"text": texts}), *BYTES)
        self.parquet({"text": texts[:500]}, "hub/data/train-00000-of-00002.parquet")
        blob = self.parquet({"text": texts[500:]}, "blobs/0a1b")
        (self.folder / "hub/data/train-00001-of-00002.parquet").symlink_to(blob)
        self.parquet({"text": ["held out"]}, "hub/data/test-00000-of-00001.parquet")
        self.parquet({"text": ["partial"]}, "hub/.cache/huggingface/download/x.parquet")
        for name in "README.md", ".gitattributes", "dataset_infos.json", "figure.png", "x.npy":
            (self.folder / "hub" / name).write_text("{}")
        self.assertTrue(self.pack(self.folder / "hub", *BYTES) == expected)
        self.assertIn("figure.png", self.report["warnings"][0])
        self.assertIn("test-00000-of-00001.parquet", self.report["warnings"][1])
        (self.folder / "hub/x.npy").unlink()
        (self.folder / "hub/more.jsonl").write_text('{"text": "a"}')
        self.pack(self.folder / "hub", *BYTES)
        self.assertIn("its Parquet files are left out", self.report["warnings"][0])

    def test_faults_are_named(self):
        texts = ["a"] * 1000
        texts[876] = None
        columns = {"text": texts, "score": [0.5] * 1000, "ids": [[1, 2]] * 999 + [[3, None]]}
        path = self.parquet(columns | {"wide": [[1]] * 4 + [[300]] * 996}, row_group_size=100)
        self.assert_refused([path, *BYTES], "in.parquet', row 877", "'text' has a null", "skip-bad")
        self.assert_refused([path, "--field", "ids"], "row 1000", "null")
        self.assert_refused([path, "--field", "wide", *BYTES], "the id 300", "0 to 256")
        self.assert_refused([path, "--field", "body"], "no column 'body'", "'text', 'ids', 'wide'")
        self.assert_refused([path, "--field", "score"], "other values in the column 'score'")
        large = self.parquet({"text": pa.array([[3 * 10**9]], pa.list_(pa.uint32()))}, "u.parquet")
        self.assert_refused([large], "the id 3000000000")
        broken = self.folder / "broken.parquet"
        for contents in (
            b"",
            path.read_bytes()[:-9],
            b"version https://git-lfs.github.com/spec/v1\n",
        ):
            broken.write_bytes(contents)
            self.assert_refused([path, broken], "broken.parquet", "not Parquet")
        checked = self.parquet(
            {"text": ["weft" * 99]}, "c.parquet", compression="none", write_page_checksum=True
        )
        broken.write_bytes(checked.read_bytes().replace(b"weft", b"warp", 1))
        self.assert_refused([broken], "broken.parquet", "damaged")
        self.pack(path, "--skip-bad-lines", *BYTES)
        self.assertEqual((self.report["documents"], self.report["skipped_lines"]), (999, 1))
        self.assertIn("the first in row 877", self.report["warnings"][0])

    def large_file(self, **options):
        """Of 200 MB, and slow to pack as words, of which only one is kept."""
        texts = [f"{'weft ' * 2}{n}{'.' * 20_000}" for n in range(10_000)]
        return self.parquet({"text": texts}, compression="none", write_batch_size=8, **options)

    def test_memory_does_not_follow_a_row_group(self):
        def peak_of(path):
            # From a small process, since a child starts with its parent's peak.
            script = (
                "import resource as r, subprocess as s, sys; s.check_output(sys.argv[1:]);"
                "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
            )
            return 1024 * int(
                subprocess.check_output([sys.executable, "-c", script, *self.command(path)])
            )

        small = peak_of(self.parquet({"text": ["weft"] * 9}))
        self.assertLess(peak_of(self.large_file()), small + 40e6)

    def test_a_killed_pack_goes_on(self):
        path = self.large_file()
        inputs = [path] * 12
        with subprocess.Popen(self.command(*inputs), stdout=subprocess.DEVNULL) as job:
            while job.poll() is None and not any(
                p.stat().st_size for p in self.folder.glob(".out*/scratch/*.journal")
            ):
                time.sleep(0.01)
            job.send_signal(signal.SIGKILL)
        if self.out.exists():
            self.skipTest("it was done before it could be killed")
        resumed = subprocess.run(
            [*LAUNCHER, *self.command(*inputs)], capture_output=True, text=True
        )
        self.assertIn("earlier launch's work", resumed.stderr)
        files = {path.name: path.read_bytes() for path in self.out.iterdir()}
        self.out = self.folder / "unbroken"
        self.pack(*inputs)
        self.assertTrue(files == {path.name: path.read_bytes() for path in self.out.iterdir()})


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
