"""Converts what PyTorch writes, for PyTorch to read. Usage: test_converting.py WEFT MPIEXEC..."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import unittest
import warnings
import zipfile
from pathlib import Path

SKIPPED = 77

try:
    import torch
    import torch.distributed as dist
    import torch.distributed.checkpoint as dcp
    from safetensors.torch import load_file
    from torch.distributed.checkpoint.filesystem import SerializationFormat
    from torch.distributed.checkpoint.format_utils import dcp_to_torch_save
    from torch.distributed.tensor import Replicate, Shard, distribute_tensor, init_device_mesh
except ImportError as error:
    print(f"skipped: {error}")
    sys.exit(SKIPPED)

WEFT, *LAUNCHER = sys.argv[1:]
SEEDS = range(3)
FLOATS = ["float64", "float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"]
FLOATS += ["float8_e4m3fnuz", "float8_e5m2fnuz"]
TYPES = [*FLOATS, "bool", "complex64", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64))]
PLAIN = {"step": -(2**40), "rate": 0.1, "name": "größe", "on": True}
OBJECTS = {"betas": (0.9, 0.95), "none": None, "raw": b"\0\xff", "huge": 10**30}


def bits(tensor):
    return (
        tensor.dtype,
        tensor.shape,
        tensor.contiguous().flatten().view(torch.uint8).numpy().tobytes(),
    )


def random_tensors(seed):
    dice = random.Random(seed)
    torch.manual_seed(seed)
    tensors = {
        "large": torch.randn(1500, 1001),
        "scalar": torch.randn(()),
        "none": torch.ones(0, 2),
    }
    for name in TYPES:
        dtype = getattr(torch, name)
        shape = [dice.randint(1, 7) for _ in range(dice.randint(1, 4))]
        raw = torch.randint(
            2 if name == "bool" else 256, (*shape, dtype.itemsize), dtype=torch.uint8
        )
        tensors[name] = raw.view(dtype).reshape(shape)
    return tensors


def save_sharded(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=4)
    mesh = init_device_mesh("cpu", (2, 2))
    for seed in SEEDS:
        dice = random.Random(seed)
        model = {}
        for key, tensor in random_tensors(seed).items():
            choices = [Replicate(), *map(Shard, range(tensor.dim() if tensor.numel() else 0))]
            model[key] = distribute_tensor(
                tensor, mesh, dice.choices(choices, k=2), src_data_rank=None
            )
        dcp.save({"model": model, **PLAIN, **OBJECTS}, checkpoint_id=folder / f"sharded{seed}")
    dist.destroy_process_group()


class Tagged(torch.Tensor):
    pass


class Converting(unittest.TestCase):
    def setUp(self):
        warnings.filterwarnings("ignore", "torch.distributed is disabled")
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def convert(self, source, to, *options, launcher=LAUNCHER):
        target = Path(tempfile.mkdtemp(dir=self.folder))
        command = [*launcher, WEFT, "ckpt", "convert", source, target, "--to", to, *options]
        self.report = json.loads(subprocess.check_output([*command, "--json"]))
        return target

    def assert_same(self, found, expected):
        self.assertEqual(sorted(found), sorted(expected))
        for key, tensor in expected.items():
            self.assertTrue(bits(found[key]) == bits(tensor), key)

    def test_sharded_checkpoints_go_to_each_format_and_back(self):
        torch.multiprocessing.start_processes(save_sharded, (self.folder,), 4, start_method="spawn")
        for seed in SEEDS:
            tensors = random_tensors(seed)
            for to in ("weft", "dcp", "hf"):
                options = ("--max-shard-size", "1K") if to == "hf" else ()
                middle = self.convert(self.folder / f"sharded{seed}", to, *options)
                self.assertEqual(set(self.report["left_out"]), set(OBJECTS if to == "hf" else ()))
                values = PLAIN if to == "hf" else PLAIN | OBJECTS
                if to == "hf":
                    index = json.loads((middle / "model.safetensors.index.json").read_text())
                    found = {k: load_file(middle / f)[k] for k, f in index["weight_map"].items()}
                    self.assert_same(found, {f"model.{k}": v for k, v in tensors.items()})

                state = {"model": {k: torch.empty_like(v) for k, v in tensors.items()}}
                state |= dict.fromkeys(values, 0)
                dcp.load(state, checkpoint_id=self.convert(middle, "dcp"), no_dist=True)
                self.assert_same(state.pop("model"), tensors)
                self.assertEqual(state, values)

    def test_a_state_dict_keeps_its_views_and_objects(self):
        base = torch.randn(700, 600, dtype=torch.complex128)
        tensors = {"base": base, "turned": base.t(), "part": base[5::3, 7:], "same": base}
        shared = [1, {2}, frozenset([3]), bytearray(b"x"), torch.float16, Path("a"), 10**30]
        objects = {"mixed": (shared, shared, argparse.Namespace(a=1)), "empty": {}}
        for protocol, is_zip in ((2, True), (5, True), (2, False)):
            path = self.folder / "pytorch_model.bin"
            torch.save(
                tensors | objects,
                path,
                pickle_protocol=protocol,
                _use_new_zipfile_serialization=is_zip,
            )
            dcp_to_torch_save(self.convert(path, "dcp"), self.folder / "back.pt")
            back = torch.load(self.folder / "back.pt", weights_only=False)
            self.assertIs(back["mixed"][0], back["mixed"][1])
            self.assertEqual({key: back.pop(key) for key in objects}, objects)
            self.assert_same(back, tensors)

    def test_a_piece_that_cannot_be_read_is_no_damage(self):
        state = {"conjugate": torch.ones(3, dtype=torch.complex64).conj(), "w": torch.ones(3)}
        dcp.save(state, checkpoint_id=self.folder / "c", no_dist=True)
        command = [*LAUNCHER, WEFT, "ckpt", "verify", self.folder / "c"]
        outcome = subprocess.run(command, capture_output=True, text=True, check=True)
        self.assertIn("did not check 'conjugate'", outcome.stderr)
        self.assertIn("no fault found, but this was not checked", outcome.stdout)

    def test_dcp_may_hold_safetensors(self):
        tensors = {key: value for key, value in random_tensors(0).items() if key != "complex64"}
        writer = dcp.FileSystemWriter(
            self.folder / "c", serialization_format=SerializationFormat.SAFETENSORS, thread_count=2
        )
        dcp.save(tensors | PLAIN, storage_writer=writer, no_dist=True)
        out = self.convert(self.folder / "c", "hf")
        self.assert_same(load_file(out / "model.safetensors"), tensors)
        self.assertEqual(self.report["values"], len(PLAIN))

    def test_a_subclass_is_read_as_a_tensor(self):
        plain = torch.randn(3, 2)
        state = {"w": plain.as_subclass(Tagged), "p": torch.nn.Parameter(plain.as_subclass(Tagged))}
        dcp.save(state, checkpoint_id=self.folder / "c", no_dist=True)
        torch.save(state, self.folder / "c.pt")
        for source in ("c", "c.pt"):
            out = self.convert(self.folder / source, "hf", launcher=())
            self.assert_same(load_file(out / "model.safetensors"), {"w": plain, "p": plain})

    def test_an_item_is_a_sound_zip_archive(self):
        torch.save({"w": torch.ones(3)}, self.folder / "w.pt")
        with zipfile.ZipFile(
            self.convert(self.folder / "w.pt", "dcp", launcher=()) / "__0_0.distcp"
        ) as item:
            self.assertIsNone(item.testzip())

    def test_casts_round_as_pytorch_does(self):
        patterns = torch.arange(-(2**15), 2**15).short()
        halves = patterns.view(torch.float16).float()
        tensors = {
            "halves": halves,
            "above": halves.nextafter(halves * 2),
            "below": halves.nextafter(halves / 2),
            "brains": patterns.view(torch.bfloat16),
            "ties": (patterns.int() * 2**16 + 2**15).view(torch.float32),
            "doubles": halves.double() * (1 + 2**-11 + 2**-40),
            **{name: torch.arange(256).byte().view(getattr(torch, name)) for name in FLOATS[4:]},
        }
        torch.save(tensors, self.folder / "floats.pt")
        for name in FLOATS:
            out = self.convert(self.folder / "floats.pt", "hf", "--cast", name, launcher=())
            for key, found in load_file(out / "model.safetensors").items():
                expected = tensors[key].to(getattr(torch, name)).double()
                self.assertEqual(found.dtype, getattr(torch, name))
                same = found.double().view(torch.int64) == expected.view(torch.int64)
                wrong = ~(same | (found.double().isnan() & expected.isnan()))
                self.assertFalse(
                    wrong.any(), (name, key, tensors[key].double()[wrong][:3], expected[wrong][:3])
                )


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
