"""From one sharding to another, in memory."""

from collections.abc import Mapping, MutableMapping
from typing import Any

from weft import _native
from weft._comm.group import Group
from weft._comm.session import world
from weft._state import ranks


class Resharder:
    """Fills one state from another, as saving and loading would, with no files.

    It keeps its plan and buffers while the shardings stay. `buffer_bytes` is what a rank sends in
    one round; by default it suits the ranks and the device. Making one is local.
    """

    def __init__(self, *, group: Group | None = None, buffer_bytes: int = 0) -> None:
        self._group = group or world()
        self._native = _native.Resharder.make(self._group._native, buffer_bytes)

    def run(self, source: Mapping[str, Any], target: MutableMapping[str, Any]) -> None:
        """Collective; a rank with no part in one side gives an empty dict for it.

        Keys that only `source` has are left behind. Types and global shapes must match.
        """
        described, listing = ranks.describe_for_saving(self._group, source, "error")
        walk = ranks.describe_for_loading(self._group, target, listing)
        self._native.run(described, walk.state)
        ranks.finish_loading(self._group, walk)


def reshard(
    source: Mapping[str, Any], target: MutableMapping[str, Any], *, group: Group | None = None
) -> None:
    """`Resharder.run`, once. Collective."""
    Resharder(group=group).run(source, target)
