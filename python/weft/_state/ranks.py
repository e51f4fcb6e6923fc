"""The part of describing a state that the ranks must agree on."""

import hashlib
import json
import sys
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

from weft import _native
from weft._errors import InputError
from weft._group import Group
from weft._state import values
from weft._state.listing import Listing, TensorInfo
from weft._state.walk import Blocks, Walk, naming

Unequal: TypeAlias = Literal["error", "first_rank"]


def _digest(tensor: Blocks) -> int | None:
    if (digest := _native.digest(tensor.blocks[0][0])) is not None:
        return digest
    whole = tensor.whole
    dense = whole.contiguous() if hasattr(whole, "contiguous") else whole.copy()
    return _native.digest(_native.borrow(dense, "a copy", False))


def _summary(tensor: Blocks, compares: bool) -> list[Any]:
    digest = _digest(tensor) if compares and tensor.whole is not None else None
    return ["tensor", tensor.blocks[0][0].dtype, list(tensor.shape), digest, tensor.mesh]


def _distinct(group: Group, summaries: dict[str, list[Any]]) -> dict[int, dict[str, list[Any]]]:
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
        "it once. If it is a part of a larger array, make it a ShardedArray. Else give each rank's "
        "its own key, or save with unequal='first_rank', as for BatchNorm's running statistics"
    )


def _run_collectives(group: Group, walk: Walk) -> None:
    """Each is over this group or a part of it, and fails on all of its own ranks or on none."""
    with group.together():
        for work in walk.collectives:
            work()


def check_early(root: Mapping[str, Any], unequal: Unequal) -> None:
    """Refuses what it can tell will not save, without calling any `state_dict`. Local."""
    if unequal not in ("error", "first_rank"):
        raise InputError(f"unequal is {unequal!r}; use 'error' or 'first_rank'")
    if unequal == "error" and "weft.torch" in sys.modules:
        from weft._state import torch_parts

        torch_parts.refuse_running_statistics(root)


def describe_for_saving(
    group: Group, root: Mapping[str, Any], unequal: Unequal
) -> tuple[_native.State, Listing]:
    """Collective. Of what several ranks hold whole, the first one's copy is the main replica."""
    compares = unequal == "error"
    with group.together():
        check_early(root, unequal)
        walk = Walk(root, None)
        summaries = {
            key: _summary(tensor, compares and group.size > 1)
            for key, tensor in walk.tensors.items()
        }
        encoded = {}
        for key, value in walk.plain.items():
            if values.is_common(value):
                summaries[key] = ["value", repr(value)]
            else:
                with naming(key):
                    encoded[key] = values.encode(value)
                summaries[key] = ["object", hashlib.blake2b(encoded[key]).hexdigest()]

    _run_collectives(group, walk)
    distinct = _distinct(group, summaries)
    first: dict[str, int] = {}
    listing = Listing()
    for rank, theirs in distinct.items():
        for key, summary in theirs.items():
            if first.setdefault(key, rank) == rank and summary[0] == "tensor":
                listing.tensors[key] = TensorInfo(summary[1], tuple(summary[2]))
            elif first[key] != rank and compares and summary[:4] != distinct[first[key]][key][:4]:
                raise _refuse_unequal(key, (first[key], rank))

    with group.together():
        for key, tensor in walk.tensors.items():
            is_main = tensor.is_main and tensor.mesh == distinct[first[key]][key][-1]
            is_main = group.rank == first[key] if tensor.whole is not None else is_main
            if is_main or compares or tensor.whole is None:
                for array, offset in tensor.blocks:
                    block = _native.Block(tensor.shape, offset, is_main)
                    walk.state.add_tensor(key, array, block)
        for key in first.keys() - listing.tensors.keys():
            own = summaries.get(key)
            if own and own[0] == "value" and all(one.get(key) == own for one in distinct.values()):
                listing.values[key] = walk.plain[key]
                walk.state.add_value(key, walk.plain[key])
            else:
                listing.objects[key] = ()
        for key in sorted(listing.objects):
            if first[key] == group.rank:
                data = encoded.get(key) or values.encode(walk.plain[key])
                walk.state.add_object(key, data, _native.Block([], [], True))
    state = walk.state
    walk.release()
    return state, listing


def describe_for_loading(group: Group, root: Mapping[str, Any], saved: Listing) -> Walk:
    """Collective."""
    with group.together():
        walk = Walk(root, saved)
    _run_collectives(group, walk)
    return walk


def finish_loading(group: Group, walk: Walk, report: _native.LoadReport | None) -> None:
    """Puts back the plain values, and calls each `load_state_dict`. Collective."""
    unread = report.not_requested if report and group.rank == 0 else ()
    if lost := [key for key in unread if key.startswith(tuple(walk.statefuls))]:
        _native.warn(
            f"'{lost[0]}' and {len(lost) - 1} more were saved and are not loaded, since state_dict "
            "now lacks them; make their arrays before loading"
        )
    with group.together():
        for decode in walk.decoders:
            decode()
    with group.together():
        walk.restore()
    walk.release()
