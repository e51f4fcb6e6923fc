"""Finds the arrays and values in a state, under the keys that PyTorch's DCP would give them."""

import contextlib
import copy
import functools
import sys
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from weft import _native
from weft._errors import InputError
from weft._state import values
from weft._state.listing import Listing
from weft._state.structure import Structure
from weft._types import DLPackArray

# Runs after a load, and returns what then stands in the place of a value.
Restore: TypeAlias = Callable[[], Any]


@dataclass
class Blocks:
    """This rank's of one tensor."""

    shape: Sequence[int]
    blocks: Sequence[tuple[_native.Array, Sequence[int]]]  # with their offsets
    is_main: bool
    mesh: int | None = None  # names the ranks that share one copy, if other ranks may have more
    whole: Any = None  # the program's array, if it is all of the tensor
    may_differ: bool = False  # between ranks, of which the first one's is saved


def _is_stateful(value: object) -> bool:
    return all(callable(getattr(value, name, None)) for name in ("state_dict", "load_state_dict"))


def _is_array(value: object) -> bool:
    return hasattr(type(value), "__dlpack__")


def _is_plain(key: str, value: object, depth: int) -> bool:
    if depth > values.MAX_DEPTH:
        raise InputError(f"state: '{key:.200}' {values.TOO_DEEP}")
    if _is_array(value):
        return False
    if isinstance(value, Mapping | list | tuple):
        members = value.values() if isinstance(value, Mapping) else value
        return all(_is_plain(key, member, depth + 1) for member in members)
    return type(value) in (int, float, str) or not (
        _is_stateful(value) or hasattr(value, "_describe")
    )


def _has_simple_keys(mapping: Mapping[Any, Any]) -> bool:
    return all(isinstance(name, str) and name and "." not in name for name in mapping)


@contextlib.contextmanager
def naming(key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"state: '{key}': {error}") from None


class Walk:
    """One rank's state, for a save, or for a load from `saved`. It never communicates."""

    def __init__(self, root: Mapping[str, Any], saved: Listing | None) -> None:
        if not isinstance(root, Mapping):
            raise InputError(f"the state is a {type(root).__name__}; give a dict of its parts")
        if saved is not None and not isinstance(root, MutableMapping):
            raise InputError(f"the state is a {type(root).__name__}; give a dict to load into")
        self.root = root
        self.saved = saved
        self.state = _native.State()
        self.tensors: dict[str, Blocks] = {}
        self.plain: dict[str, Any] = {}
        self.decoders: list[Callable[[], Any]] = []  # all run before anything is restored
        self.collectives: list[Callable[[], None]] = []  # which add to the state afterwards
        self.after_loading: list[Callable[[], None]] = []  # collective too
        self.structure: Structure = {}
        self._first_keys: dict[object, tuple[str, object]] = {}  # which keep their objects alive
        self._statefuls: list[str] = []  # the keys of those that it is within
        self._depth = 0
        self.restore = self.add_members("", root)

    def release(self) -> None:
        """It refers to itself, and must not keep the program's arrays until the next collection."""
        vars(self).clear()

    def add(self, key: str, value: Any) -> Restore:
        if key.encode(errors="replace").decode() != key:
            raise InputError(f"state: {key!a} cannot be a key; use UTF-8")
        self._depth += 1
        try:
            is_plain = _is_plain(key, value, self._depth)
            if restore := None if is_plain else self._add_part(key, value):
                return restore
            if self.saved is not None:
                return self._add_as_saved(key, value, is_plain)
            if is_plain and not (type(value) is dict and value and _has_simple_keys(value)):
                return self._add_whole(key, self._unshared(key, value))
            return self._add_container(key, value)
        finally:
            self._depth -= 1

    def add_members(self, key: str, members: Any, added: Sequence[Any] = ()) -> Restore:
        """Of a dict, to which a load brings back the names that are `added`."""
        prefix = key and key + "."
        wanted = [*members.items(), *((name, None) for name in added)]
        restores = [(name, self.add(f"{prefix}{name}", value)) for name, value in wanted]

        def restore() -> Any:
            for name, restore_member in restores:
                value = restore_member()
                if name not in members or value is not members[name]:
                    members[name] = value
            return members

        return restore

    def add_items(self, key: str, items: Sequence[Any]) -> Restore:
        """Its result is a new list."""
        restores = [self.add(f"{key}.{at}", item) for at, item in enumerate(items)]
        return lambda: [restore() for restore in restores]

    def add_blocks(
        self,
        key: str,
        shape: Sequence[int],
        blocks: Sequence[tuple[DLPackArray, Sequence[int]]],
        is_main: bool,
        mesh: int | None = None,
    ) -> None:
        self._claim(key)
        borrowed = [(self._borrow(key, array), offset) for array, offset in blocks]
        self.tensors[key] = Blocks(tuple(shape), borrowed, is_main, mesh)
        if self.saved is not None:
            for array, offset in borrowed:
                self.state.add_tensor(key, array, _native.Block(shape, offset, is_main))

    def _borrow(self, key: str, array: object) -> _native.Array:
        return _native.borrow(array, f"state: '{key}'", self.saved is not None)

    def _claim(self, key: str) -> None:
        if key in self.tensors or key in self.plain:
            raise InputError(f"state: '{key}' is there twice; give each part its own name")

    def _note(self, key: str, **facts: object) -> None:
        self.structure.setdefault(key, {}).update(facts)

    def _was_saved_apart_from(self, key: str, identity: object, value: object) -> str | None:
        """An earlier key of the same memory, if the two were not one in the checkpoint."""
        first = self._first_keys.setdefault(identity, (key, value))[0]
        if first == key:
            return None
        self._note(key, alias=first)
        saved = self.saved
        if saved is None or saved.structure is None or not (saved.has(key) and saved.has(first)):
            return None
        is_alias = saved.entry(key).get("alias", key) == saved.entry(first).get("alias", first)
        return None if is_alias else first

    def _unshared(self, key: str, value: Any) -> Any:
        is_shared = isinstance(value, dict | list) and self._was_saved_apart_from(
            key, id(value), value
        )
        return copy.copy(value) if is_shared else value

    def _add_array(self, key: str, value: Any) -> Restore:
        if self.saved is not None and self.saved.is_plain(key):
            raise InputError(f"state: '{key}' was saved as a plain value; give None in its place")
        array = self._borrow(key, value)
        identity = (_native.address(array), array.shape)
        if all(array.shape) and (other := self._was_saved_apart_from(key, identity, value)):
            if self.saved and self._statefuls and other.startswith(self._statefuls[0] + "."):
                return self._add_array(key, _new_array(self.saved, key))
            raise InputError(
                f"state: '{other}' and '{key}' share memory, and were saved apart; give one a copy"
            )
        self.add_blocks(key, array.shape, [(array, [0] * len(array.shape))], True)
        self.tensors[key].whole = value
        if isinstance(value, np.ndarray):
            self._note(key, kind="numpy")
        elif getattr(value, "is_cuda", False):
            self._note(key, kind="cuda")
        return lambda: value

    def _add_part(self, key: str, value: Any) -> Restore | None:
        """None for a dict, a list or a tuple."""
        restore = None
        if hasattr(value, "_describe"):
            restore = value._describe(self, key) or (lambda: value)
        elif "torch" in sys.modules:
            from weft._state import torch_parts

            restore = torch_parts.add(self, key, value)
        if restore is None and _is_array(value):
            return self._add_array(key, value)
        if restore is None and _is_stateful(value):
            restore = self._add_stateful(key, value)
        if restore is not None:
            self._note(key, kind="object")
        return restore

    def _add_stateful(self, key: str, value: Any) -> Restore:
        self._statefuls.append(key)
        restore_state = self.add(key, value.state_dict())
        self._statefuls.pop()

        def restore() -> Any:
            value.load_state_dict(restore_state())
            return value

        return restore

    def _add_container(self, key: str, value: Any) -> Restore:
        """For a save."""
        self._unshared(key, value)
        if not isinstance(value, Mapping):
            self._note(key, **{"tuple" if isinstance(value, tuple) else "list": len(value)})
            return self.add_items(key, value)
        if all(type(name) in (str, int) for name in value):
            self._note(key, names=list(value))
        return self.add_members(key, value)

    def _add_as_saved(self, key: str, value: Any, is_plain: bool) -> Restore:
        """For a load into a plain value or a container, which take the form that was saved."""
        saved = self.saved
        assert saved is not None
        value, entry = self._unshared(key, value), saved.entry(key)
        is_container = isinstance(value, Mapping | list | tuple)
        if saved.is_plain(key) or (is_plain and not saved.has(key)):
            return self._add_whole(key, value)
        if entry.get("kind") == "object" and not is_container:
            raise InputError(
                f"state: '{key}' is {value!r:.50}; make the object that was saved first"
            )
        if key in saved.tensors and is_plain:
            return self._add_array(key, _new_array(saved, key))
        length = entry.get("list", entry.get("tuple"))
        if length is None and not isinstance(value, list | tuple):
            return self._add_saved_members(key, value if is_container else {}, is_plain)
        items = list(value) if isinstance(value, list | tuple) else []
        restore = self.add_items(
            key, items if length is None else (items + [None] * length)[:length]
        )
        is_tuple = isinstance(value, tuple) if length is None else "tuple" in entry
        return lambda: values.like(value, tuple(restore()) if is_tuple else restore())

    def _add_saved_members(self, key: str, members: Any, is_plain: bool) -> Restore:
        """A dict that has some arrays gets no others, so that a part of a model can be loaded."""
        saved = self.saved
        assert saved is not None
        own_names = [rest for rest in saved.under(key) if "." not in rest]
        order = saved.entry(key).get("names")
        held = {str(name) for name in members}
        added = [
            name
            for name in (own_names if order is None else order)
            if str(name) not in held and saved.has(inner := f"{key}.{name}")
            if saved.entry(inner).get("kind") != "object"
            if (is_plain and order is not None) or not saved.has_tensors(inner)
        ]
        restore_members = self.add_members(key, members, added)

        def restore() -> Any:
            restore_members()
            for name in order if order and isinstance(members, dict) else ():
                if name in members:
                    members[name] = members.pop(name)
            return members

        return restore

    def _add_whole(self, key: str, value: Any) -> Restore:
        self._claim(key)
        self.plain[key] = value
        if self.saved is None:
            return lambda: value
        if key in self.saved.values:
            at = self.state.add_value(key, self.saved.values[key])
            return lambda: values.like(value, self.state.value(at))
        at = self.state.add_object(key, b"", _native.Block([], [], True))
        if not self.saved.is_plain(key):
            return lambda: value  # and the load reports it

        @functools.cache
        def decode() -> Any:
            with naming(key):
                return values.decode(self.state.object(at))

        self.decoders.append(decode)
        return lambda: values.like(value, decode())


def _new_array(saved: Listing, key: str) -> Any:
    """For a value that has become an array since the program's start."""
    dtype, shape = saved.tensors[key]
    kind = saved.entry(key).get("kind")
    torch = sys.modules.get("torch")
    if torch is None or kind == "numpy":
        return np.empty(shape, dtype)
    is_on_gpu = kind == "cuda" and not _native.IS_FOR_HOST
    device = torch.device("cuda", _native.gpu()) if is_on_gpu else "cpu"
    return torch.empty(shape, dtype=getattr(torch, dtype), device=device)
