"""Finds the arrays and values in a state, under the keys that PyTorch's DCP would give them."""

import contextlib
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
        self.statefuls: list[str] = []  # how their keys start
        self._depth = 0
        self.restore = self.add_members("", root, grows=False)

    def release(self) -> None:
        """It refers to itself, and must not keep the program's arrays until the next collection."""
        vars(self).clear()

    def add(self, key: str, value: Any) -> Restore:
        if key.encode(errors="replace").decode() != key:
            raise InputError(f"state: {key!a} cannot be a key; use UTF-8")
        self._depth += 1
        try:
            if _is_plain(key, value, self._depth):
                return self._add_plain(key, value)
            return self._add_part(key, value)
        finally:
            self._depth -= 1

    def add_members(self, key: str, members: Any, *, grows: bool) -> Restore:
        """Of a dict. If it `grows`, a load also brings back plain members that it now lacks."""
        prefix = key and key + "."
        restores = {name: self.add(f"{prefix}{name}", value) for name, value in members.items()}
        added = {}
        if self.saved is not None and grows and _has_simple_keys(members):
            for rest in self.saved.under(key):
                if rest.partition(".")[0] not in members and self.saved.is_plain(prefix + rest):
                    added[rest] = self._add_whole(prefix + rest, None)

        def restore() -> Any:
            for name, restore_member in restores.items():
                if (value := restore_member()) is not members[name]:
                    members[name] = value
            for rest, restore_member in added.items():
                *parents, name = rest.split(".")
                inner = functools.reduce(lambda at, name: at.setdefault(name, {}), parents, members)
                inner[name] = restore_member()
            return members

        return restore

    def add_items(self, key: str, items: Sequence[Any]) -> Restore:
        restores = [self.add(f"{key}.{at}", item) for at, item in enumerate(items)]
        kind = tuple if isinstance(items, tuple) else list
        return lambda: values.like(items, kind(restore() for restore in restores))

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

    def _add_part(self, key: str, value: Any) -> Restore:
        if hasattr(value, "_describe"):
            return value._describe(self, key) or (lambda: value)
        if "torch" in sys.modules:
            from weft._state import torch_parts

            if restore := torch_parts.add(self, key, value):
                return restore
        if _is_array(value):
            array = self._borrow(key, value)
            self.add_blocks(key, array.shape, [(array, [0] * len(array.shape))], True)
            self.tensors[key].whole = value
            return lambda: value
        if _is_stateful(value):
            self.statefuls.append(key + ".")
            restore_state = self.add(key, value.state_dict())
            return lambda: (value.load_state_dict(restore_state()), value)[1]
        if isinstance(value, Mapping):
            return self.add_members(key, value, grows=True)
        return self.add_items(key, value)

    def _add_plain(self, key: str, value: Any) -> Restore:
        saved = self.saved
        if saved is None:
            if isinstance(value, Mapping) and value and _has_simple_keys(value):
                return self.add_members(key, value, grows=False)
        elif key in saved.tensors:
            return self._add_part(key, _new_array(saved, key))
        elif not saved.is_plain(key) and any(saved.under(key)):
            if isinstance(value, list | tuple):
                return self.add_items(key, value)
            if isinstance(value, dict) or value is None:
                return self.add_members(key, {} if value is None else value, grows=True)
        return self._add_whole(key, value)

    def _add_whole(self, key: str, value: Any) -> Restore:
        self._claim(key)
        self.plain[key] = value.item() if isinstance(value, np.generic) else value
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
    if torch := sys.modules.get("torch"):
        return torch.empty(shape, dtype=getattr(torch, dtype))
    return np.empty(shape, dtype)
