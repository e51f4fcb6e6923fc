"""Converting and comparing checkpoints, as `weft ckpt` does."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from weft import _native
from weft._comm.group import Group
from weft._comm.session import world
from weft._types import PathLike


def convert_checkpoint(
    source: PathLike,
    target: PathLike,
    *,
    to: Literal["weft", "hf", "dcp"] = "weft",
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    rename: Mapping[str, str] | None = None,
    cast: str | None = None,
    no_cast: Sequence[str] = (),
    max_shard_bytes: int = 5_000_000_000,
    overwrite: bool = False,
    group: Group | None = None,
) -> dict[str, str]:
    """Writes any checkpoint as the folder `target`. Returns what it left out, and why. Collective.

    Args:
        include: Patterns for the keys to take, where `*` stands for any text. By default, all.
        rename: Such as `{"model.*": "*"}`.
        cast: The type that floats get, such as "bfloat16", unless they match one of `no_cast`.
    """
    options = locals() | {"rename": list((rename or {}).items())}
    return _native.convert((group or world())._native, source, target, options)


class Difference(NamedTuple):
    """How a key differs. If it was not compared, Weft cannot read it, and it may well be equal."""

    how: str
    was_compared: bool


def diff_checkpoints(
    first: PathLike, second: PathLike, *, group: Group | None = None
) -> dict[str, Difference]:
    """How each key differs, by the bits of its global value; empty if none does. Collective."""
    found = _native.diff((group or world())._native, first, second)
    return {key: Difference(*difference) for key, difference in found.items()}
