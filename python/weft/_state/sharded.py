"""A rank's block of a global array."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from weft import _native
from weft._comm.mesh import Mesh
from weft._errors import InputError
from weft._types import DLPackArray

if TYPE_CHECKING:
    from weft._state.walk import Walk


def chunk(length: int, index: int, count: int) -> range:
    """As PyTorch cuts: equal parts, rounded up, so that the last ones may be short or empty."""
    size = -(-length // count)
    return range(min(length, index * size), min(length, (index + 1) * size))


@dataclass(frozen=True)
class ShardedTensor:
    """For a checkpoint or `reshard`: `array` is the block at `offset` of a global array.

    Blocks may be uneven or empty, and have any strides. Those of replica 0 cover the global array
    exactly once; other replicas hold the same values as one of those. All calls are local.
    """

    array: DLPackArray
    global_shape: Sequence[int]
    offset: Sequence[int]
    replica: int = 0

    @staticmethod
    def box_on_mesh(
        global_shape: Sequence[int], mesh: Mesh, splits: Mapping[str, int]
    ) -> tuple[slice, ...]:
        """This rank's block, where `splits` says which axis of the array each mesh axis cuts."""
        box = [range(length) for length in global_shape]
        for name, axis in splits.items():
            if not 0 <= axis < len(box):
                raise InputError(f"'{name}' splits axis {axis}; use 0 to {len(box) - 1}")
            part = chunk(len(box[axis]), mesh[name].rank, mesh[name].size)
            box[axis] = box[axis][part.start : part.stop]
        return tuple(slice(part.start, part.stop) for part in box)

    @classmethod
    def on_mesh(
        cls, array: DLPackArray, global_shape: Sequence[int], mesh: Mesh, splits: Mapping[str, int]
    ) -> "ShardedTensor":
        """The block that `box_on_mesh` gives. The mesh's other axes hold replicas."""
        box = cls.box_on_mesh(global_shape, mesh, splits)
        wanted = [part.stop - part.start for part in box]
        if (shape := list(_native.borrow(array, "the block", False).shape)) != wanted:
            raise InputError(f"the block has the shape {shape}; on this rank, give {wanted}")
        replica = sum(at for name, at in mesh.coordinates.items() if name not in splits)
        return cls(array, global_shape, [part.start for part in box], replica)

    def _describe(self, walk: "Walk", key: str) -> None:
        try:
            shape, offset = (
                [operator.index(n) for n in numbers] for numbers in (self.global_shape, self.offset)
            )
        except TypeError:
            raise InputError(
                f"state: '{key}' has the global_shape {self.global_shape} and the offset "
                f"{self.offset}; give each an integer for every axis"
            ) from None
        walk.add_blocks(key, shape, [(self.array, offset)], self.replica == 0)
