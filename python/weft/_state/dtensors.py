"""The blocks of a DTensor that this rank holds."""

import itertools
import sys
from typing import Any

import torch

from weft._errors import InputError
from weft._state.sharded import chunk


def is_dtensor(value: object) -> bool:
    module = sys.modules.get("torch.distributed.tensor")
    return module is not None and isinstance(value, module.DTensor)


def _take(runs: list[range], part: range) -> list[range]:
    """Those positions of the runs, end to end."""
    taken, start = [], 0
    for run in runs:
        taken.append(run[max(part.start - start, 0) : max(part.stop - start, 0)])
        start += len(run)
    return [run for run in taken if run]


def _cut(runs: list[range], index: int, count: int, pieces: int) -> list[range]:
    """FSDP2 over tensor parallelism takes its share of each of several `pieces`."""
    length = sum(map(len, runs))
    kept: list[range] = []
    for number in range(pieces):
        piece = chunk(length, number, pieces)
        share = chunk(len(piece), index, count)
        for run in _take(runs, piece[share.start : share.stop]):
            joins = kept and kept[-1].stop == run.start
            kept.append(range(kept.pop().start, run.stop) if joins else run)
    return kept


def blocks_of(tensor: Any, key: str) -> tuple[list[tuple[torch.Tensor, list[int]]], bool]:
    """With their offsets, and whether they are the first replica in the tensor's mesh."""
    mesh = tensor.device_mesh
    coordinates = mesh.get_coordinate()
    if coordinates is None:
        return [], False
    runs = [[range(length)] for length in tensor.shape]
    is_main = True
    for axis, (placement, index) in enumerate(zip(tensor.placements, coordinates, strict=True)):
        if placement.is_replicate():
            is_main = is_main and index == 0
        elif placement.is_partial():
            raise InputError(
                f"'{key}' is a partial sum; redistribute it to Shard or Replicate first"
            )
        else:
            pieces = int(getattr(placement, "split_factor", 1))
            runs[placement.dim] = _cut(runs[placement.dim], index, mesh.size(axis), pieces)
    local = tensor.detach().to_local()
    shape = [sum(map(len, along)) for along in runs]
    if list(local.shape) != shape:
        raise InputError(
            f"'{key}' has the local shape {list(local.shape)}, but its placements give {shape}; "
            "shard it as torch.chunk would"
        )
    if local.numel() == 0:
        return [(local, [0] * local.ndim)], is_main
    starts = [itertools.accumulate(map(len, along), initial=0) for along in runs]
    placed = [list(zip(along, at, strict=False)) for along, at in zip(runs, starts, strict=True)]
    return [
        (local[tuple(slice(at, at + len(run)) for run, at in box)], [run.start for run, _ in box])
        for box in itertools.product(*placed)
    ], is_main


def first_rank_of(tensor: Any) -> int:
    """Tells apart the meshes that hold copies of one tensor, as under data parallelism."""
    return int(tensor.device_mesh.mesh.min())
