"""Lists of items whose number is not known beforehand."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NoReturn

from weft import _native
from weft._comm.group import Group
from weft._comm.session import world
from weft._errors import InputError
from weft._native import Array
from weft._types import DLPackArray

if TYPE_CHECKING:
    from weft._state.walk import Walk


class ItemList:
    """Items with a uint64 key and named columns, of which each rank holds any number.

    No two have the same key. A checkpoint holds them in the order of their keys. A load replaces
    them with the stored ones, and then calls `migrate`. Making one and `migrate` are collective,
    and all else is local.

    Args:
        columns: The type of each, such as "float32"; or a type and the shape of one item's values.
        placement: Given the list, returns as int32 the rank that each item belongs to, or -1 to
            drop it. It must not communicate. By default each rank gets an even share, in the order
            of the keys.
    """

    def __init__(
        self,
        columns: Mapping[str, str | tuple[str, Sequence[int]]],
        *,
        placement: "Callable[[ItemList], DLPackArray] | None" = None,
        group: Group | None = None,
    ) -> None:
        self.group = group or world()
        self._placement = placement
        forms = [
            (name, *form) if isinstance(form, tuple) else (name, form, ())
            for name, form in columns.items()
        ]
        if len(set(self.group._native.min_max(placement is not None))) > 1:
            raise InputError("items: only some ranks have a placement; give all the same")
        self._native = _native.ItemList.make(self.group._native, {"columns": forms})

    def __len__(self) -> int:
        """The number of items on this rank."""
        return self._native.size()

    def __getitem__(self, name: str) -> Array:
        """A column, or "keys", to read and write. Ask again after `resize`, `migrate` or a load."""
        return self._native.column(name)

    def resize(self, count: int) -> None:
        """Keeps the first items of this rank. New ones are zero, and need their keys. Local."""
        self._native.resize(count)

    def migrate(self, owners: DLPackArray | None = None) -> None:
        """Moves each item to its owner, by default by `placement`. Then they ascend by key.

        Collective. All ranks give `owners`, or none does.
        """
        if len(set(self.group._native.min_max(owners is not None))) > 1:
            raise InputError("items: only some ranks gave owners; give them on all, or on none")
        if owners is None and self._placement is not None:
            with self.group.together():
                owners = self._placement(self)
                if owners is None:
                    raise InputError("items: the placement returned None; return the owners")
        self._native.migrate(owners)

    def __reduce__(self) -> NoReturn:
        raise InputError("a list cannot be copied or pickled; make another, and use weft.reshard")

    def _describe(self, walk: "Walk", key: str) -> None:
        self._native.describe(walk.state, key)
        if self._placement is not None and walk.saved is not None:
            walk.after_loading.append(self.migrate)
