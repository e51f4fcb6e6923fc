"""Reading checkpoints of any format."""

import difflib
import math
import operator
from collections.abc import Iterator, MutableMapping
from pathlib import Path
from typing import Any

import numpy as np

from weft import _native
from weft._comm.group import Group
from weft._comm.session import alone
from weft._errors import InputError
from weft._native import Array, LoadReport
from weft._state import ranks, values
from weft._state.listing import Listing, TensorInfo
from weft._state.walk import naming
from weft._types import PathLike, Strictness

_EXACT = {"not_in_checkpoint": "error", "not_requested": "ignore", "allow_cast": True}


def _box_of(key: str, index: Any, shape: tuple[int, ...]) -> tuple[list[range], list[int]]:
    """With the shape that is left without the axes that an integer picks from."""
    parts = list(index) if isinstance(index, tuple) else [index]
    if gaps := [at for at, part in enumerate(parts) if part is ...]:
        parts[gaps[0] : gaps[0] + 1] = [slice(None)] * (len(shape) - len(parts) + 1)
    parts += [slice(None)] * (len(shape) - len(parts))
    try:
        picks = [
            range(length)[part if isinstance(part, slice) else operator.index(part)]
            for part, length in zip(parts, shape, strict=True)
        ]
        if any(isinstance(pick, range) and pick.step != 1 for pick in picks):
            raise ValueError
    except (IndexError, TypeError, ValueError):
        raise InputError(
            f"{index!r:.200} is not an index of '{key}', whose shape is {shape}; give integers, "
            "and slices without a step"
        ) from None
    box = [pick if isinstance(pick, range) else range(pick, pick + 1) for pick in picks]
    return box, [len(pick) for pick in picks if isinstance(pick, range)]


class CheckpointReader:
    """An open checkpoint of Weft, DCP, Megatron, safetensors or `torch.save`, of any sharding.

    By default this process reads alone, and needs neither `weft.init` nor a launcher. With a
    `group`, opening it and every method but `keys` are collective. `reader[key]` is
    `reader.read(key)`.

    Attributes:
        format: "weft", "dcp", "megatron", "hf" or "torch".
        tensors: The `dtype` and global `shape` of each, by key.
        settings: What was required or recorded beside them.
        left_out: What Weft cannot read of it, and why.
        earlier_links: The checkpoints that an increment needs, from its base on.
    """

    def __init__(self, path: PathLike, *, group: Group | None = None) -> None:
        self._group = group or alone()
        self._path = path
        self._native = _native.CheckpointReader.open(self._group._native, path)
        info = self._native.info()
        self._listing = Listing.of(info)
        self.format: str = info.format
        self.tensors: dict[str, TensorInfo] = dict(self._listing.tensors)
        self.settings: dict[str, str] = info.settings
        self.left_out: dict[str, str] = info.left_out
        self.earlier_links: list[Path] = self._native.earlier_links()

    def keys(self) -> list[str]:
        """Of tensors and of other values, sorted."""
        return list(self._listing.keys)

    def __iter__(self) -> Iterator[str]:
        return iter(self._listing.keys)

    def __getitem__(self, key: str) -> Any:
        return self.read(key)

    def read(self, key: str, index: Any = (), *, dtype: str | None = None) -> Any:
        """A tensor as a `weft.Array` in host memory, or a plain value. No stored code is run.

        Args:
            index: The part to read, such as `numpy.s_[10:20, 3]`. Of Megatron's objects, the cell.
            dtype: Another type to read a tensor as, such as "float32" for NumPy in place of bf16.
        """
        listing = self._listing
        if key in listing.values:
            return listing.values[key]
        if key in listing.objects:
            return self._read_object(key, index)
        if key in listing.tensors:
            return self._read_tensor(key, index, dtype or listing.tensors[key].dtype)
        near = difflib.get_close_matches(key, listing.keys, 1)
        reason = self.left_out.get(key) or (f"did you mean '{near[0]}'?" if near else "see keys()")
        raise InputError(f"cannot read '{key}' from '{self._path}'; {reason}")

    def _read_tensor(self, key: str, index: Any, dtype: str) -> Array:
        state = _native.State()
        whole = self._listing.tensors[key].shape
        with self._group.together():
            box, shape = _box_of(key, index, whole)
            memory = np.empty(math.prod(shape) * _native.itemsize(dtype), np.uint8)
            block = _native.host_array(dtype, [len(part) for part in box], memory)
            offset = [min(part.start, length) for part, length in zip(box, whole, strict=True)]
            state.add_tensor(key, block, _native.Block(whole, offset, True))
        self._native.load(state, _EXACT)
        return _native.host_array(dtype, shape, memory)

    def _read_object(self, key: str, index: Any) -> Any:
        state = _native.State()
        grid = self._listing.objects[key]
        with self._group.together():
            box, shape = _box_of(key, index, grid)
            if shape:
                raise InputError(f"'{key}' is a grid {grid} of objects; give the index of one")
            state.add_object(key, b"", _native.Block(grid, [part.start for part in box], True))
        self._native.load(state, _EXACT)
        with self._group.together(), naming(key):
            return values.decode(state.object(0))

    def load(
        self,
        state: MutableMapping[str, Any],
        *,
        not_in_checkpoint: Strictness = "error",
        not_requested: Strictness | None = None,
        allow_cast: bool = False,
    ) -> LoadReport:
        """Fills `state`, as `Checkpoints` describes it, and reads only what that needs.

        Args:
            not_in_checkpoint: For parts of the state that it lacks. They keep their values.
            not_requested: For keys of the checkpoint that no rank's state has. By default, a
                warning names those that were saved with a part that the state has.
            allow_cast: Whether an array may have another type than it was saved with.
        """
        options = locals() | {"not_requested": not_requested or "ignore"}
        walk = ranks.describe_for_loading(self._group, state, self._listing)
        report = self._native.load(walk.state, options)
        ranks.finish_loading(self._group, walk, () if not_requested else report.not_requested)
        return report

    def verify(self) -> list[str]:
        """Reads everything, and returns a message for each damaged file."""
        return self._native.verify()
