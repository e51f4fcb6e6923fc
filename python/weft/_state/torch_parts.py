"""PyTorch's modules, optimizers and DTensors in a state."""

import functools
import platform
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import nn

from weft._errors import InputError
from weft._state import dtensors

if TYPE_CHECKING:
    from weft._state.walk import Restore, Walk

_WRAPPERS = ("_orig_mod", "_checkpoint_wrapped_module", "_fsdp_wrapped_module")


def plain_name(name: str) -> str:
    """Without the parts that compiling or activation checkpointing adds."""
    return ".".join(part for part in name.split(".") if part not in _WRAPPERS)


def _unwrapped(module: nn.Module) -> nn.Module:
    if isinstance(module, nn.parallel.DistributedDataParallel | nn.DataParallel):
        return _unwrapped(module.module)
    return _unwrapped(inner) if (inner := module._modules.get("_orig_mod")) else module


def _parts(value: object, key: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(value, Mapping) and key.count(".") < 8:
        for name, member in value.items():
            yield from _parts(member, f"{key}.{name}" if key else str(name))
    else:
        yield key, value


def watch_buffers(root: Mapping[str, Any], watches: bool) -> None:
    """Only a state shows an optimizer its modules."""
    parts = list(_parts(root))
    modules = {key: part for key, part in parts if watches and isinstance(part, nn.Module)}
    for _, part in parts if modules or not watches else ():
        if isinstance(part, torch.optim.Optimizer) and hasattr(part, "_buffers"):
            part._buffers.watch(modules)


@functools.cache
def _processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().partition("\n\n")[0].splitlines()
    facts = {
        name.strip(): text.strip() for name, _, text in (line.partition(":") for line in lines)
    }
    names = ("vendor_id", "cpu family", "model", "CPU implementer", "CPU part")
    return " ".join([platform.machine(), *(facts[name] for name in names if name in facts)])


def record_environment(walk: "Walk", key: str, optimizer: torch.optim.Optimizer) -> None:
    """All that changes the bits of a gradient, and is not in the program's text."""
    facts = {"torch version": str(torch.__version__)}
    device = next((p.device for group in optimizer.param_groups for p in group["params"]), None)
    if device is not None and device.type == "cuda":
        facts["GPU"] = torch.cuda.get_device_name(device)
        facts["CUDA and cuDNN"] = f"{torch.version.cuda} and {torch.backends.cudnn.version()}"
    else:
        facts["threads"] = str(torch.get_num_threads())
        facts["instruction set"] = torch.backends.cpu.get_cpu_capability()
        facts["processor"] = _processor()  # by which BLAS chooses its kernels
    facts["deterministic algorithms"] = str(torch.are_deterministic_algorithms_enabled())
    for name, value in facts.items():
        walk.state.record(key, name, value)


def add_param_groups(
    walk: "Walk", key: str, optimizer: torch.optim.Optimizer, names: Mapping[int, str]
) -> "Restore":
    """Its result is the loaded groups, with parameters in place of their names."""
    listed = [[names[id(p)] for p in group["params"]] for group in optimizer.param_groups]
    groups = [
        {name: value for name, value in group.items() if name != "param_names"}
        | {"params": list(own)}
        for group, own in zip(optimizer.param_groups, listed, strict=True)
    ]
    if walk.saved is not None and any(walk.saved.under(f"{key}.param_groups.{len(groups)}")):
        raise InputError(
            f"state: '{key}' was saved with more than its {len(groups)} parameter groups; add the "
            "others before loading"
        )
    restore = walk.add_items(f"{key}.param_groups", groups)

    def restore_groups() -> Any:
        for number, (group, own) in enumerate(zip(restore(), listed, strict=True)):
            if strangers := {plain_name(str(name)) for name in group["params"]} - set(own):
                raise InputError(
                    f"state: group {number} of '{key}' was saved with the parameter "
                    f"'{min(strangers)}', and has none of that name; give it the same parameters, "
                    "with their names if it had them"
                )
            group["params"] = optimizer.param_groups[number]["params"]
        return groups

    return restore_groups


def _names_in(walk: "Walk", key: str, optimizer: torch.optim.Optimizer) -> dict[int, str]:
    """Those of a module in the state, or else its own, or else numbers."""
    parameters = [p for group in optimizer.param_groups for p in group["params"]]
    if walk.saved and any("." not in rest for rest in walk.saved.under(f"{key}.state.0")):
        return {id(parameter): str(at) for at, parameter in enumerate(parameters)}
    given = [name for group in optimizer.param_groups for name in group.get("param_names", ())]
    modules = [(at, part) for at, part in _parts(walk.root) if isinstance(part, nn.Module)]
    for is_prefixed in (False, True):
        names = {
            id(parameter): plain_name(name)
            for at, module in modules
            for name, parameter in _unwrapped(module).named_parameters(at if is_prefixed else "")
        }
        if len({names[id(p)] for p in parameters if id(p) in names}) == len(parameters):
            return names
    return {id(p): plain_name(given[at]) if given else str(at) for at, p in enumerate(parameters)}


def _state_to_load(walk: "Walk", key: str, parameter: torch.Tensor, held: dict[str, Any]) -> Any:
    """What was saved decides, since an optimizer has no state before its first step."""
    assert walk.saved is not None
    state = {}
    for name in walk.saved.under(key):
        info = walk.saved.tensors.get(f"{key}.{name}")
        current = held.get(name)
        if "." in name:
            raise InputError(f"state: '{key}.{name}' is nested; give the optimizer's state_dict")
        if info is None or (torch.is_tensor(current) and current.shape == info.shape):
            state[name] = current
        elif info.shape == parameter.shape:
            state[name] = torch.empty_like(parameter, dtype=getattr(torch, info.dtype))
        elif info.shape and dtensors.is_dtensor(parameter):
            raise InputError(f"state: '{key}.{name}' has no known sharding; take a step, then load")
        else:
            state[name] = None
    return state


def _add_optimizer(walk: "Walk", key: str, optimizer: torch.optim.Optimizer) -> "Restore":
    names = _names_in(walk, key, optimizer)
    parameters = [p for group in optimizer.param_groups for p in group["params"]]
    restores = {}
    for number, parameter in enumerate(parameters):
        own_key = f"{key}.state.{names[id(parameter)]}"
        state = optimizer.state.get(parameter, {})
        if walk.saved is not None:
            state = _state_to_load(walk, own_key, parameter, state)
        if state:
            restores[number] = walk.add_members(own_key, state)
    restore_groups = add_param_groups(walk, key, optimizer, names)
    record_environment(walk, key, optimizer)

    def restore() -> Any:
        numbers = {id(parameter): number for number, parameter in enumerate(parameters)}
        groups = [
            group | {"params": [numbers[id(p)] for p in group["params"]]}
            for group in restore_groups()
        ]
        state = {number: restore_state() for number, restore_state in restores.items()}
        optimizer.load_state_dict({"state": state, "param_groups": groups})
        return optimizer

    return restore


def _add_module(walk: "Walk", key: str, module: nn.Module) -> "Restore":
    inner = _unwrapped(module)
    state = inner.state_dict()
    restores = {name: walk.add(f"{key}.{plain_name(name)}", value) for name, value in state.items()}

    def restore() -> Any:
        state.update((name, restore_value()) for name, restore_value in restores.items())
        inner.load_state_dict(state)
        return module

    return restore


def add(walk: "Walk", key: str, value: Any) -> "Restore | None":
    """None for anything else."""
    if isinstance(value, nn.Module):
        return _add_module(walk, key, value)
    # Subclasses such as ZeRO's keep their state elsewhere, and say so by a state_dict of their own.
    if getattr(type(value), "state_dict", None) is torch.optim.Optimizer.state_dict:
        return _add_optimizer(walk, key, value)
    if not dtensors.is_dtensor(value):
        return None
    blocks, is_main = dtensors.blocks_of(value, key)
    if blocks:
        walk.add_blocks(key, value.shape, blocks, is_main, dtensors.first_rank_of(value))
    return lambda: value
