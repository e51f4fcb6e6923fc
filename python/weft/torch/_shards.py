"""A ShardedOptimizer of C++, over those of a PyTorch optimizer's parameters that are trained."""

import contextlib
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from weft import _native
from weft._comm.group import Group
from weft._errors import InputError
from weft._state import dtensors


@dataclass
class Trained:
    name: str
    parameter: Tensor
    group: int

    def local(self) -> tuple[Tensor, _native.Block]:
        shape = self.parameter.shape
        if not dtensors.is_dtensor(self.parameter):
            if self.parameter.data_ptr() % self.parameter.element_size():
                self.parameter.data = self.parameter.data.clone()  # it lay in a mapped file
            return self.parameter.detach(), _native.Block(shape, [0] * len(shape), True)
        blocks, is_main = dtensors.blocks_of(self.parameter, self.name)
        if len(blocks) != 1:
            raise InputError(f"this rank has {len(blocks)} blocks of '{self.name}'; give it one")
        return blocks[0][0], _native.Block(shape, blocks[0][1], is_main)

    def address(self) -> int:
        parameter: Any = self.parameter
        return int(
            (parameter.to_local() if dtensors.is_dtensor(parameter) else parameter).data_ptr()
        )

    def take_gradient(self) -> Tensor | None:
        parameter: Any = self.parameter
        gradient, parameter.grad = parameter.grad, None
        if gradient is None:
            return None
        if dtensors.is_dtensor(gradient):
            gradient = gradient.redistribute(placements=parameter.placements).to_local()
            gradient = gradient.wait() if hasattr(gradient, "wait") else gradient
        dense: Tensor = gradient if gradient.layout is torch.strided else gradient.to_dense()
        return dense.contiguous()


def state_names(rule: dict[str, Any]) -> list[str]:
    """What a rule keeps for each parameter."""
    if "betas" in rule:
        return ["exp_avg", "exp_avg_sq", "step"]
    return ["momentum_buffer", "step"][: bool(rule["momentum"]) * (1 + bool(rule["dampening"]))]


@contextlib.contextmanager
def together(group: Group, model_parallel: Group | None) -> Iterator[None]:
    """`Group.together`, over both."""
    with (
        model_parallel.together() if model_parallel else contextlib.nullcontext(),
        group.together(),
    ):
        yield


# Freeing one closes a group, so its ranks must do that together, and their collectors may not.
_made: list[tuple[weakref.ref["Shards"], _native.ShardedOptimizer, Group]] = []


def _free_forgotten(group: Group) -> None:
    for entry in [entry for entry in _made if entry[2] == group]:
        if group._native.min_max(entry[0]() is None)[0]:
            entry[1].close()
            _made[:] = [other for other in _made if other is not entry]


class Shards:
    """Making one is collective."""

    def __init__(
        self,
        trained: Sequence[Trained],
        rules: Sequence[dict[str, Any]],
        *,
        group: Group,
        model_parallel: Group | None,
        max_norm: float | None,
        send_early: bool,
    ) -> None:
        _free_forgotten(group)
        self.trained, self.rules, self.group = trained, list(rules), group
        self._model_parallel = model_parallel
        with together(group, model_parallel):
            given = [(one.name, *one.local(), one.group) for one in trained]
        others = model_parallel._native if model_parallel else None
        self.native = _native.ShardedOptimizer.make(
            group._native, others, given, rules, max_norm, send_early
        )
        _made.append((weakref.ref(self), self.native, group))
        self._addresses = [one.address() for one in trained]
        self._microbatches: tuple[int, list[int]] | None = None

    def require_same_memory(self) -> None:
        for one, address in zip(self.trained, self._addresses, strict=True):
            if one.address() != address:
                raise InputError(
                    f"'{one.name}' has other memory than when the optimizer was made; move or cast "
                    "the model first, and set parameters with copy_"
                )

    def own_microbatches(self, count: int) -> list[int]:
        """Collective."""
        if self._microbatches is None or self._microbatches[0] != count:
            self._microbatches = (count, self.native.set_microbatches(count))
        return self._microbatches[1]

    def set_rules(self, rules: Sequence[dict[str, Any]]) -> None:
        for number, rule in enumerate(rules):
            self.native.set_rule(number, rule)

    def describe(self, state: _native.State, key: str) -> None:
        """Without the settings, which PyTorch keeps in the parameter groups."""
        self.native.describe(state, key)
        for setting in ("optimizer", "microbatches", "rate"):
            state.leave_out(f"{key}.recorded.{setting}")
        for number in range(1, len(self.rules)):
            state.leave_out(f"{key}.recorded.group_{number}_rate")

    def described(self) -> _native.State:
        state = _native.State()
        self.describe(state, "optimizer")
        return state

    def move(self, source: _native.State, target: _native.State) -> None:
        """Collective."""
        if self._model_parallel:
            raise InputError(
                "optimizer: with model_parallel, its state moves only through a checkpoint; put "
                "the optimizer itself in one, and give it all its parameters unfrozen at the start"
            )
        _native.Resharder.make(self.group._native, 0).run(source, target)

    def take_state_of(self, older: "Shards") -> None:
        """Collective."""
        target = self.described()
        held = {one.name: state_names(older.rules[one.group]) for one in older.trained}
        for one in self.trained:
            if one.name not in held:
                target.leave_out(f"optimizer.state.{one.name}")
            for name in set(state_names(self.rules[one.group])) - set(held.get(one.name, ())):
                target.leave_out(f"optimizer.state.{one.name}.{name}")
        self.move(older.described(), target)
