"""Writes the stored samples of other programs' checkpoints. Usage: make_samples.py FOLDER"""

import argparse
import io
import json
import pickle
import sys
from collections import OrderedDict
from pathlib import Path

import torch
import zstandard
from safetensors.torch import save_file
from torch.distributed.checkpoint import metadata as md
from torch.distributed.checkpoint.filesystem import _StorageInfo


def values(shape, dtype=torch.float32):
    count = torch.Size(shape).numel()
    return ((torch.arange(count) * 11 + count) % 97 - 40).reshape(shape).to(dtype)


def saved(value, **options):
    stream = io.BytesIO()
    torch.save(value, stream, **options)
    return stream.getvalue()


class Dcp:
    """Lays out chunks as several ranks would, with PyTorch's own classes."""

    def __init__(self, folder, compresses=False):
        self.folder, self.compresses = folder, compresses
        self.metadata = md.Metadata({}, storage_data={})
        folder.mkdir()

    def store(self, index, value):
        name = f"__{len(self.metadata.storage_data) % 2}_0.distcp"
        item = zstandard.compress(saved(value)) if self.compresses else saved(value)
        with (self.folder / name).open("ab") as file:
            transforms = ["stream.zstd/1"] if self.compresses else None
            self.metadata.storage_data[index] = _StorageInfo(
                name, file.tell(), len(item), transforms
            )
            file.write(item)

    def value(self, key, value):
        self.metadata.state_dict_metadata[key] = md.BytesStorageMetadata()
        self.store(md.MetadataIndex(key), value)

    def tensor(self, key, whole, *boxes):
        chunks = []
        for offset, size in boxes or [([0] * whole.dim(), whole.shape)]:
            chunks.append(md.ChunkStorageMetadata(torch.Size(offset), torch.Size(size)))
            piece = whole[tuple(slice(at, at + n) for at, n in zip(offset, size, strict=True))]
            self.store(md.MetadataIndex(key, offset), piece.clone())
        entry = md.TensorStorageMetadata(md.TensorProperties(whole.dtype), whole.shape, chunks)
        self.metadata.state_dict_metadata[key] = entry

    def finish(self, name=".metadata"):
        (self.folder / name).write_bytes(pickle.dumps(self.metadata))
        self.metadata = md.Metadata({}, storage_data={})


def expect(path, tensors, objects):
    described = {
        key: {
            "shape": list(tensor.shape),
            "dtype": str(tensor.dtype).removeprefix("torch."),
            "values": tensor.double().flatten().tolist(),
        }
        for key, tensor in tensors.items()
    }
    text = json.dumps({"tensors": described, "objects": objects})
    path.with_name(path.name + ".expected.json").write_text(text + "\n")


def dcp(folder, compresses):
    tensors = {
        "uneven": values((5, 7)),
        "transposed": values((6, 4), torch.bfloat16).t(),
        "scalar": values((), torch.int64),
        "nothing": values((0, 3)),
        "tiny": (values((9,)) % 8).to(torch.float8_e4m3fn),
    }
    out = Dcp(folder, compresses)
    out.tensor(
        "uneven",
        tensors["uneven"],
        ([0, 0], [5, 3]),
        ([0, 3], [2, 4]),
        ([2, 3], [3, 4]),
        ([5, 7], [0, 0]),
    )
    for key in list(tensors)[1:]:
        out.tensor(key, tensors[key])
    objects = {"step": 2**40, "rate": 0.125, "name": "größe", "betas": (0.9, 0.95), "none": None}
    for key, value in objects.items():
        out.value(key, value)
    out.finish()
    expect(folder, tensors, objects)


def dcp_of_each_rank(folder):
    out = Dcp(folder)
    for rank in range(2):
        out.tensor("rows", values((4, 3)), ([2 * rank, 0], [2, 3]))
        out.finish(f"__{rank}.metadata")
    expect(folder, {"rows": values((4, 3))}, {})


def megatron(folder, is_old):
    tensors = {"layers": values((2, 3, 2), torch.float16)}
    out = Dcp(folder)
    out.tensor("layers", tensors["layers"], ([0, 0, 0], [1, 3, 2]), ([1, 0, 0], [1, 3, 2]))
    objects = {"iteration": 7, "args.width": 3, "args.none": None, "groups.0.rate": 0.5}
    for rank in range(2):
        out.value(
            f"rng/shard_0.{rank}_1.2",
            [{"seed": rank, "state": torch.tensor([1, 255], dtype=torch.uint8)}],
        )
        state = {"$tensor": "U8", "shape": [2], "bytes": "01ff"}
        objects[f"rng/shard_0.{rank}_1.2"] = [{"seed": rank, "state": state}]
    common = {
        "iteration": 7,
        "args": argparse.Namespace(width=3, none=None),
        "groups": [{"rate": 0.5}],
    }
    if is_old:
        tensors["moment"] = values((3, 8))
        blocks = torch.stack([block.flatten() for block in tensors["moment"].chunk(2, 1)])[None]
        ranges = [
            ([0, block, at], [1, 1, n]) for block in (0, 1) for at, n in ((0, 1), (1, 10), (11, 1))
        ]
        out.tensor("moment", blocks, *ranges)
        out.metadata.mcore_data = {
            "moment": {"nd_reformulated_orig_global_shape": (3, 8)},
            "layers": {},
        }
        (folder / "common.pt").write_bytes(saved(common))
    else:
        out.value("common_state/shard_0_1", [common])
    out.finish()
    (folder / "metadata.json").write_text('{"sharded_backend": "torch_dist"}')
    expect(folder, tensors, objects)


def torch_file(path, is_old):
    base = values((6, 8))
    model = OrderedDict(
        base=torch.nn.Parameter(base),
        tied=base,
        window=base[1:5:2, 3:],
        turned=base.t(),
        expanded=base[2].expand(3, 8),
        mask=values((5,)) > 0,
    )
    moment = values((4,), torch.float64)
    extras = {"schedule": [1, [2.5, "x"]], "dtype": torch.float16, "empty": {}}
    state = {"model": model, "optimizer": {0: {"moment": moment}}, "epoch": 3, **extras}
    path.write_bytes(saved(state, _use_new_zipfile_serialization=not is_old))
    tensors = {f"model.{key}": tensor for key, tensor in model.items()}
    extras["dtype"] = {"$class": "torch.float16"}
    expect(path, {**tensors, "optimizer.0.moment": moment}, {"epoch": 3, **extras})


def hugging_face(folder):
    folder.mkdir()
    tensors = {"a": values((3, 4), torch.bfloat16), "b": values((5,), torch.int8)}
    names = {key: f"model-0000{at + 1}-of-00002.safetensors" for at, key in enumerate(tensors)}
    for key, name in names.items():
        save_file({key: tensors[key]}, folder / name, {"format": "pt", "origin": "sample"})
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": names}))
    (folder / "config.json").write_text("{}")
    expect(folder, tensors, {})


def shards_of_each_rank(folder):
    folder.mkdir()
    whole = values((5, 4))
    for rank, (start, end) in enumerate(((0, 1), (1, 3), (3, 4))):
        offsets = {"DCP_SHARDING_INFO": json.dumps({"w": {"saved_offsets": [0, start]}})}
        name = f"shard-0000{rank + 1}-model-00001-of-00001.safetensors"
        save_file({"w": whole[:, start:end].contiguous()}, folder / name, offsets)
    expect(folder, {"w": whole}, {})


def unreadable(path):
    scaled = torch.nn.Parameter(values((2,)))
    scaled.scale = values(())
    ring = {"size": 1}
    ring["self"] = ring
    state = {
        "fine": values((2,)),
        "sparse": values((2, 2)).to_sparse(),
        "conjugate": values((2,), torch.complex64).conj(),
        "many_axes": torch.zeros([1] * 9),
        "module": torch.nn.BatchNorm1d(1, affine=False),
        "by_tuple": {(1, 2): 3},
        "scaled": scaled,
        "ring": ring,
        "twice.over": 1,
        "twice": {"over": 2},
    }
    path.write_bytes(saved(state))


if __name__ == "__main__":
    root = Path(sys.argv[1])
    dcp(root / "dcp", compresses=False)
    dcp(root / "dcp_zstd", compresses=True)
    dcp_of_each_rank(root / "dcp_ranks")
    megatron(root / "megatron_old", is_old=True)
    megatron(root / "megatron_new", is_old=False)
    torch_file(root / "state.pt", is_old=False)
    torch_file(root / "state_old.pt", is_old=True)
    hugging_face(root / "hf")
    shards_of_each_rank(root / "hf_ranks")
    unreadable(root / "unreadable.pt")
