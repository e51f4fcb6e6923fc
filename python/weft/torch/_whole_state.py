"""Between an optimizer's sharded state and the whole tensors of PyTorch's `state_dict`."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from weft import _native
from weft._errors import InputError
from weft.torch._shards import Shards, Trained, state_names


def numbers_in(groups: list[dict[str, Any]], packed: Mapping[str, Any]) -> dict[int, int]:
    """What `packed` calls each parameter, by its id."""
    sizes, given = (
        [len(group["params"]) for group in side] for side in (groups, packed["param_groups"])
    )
    if sizes != given:
        raise InputError(f"optimizer: its groups have {sizes} parameters, and the state's {given}")
    return {
        id(parameter): number
        for group, numbered in zip(groups, packed["param_groups"], strict=True)
        for parameter, number in zip(group["params"], numbered["params"], strict=True)
    }


def _fresh_state(shards: Shards, one: Trained) -> dict[str, Tensor]:
    names = state_names(shards.rules[one.group]) + ["fp32_param"] * (
        one.parameter.dtype != torch.float32
    )
    return {
        name: torch.zeros(
            () if name == "step" else one.parameter.shape, dtype=torch.float32, device="cpu"
        )
        for name in names
        if one.parameter.numel()
    }


def _add(state: _native.State, one: Trained, tensors: dict[str, Tensor], is_main: bool) -> None:
    for name, tensor in tensors.items():
        block = _native.Block(tensor.shape, [0] * tensor.ndim, is_main)
        key = f"optimizer.state.{one.name}.{name}"
        state.add_tensor(key, _native.borrow(tensor, key, True), block)


def gather(shards: Shards, numbers: dict[int, int]) -> dict[int, dict[str, Tensor]]:
    """Collective. As in PyTorch, a parameter that no step has used has no state."""
    target = _native.State()
    whole = {numbers[id(one.parameter)]: _fresh_state(shards, one) for one in shards.trained}
    for one in shards.trained:
        _add(target, one, whole[numbers[id(one.parameter)]], True)
    shards.move(shards.described(), target)
    return {number: state for number, state in whole.items() if state and state.get("step", 1) > 0}


def scatter(shards: Shards, numbers: dict[int, int], whole: Mapping[int, Any]) -> None:
    """Collective."""
    source, target = _native.State(), shards.described()
    with shards.group.together():
        for one in shards.trained:
            given = {
                name: value
                for name, value in whole.get(numbers[id(one.parameter)], {}).items()
                if value is not None
            }
            # PyTorch's SGD counts no steps, and its optimizers keep no master weights.
            given.setdefault("step", float(bool(given)))
            state = _fresh_state(shards, one)
            if "fp32_param" in state and "fp32_param" not in given:
                del state["fp32_param"]
                target.leave_out(f"optimizer.state.{one.name}.fp32_param")
            for name in state.keys() & given.keys():
                state[name] = torch.as_tensor(given[name]).float()
            _add(source, one, state, shards.group.rank == 0)
    shards.move(source, target)
