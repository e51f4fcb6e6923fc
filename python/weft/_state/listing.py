"""What a checkpoint holds, or one side of a reshard."""

import bisect
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from weft import _native
from weft._state.structure import Structure, decode


class TensorInfo(NamedTuple):
    """A global tensor. Its type has the name that NumPy or PyTorch gives it."""

    dtype: str
    shape: tuple[int, ...]


@dataclass
class Listing:
    tensors: dict[str, TensorInfo] = field(default_factory=dict)
    objects: dict[str, tuple[int, ...]] = field(default_factory=dict)  # with their grids
    values: dict[str, bool | int | float | str] = field(default_factory=dict)
    structure: Structure | None = None

    @classmethod
    def of(cls, info: _native.CheckpointInfo) -> "Listing":
        listing = cls(values=info.common)
        for tensor in info.tensors:
            if tensor.is_object:
                listing.objects[tensor.key] = tuple(tensor.shape)
            else:
                listing.tensors[tensor.key] = TensorInfo(tensor.dtype, tuple(tensor.shape))
        structure = decode(info.settings)
        # A conversion may have renamed keys, or left some out.
        if structure is not None and all(
            listing.has(key) for key, entry in structure.items() if "alias" in entry
        ):
            listing.structure = structure
        return listing

    @functools.cached_property
    def keys(self) -> list[str]:
        return sorted([*self.tensors, *self.objects, *self.values])

    def has(self, key: str) -> bool:
        """That key, or some under it."""
        return key in self.tensors or self.is_plain(key) or any(True for _ in self.under(key))

    def has_tensors(self, key: str) -> bool:
        return key in self.tensors or any(
            f"{key}.{rest}" in self.tensors for rest in self.under(key)
        )

    def entry(self, key: str) -> dict[str, Any]:
        return (self.structure or {}).get(key, {})

    def is_plain(self, key: str) -> bool:
        return key in self.values or self.objects.get(key) == ()

    def under(self, key: str) -> Iterator[str]:
        """The rest of each key that starts with `key` and a dot."""
        first, end = (bisect.bisect_left(self.keys, key + mark) for mark in "./")
        return (self.keys[at][len(key) + 1 :] for at in range(first, end))
