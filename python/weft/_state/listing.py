"""What a checkpoint holds, or one side of a reshard."""

import bisect
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from weft import _native


class TensorInfo(NamedTuple):
    """A global tensor. Its type has the name that NumPy or PyTorch gives it."""

    dtype: str
    shape: tuple[int, ...]


@dataclass
class Listing:
    tensors: dict[str, TensorInfo] = field(default_factory=dict)
    objects: dict[str, tuple[int, ...]] = field(default_factory=dict)  # with their grids
    values: dict[str, bool | int | float | str] = field(default_factory=dict)

    @classmethod
    def of(cls, info: _native.CheckpointInfo) -> "Listing":
        listing = cls(values=info.common)
        for tensor in info.tensors:
            if tensor.is_object:
                listing.objects[tensor.key] = tuple(tensor.shape)
            else:
                listing.tensors[tensor.key] = TensorInfo(tensor.dtype, tuple(tensor.shape))
        return listing

    @functools.cached_property
    def keys(self) -> list[str]:
        return sorted([*self.tensors, *self.objects, *self.values])

    def is_plain(self, key: str) -> bool:
        return key in self.values or self.objects.get(key) == ()

    def under(self, key: str) -> Iterator[str]:
        """The rest of each key that starts with `key` and a dot."""
        first, end = (bisect.bisect_left(self.keys, key + mark) for mark in "./")
        return (found[len(key) + 1 :] for found in self.keys[first:end])
