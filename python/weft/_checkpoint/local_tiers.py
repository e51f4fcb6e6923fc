"""Ends each series that has a local tier, on all of its ranks at the same point.

That end is collective, so neither a finaliser nor one rank's exception may bring it about.
"""

import os
import weakref

from weft import _native
from weft._comm import exits
from weft._comm.group import Group
from weft._types import PathLike


def is_named_by(local_dir: PathLike | None) -> bool:
    return bool(os.environ.get("WEFT_LOCAL_DIR") if local_dir is None else os.fspath(local_dir))


class OpenTier:
    """Keeps a series open until `close`, also once the program has dropped its `owner`."""

    def __init__(self, owner: object, series: _native.Checkpoints, group: Group) -> None:
        self.has_saved = False
        self.is_abandoned = False
        self._owner = weakref.ref(owner)
        self._series = series
        self._group = group
        exits.unclosed[self] = self.close

    def close(self) -> None:
        if self not in exits.unclosed:
            return
        exits.unfinished.pop(self._owner(), None)
        # Unlike the destructor, these raise their errors, and notice a rank that has exited.
        self._group.barrier()
        if self.has_saved:
            self._series.flush()
        del exits.unclosed[self]
        self._series.close()


def close_unused(group: Group) -> None:
    """Closes those that all ranks have done with, which frees their folders. Collective."""
    for tier in list(exits.unclosed):
        if isinstance(tier, OpenTier) and tier._group._native is group._native:
            is_used = tier._owner() is not None and not tier.is_abandoned
            if group._native.min_max(int(is_used)) == (0, 0):
                tier.close()
