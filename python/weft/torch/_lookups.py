"""Keeps the collective lookups of embedding modules in step.

Ranks may have different numbers of microbatches, and a microbatch may skip a module. So before each
lookup the ranks agree on which table is next, and those that want another, or none, take part in it
with no ids.
"""

import weakref
from collections.abc import Callable

from weft._comm.group import Group
from weft._comm.session import world
from weft._errors import InputError

_NONE = -1

# For each table, in the order that they were made: its lookup of no ids.
_empty_lookups: list["weakref.WeakMethod[Callable[[], None]]"] = []
_group: Group | None = None


def register(empty_lookup: Callable[[], None]) -> int:
    """Returns the table's number. Collective over the world."""
    global _group
    _group = _group or world().split(0, world().rank, "lookups")
    _empty_lookups.append(weakref.WeakMethod(empty_lookup))
    return len(_empty_lookups) - 1


def await_turn(number: int) -> None:
    """Serves the other ranks' lookups until all are ready for one in this table."""
    assert _group is not None
    while (wanted := _group._native.min_max(number)[1]) != number:
        empty_lookup = _empty_lookups[wanted]()
        if empty_lookup is None:
            raise InputError("another rank uses an embedding module that this one has dropped")
        empty_lookup()


def finish_lookups() -> None:
    """Serves the other ranks' lookups in embedding modules, until all ranks have called this.

    The optimizers' `microbatches` and a module's `step` call it. Call it yourself after another
    loop whose length differs between ranks, such as an evaluation. Collective over the world.
    """
    if _group is not None:
        await_turn(_NONE)
