"""Sparse push and pull."""

from collections.abc import Sequence

from weft import _native
from weft._comm.group import Group
from weft._comm.session import world
from weft._native import Array, Plan
from weft._types import DLPackArray


class Exchange:
    """DGL's sparse push and pull, for rows of any type and shape that a group shares out.

    Every call is collective, and a rank without ids or without rows gives empty arrays. Arrays are
    contiguous, and in a build for CUDA they are on this rank's GPU.

    Args:
        rows: Their number, where row i is row `i // size` of rank `i % size`. Or bounds, where
            rank p has the rows from `rows[p]` up to `rows[p + 1]`.
    """

    def __init__(self, rows: int | Sequence[int], *, group: Group | None = None) -> None:
        count, bounds = (0, rows) if isinstance(rows, Sequence) else (rows, None)
        self._native = _native.Exchange.make((group or world())._native, count, bounds)

    def plan(self, ids: DLPackArray) -> Plan:
        """For int32 or int64 ids that several pulls or pushes use."""
        return self._native.plan(ids, True, True)

    def pull(self, ids: DLPackArray | Plan, shard: DLPackArray) -> Array:
        """The row of each id, from its owner's `shard`. A repeated id travels once."""
        plan = ids if isinstance(ids, Plan) else self._native.plan(ids, True, False)
        return self._native.pull(plan, shard)

    def push(self, ids: DLPackArray | Plan, values: DLPackArray) -> tuple[Array, Array]:
        """Hands each row of `values` to its id's owner. Returns the ids and rows that arrive.

        They come by source rank, and then in the source's order. Nothing is merged.
        """
        plan = ids if isinstance(ids, Plan) else self._native.plan(ids, False, True)
        return self._native.push(plan, values)
