"""The part of describing a state that the ranks must agree on."""

import hashlib
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from weft import _native
from weft._comm.group import Group
from weft._errors import InputError
from weft._state import structure, values
from weft._state.listing import Listing, TensorInfo
from weft._state.walk import Blocks, Walk, naming

Unequal: TypeAlias = Literal["error", "first_rank"]
_Summaries: TypeAlias = dict[str, list[Any]]


def _digest(tensor: Blocks) -> int | None:
    if (digest := _native.digest(tensor.blocks[0][0])) is not None:
        return digest
    whole = tensor.whole
    dense = whole.contiguous() if hasattr(whole, "contiguous") else whole.copy()
    return _native.digest(_native.borrow(dense, "a copy", False))


def _summary(tensor: Blocks, compares: bool) -> list[Any]:
    is_compared = compares and tensor.whole is not None and not tensor.may_differ
    digest = _digest(tensor) if is_compared else None
    return ["tensor", tensor.blocks[0][0].dtype, list(tensor.shape), digest, tensor.mesh]


def _distinct(group: Group, summaries: dict[str, Any]) -> dict[int, dict[str, Any]]:
    """The ranks' summaries, each under the first rank that has it. Most jobs have only one."""
    text = json.dumps(summaries, sort_keys=True).encode()
    own = int.from_bytes(hashlib.blake2b(text, digest_size=7).digest(), "little")
    if group._native.min_max(own) == (own, own):
        return {0: summaries}
    is_first = group._native.all_gather(own).index(own) == group.rank
    gathered = group.all_gather_values(summaries if is_first else None)
    return {rank: summary for rank, summary in enumerate(gathered) if summary is not None}


def _refuse_unequal(key: str, ranks: tuple[int, int]) -> InputError:
    return InputError(
        f"state: '{key}' differs between ranks {ranks[0]} and {ranks[1]}, and a checkpoint holds "
        "it once. If it is a part of a larger array, make it a ShardedTensor. Else give each "
        "rank's its own key, or save with unequal='first_rank'"
    )


def _run_collectives(group: Group, collectives: Sequence[Callable[[], None]]) -> None:
    """Each is over this group or a part of it, and fails on all of its own ranks or on none."""
    with group.together():
        for work in collectives:
            work()


def watch_buffers(root: Mapping[str, Any], unequal: Unequal) -> None:
    """Has Weft's optimizers refuse a microbatch that changes a buffer of the state. Local."""
    if unequal not in ("error", "first_rank"):
        raise InputError(f"unequal is {unequal!r}; use 'error' or 'first_rank'")
    if "weft.torch" in sys.modules:
        from weft._state import torch_parts

        torch_parts.watch_buffers(root, unequal == "error")


def _summaries_of(walk: Walk, compares: bool) -> _Summaries:
    summaries = {key: _summary(tensor, compares) for key, tensor in walk.tensors.items()}
    for key, value in walk.plain.items():
        if values.is_common(value):
            summaries[key] = ["value", repr(value)]
        else:
            with naming(key):
                summaries[key] = ["object", hashlib.blake2b(values.encode(value)).hexdigest()]
    return summaries


def _first_holders(distinct: dict[int, _Summaries], compares: bool) -> dict[str, int]:
    first: dict[str, int] = {}
    for rank, theirs in distinct.items():
        for key, summary in theirs.items():
            holder = first.setdefault(key, rank)
            if compares and summary[:4] != distinct[holder][key][:4]:
                raise _refuse_unequal(key, (holder, rank))
    return first


def _add_tensor(walk: Walk, key: str, is_first: bool, first_mesh: object, compares: bool) -> None:
    tensor = walk.tensors[key]
    is_whole = tensor.whole is not None
    is_main = is_first if is_whole else tensor.is_main and tensor.mesh == first_mesh
    # Any replica may be the one to write, so a copy that may differ is left out.
    if is_main or not is_whole or (compares and not tensor.may_differ):
        for array, offset in tensor.blocks:
            walk.state.add_tensor(key, array, _native.Block(tensor.shape, offset, is_main))


def describe_for_saving(
    group: Group, root: Mapping[str, Any], unequal: Unequal
) -> tuple[_native.State, Listing]:
    """Collective. Of what several ranks hold whole, the first one's copy is the main replica."""
    compares = unequal == "error"
    with group.together():
        watch_buffers(root, unequal)
        walk = Walk(root, None)
        own = _summaries_of(walk, compares and group.size > 1)
    _run_collectives(group, walk.collectives)
    distinct = _distinct(group, own)
    listing = Listing(structure=structure.merged(_distinct(group, walk.structure).values()))
    state = walk.state
    with group.together():
        for key, rank in _first_holders(distinct, compares).items():
            summary = distinct[rank][key]
            if summary[0] == "tensor":
                listing.tensors[key] = TensorInfo(summary[1], tuple(summary[2]))
                if key in walk.tensors:
                    _add_tensor(walk, key, rank == group.rank, summary[-1], compares)
            elif summary[0] == "value" and all(
                one.get(key) == summary for one in distinct.values()
            ):
                listing.values[key] = walk.plain[key]
                state.add_value(key, walk.plain[key])
            else:
                listing.objects[key] = ()
                if rank == group.rank:
                    state.add_object(
                        key, values.encode(walk.plain[key]), _native.Block([], [], True)
                    )
        if group.rank == 0:
            state.record(
                structure.OWNER, structure.SETTING, structure.encode(listing.structure or {})
            )
    walk.release()
    return state, listing


def describe_for_loading(group: Group, root: Mapping[str, Any], saved: Listing) -> Walk:
    """Collective."""
    with group.together():
        walk = Walk(root, saved)
    _run_collectives(group, walk.collectives)
    return walk


def finish_loading(group: Group, walk: Walk, unread: Sequence[str] = ()) -> None:
    """Puts back the plain values, and calls each `load_state_dict`. Collective.

    It warns of those of the `unread` keys that belong to a part of the state.
    """
    parts = tuple(f"{name}." for name in walk.root)
    if group.rank == 0 and (lost := [key for key in unread if key.startswith(parts)]):
        _native.warn(
            f"the state lacks {len(lost)} of the keys that were saved with its parts, such as "
            f"'{lost[0]}'; make those before loading, or give not_requested='ignore'"
        )
    with group.together():
        for decode in walk.decoders:
            decode()
    with group.together():
        walk.restore()
    _run_collectives(group, walk.after_loading)
    walk.release()
