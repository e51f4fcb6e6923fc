"""PyTorch's default random generators."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import torch

if TYPE_CHECKING:
    from weft._state.walk import Walk


def seed_torch(seed: int, number: int) -> None:
    # The CPU's generator takes only 32 bits. In those, no two numbers of a run give one value.
    value = (seed * 0x9E3779B97F4A7C15 >> 32) + number * 0x85EBCA6B
    torch.default_generator.manual_seed(value % 2**32)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(value % 2**64)


def add(walk: "Walk", key: str) -> Callable[[], None]:
    """Saves the first rank's, for the draws that a program makes between steps."""
    generators = {f"{key}.cpu": torch.default_generator}
    if torch.cuda.is_initialized():
        generators[f"{key}.cuda"] = torch.cuda.default_generators[torch.cuda.current_device()]
    states = {
        name: generator.get_state()
        for name, generator in generators.items()
        if walk.saved is None or name in walk.saved.tensors
    }
    for name, state in states.items():
        walk.add(name, state)
        walk.tensors[name].may_differ = True

    def restore() -> None:
        for name, state in states.items():
            generators[name].set_state(state)

    return restore
