"""PyTorch optimizers over sums that ignore the number of ranks."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from weft import _loader, _native
from weft._comm.group import Group
from weft._comm.session import world
from weft._errors import Error, InputError
from weft._state import torch_parts
from weft.torch import _embedding, _generators, _lookups, _whole_state
from weft.torch._buffers import BufferWatch
from weft.torch._shards import Shards, Trained, state_names, together

if TYPE_CHECKING:
    from weft._state.walk import Restore, Walk

_RULE_SETTINGS = ("lr", "betas", "eps", "weight_decay", "momentum", "dampening", "nesterov")


def _rule_of(group: dict[str, Any]) -> dict[str, Any]:
    for name in ("amsgrad", "differentiable"):
        if group.get(name):
            raise InputError(f"optimizer: {name} is on, and Weft lacks it; turn it off")
    rule = {name: group[name] for name in _RULE_SETTINGS if name in group}
    return rule | {"nesterov": bool(group.get("nesterov"))}


class _ShardedOptimizer(torch.optim.Optimizer):
    """What AdamW and SGD share. PyTorch's classes, which come after it, check the arguments."""

    grad_norm: float | None = None
    """That of the last step's gradients before clipping, if there is a `max_norm`."""

    def _start(
        self,
        max_norm: float | None,
        seed: int,
        group: Group | None,
        model_parallel: Group | None,
        send_early: bool,
    ) -> None:
        self._group = group or world()
        self._max_norm, self._seed, self._send_early = max_norm, seed, send_early
        self._make_shards = functools.partial(
            Shards,
            group=self._group,
            model_parallel=model_parallel,
            max_norm=max_norm,
            send_early=send_early,
        )
        self._model_parallel = model_parallel
        self._seeds_used = 0
        self._count = 0  # of the last step's microbatches
        self._saved_count = 0  # the same in the checkpoint, until the first step after it
        self._is_in_step = self._is_in_loop = False
        self._has_ended_loop = True
        self._first_rates: list[float] = []
        self._buffers = BufferWatch()
        self._shards: Shards | None = None
        self._current_shards()

    def _named(self) -> Iterator[Trained]:
        """Tied weights come once."""
        seen: set[int] = set()
        for number, group in enumerate(self.param_groups):
            for at, parameter in enumerate(group["params"]):
                name = group["param_names"][at] if "param_names" in group else str(len(seen))
                if id(parameter) not in seen:
                    seen.add(id(parameter))
                    yield Trained(torch_parts.plain_name(name), parameter, number)

    def _current_shards(self, has_state: Callable[[str], bool] = lambda _: False) -> Shards:
        """Makes room for new groups, unfrozen parameters and a momentum that was 0. Collective."""
        older = self._shards
        known = {id(one.parameter) for one in older.trained} if older else set()
        with together(self._group, self._model_parallel):
            if older:
                older.require_same_memory()
            rules = [_rule_of(group) for group in self.param_groups]
            trained = [
                one
                for one in self._named()
                if one.parameter.requires_grad or id(one.parameter) in known or has_state(one.name)
                if _embedding.table_module_of(one.parameter) is None
            ]
        self._first_rates += [float(rule["lr"]) for rule in rules[len(self._first_rates) :]]
        is_changed = (
            not older
            or len(trained) != len(known)
            or (list(map(state_names, rules)) != list(map(state_names, older.rules)))
        )
        for group in self._groups():
            is_changed = bool(group._native.min_max(is_changed)[1])
        if older and not is_changed:
            return older
        self._shards = self._make_shards(trained, rules)
        if older:
            self._shards.take_state_of(older)
        return self._shards

    def _groups(self) -> list[Group]:
        return [self._group, self._model_parallel] if self._model_parallel else [self._group]

    def _tables(self) -> Iterator[tuple[_embedding._TableModule, int]]:
        for number, group in enumerate(self.param_groups):
            for parameter in group["params"]:
                if (module := _embedding.table_module_of(parameter)) is not None:
                    yield module, number

    def microbatches(self, count: int) -> Iterator[int]:
        """Gives this rank's share of a step's `count` microbatches, by global number. Collective.

        Before each it seeds PyTorch from the step and that number. After each it takes the
        gradients out of `.grad`. A rank may get none. Run the loop to its end, and call `step`.
        """
        if self._is_in_step:
            raise InputError("optimizer: it has gradients; call step, or zero_grad to drop them")
        shards = self._current_shards()
        own = shards.own_microbatches(count)
        if all(group.rank == 0 for group in self._groups()):
            self._warn_of_count(count)
        self._count, self._saved_count = count, 0
        self._is_in_step = self._is_in_loop = True
        self._has_ended_loop = False
        self._buffers.start_step()
        for one in shards.trained:
            one.parameter.grad = None
        try:
            for number in own:
                _generators.seed_torch(self._seed, self._seeds_used + number)
                left = dict(reversed(list(enumerate(shards.trained))))
                with contextlib.ExitStack() as stack:
                    if self._send_early and number == own[-1]:
                        self._hand_over_during_backward(stack, number, left)
                    yield number
                self._hand_over(number, left, list(left))
        finally:
            self._is_in_loop = False
        self._end_loop()

    def _warn_of_count(self, count: int) -> None:
        if self._saved_count not in (0, count):
            _native.warn(
                f"the optimizer was saved with {self._saved_count} microbatches, and goes on with "
                f"{count}; for the same result as an unbroken run, go back to the saved number"
            )
        least = min(_loader.microbatch_counts.values(), default=0)
        if count < least and (count != self._count or self._saved_count):
            _native.warn(
                f"the loader cuts a batch into {least} microbatches, and the optimizer takes only "
                f"{count}; give both the same number"
            )

    def _end_loop(self) -> None:
        """Once in a step, also on a rank that has left the loop early."""
        if not self._has_ended_loop:
            self._has_ended_loop = True
            self._buffers.end_loop()
            self._seeds_used += self._count + 1
            self._seed_between_steps()
            _lookups.finish_lookups()

    def _seed_between_steps(self) -> None:
        """So that draws outside the loop do not depend on which microbatch was a rank's last."""
        _generators.seed_torch(self._seed, self._seeds_used - 1)

    def _hand_over(self, number: int, left: dict[int, Trained], indices: list[int]) -> None:
        assert self._shards is not None
        gradients = []
        for index in indices:
            one = self._shards.trained[index]
            left.pop(index, None)
            gradient = one.take_gradient()
            negates = gradient is not None and self.param_groups[one.group]["maximize"]
            gradients.append((index, -gradient if gradient is not None and negates else gradient))
        self._shards.native.add(number, gradients)

    def _hand_over_during_backward(
        self, stack: contextlib.ExitStack[Any], number: int, left: dict[int, Trained]
    ) -> None:
        # On a GPU the hooks would otherwise run on a thread that may not call MPI.
        stack.enter_context(torch.autograd.set_multithreading_enabled(False))
        for index, one in left.items():
            if one.parameter.requires_grad:
                hook = one.parameter.register_post_accumulate_grad_hook(
                    lambda _, index=index: self._hand_over(number, left, [index])
                )
                stack.callback(hook.remove)

    def step(self, closure: Callable[[], Any] | None = None, *, scale: float = 1.0) -> Any:
        """Updates the parameters by the sum of all microbatches' gradients, times `scale`.

        Collective. A sum that is not finite raises `weft.NumericError` on all ranks, with nothing
        changed and the gradients gone, so a program may catch it and go on to its next step.
        """
        with torch.enable_grad():
            loss = closure() if closure else None
        assert self._shards is not None
        if not self._is_in_step:
            raise InputError(
                "optimizer: it has no gradients; run each backward pass inside "
                "`for m in optimizer.microbatches(count)`"
            )
        self._end_loop()
        try:
            with together(self._group, self._model_parallel):
                self._shards.require_same_memory()
                self._buffers.require_unchanged()
                self._shards.set_rules([_rule_of(group) for group in self.param_groups])
                if stray := next(
                    (p for p in self._shards.trained if p.parameter.grad is not None), None
                ):
                    raise InputError(
                        f"optimizer: '{stray.name}' has a gradient that no microbatch handed over; "
                        "run the loop to its end, with every backward pass inside it"
                    )
        except Error:
            self._drop_gradients()
            raise
        self._is_in_step = False
        try:
            self.grad_norm = self._shards.native.step(scale)
            torch.autograd.graph.increment_version([one.parameter for one in self._shards.trained])
            for module, number in self._tables():
                group, first = self.param_groups[number], self._first_rates[number]
                module.table.set_rate(module._rate * (float(group["lr"]) / first if first else 1))
                module.step(-scale if group["maximize"] else scale)
        finally:
            self._drop_gradients()
        return loss

    def _drop_gradients(self) -> None:
        assert self._shards is not None
        if self._is_in_step:
            self._end_loop()
            self._is_in_step = False
            with contextlib.suppress(InputError):  # a step that is refused is dropped
                self._shards.native.step(math.nan)
        for module, _ in self._tables():
            module._gradients.clear()

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Never needed. Between `microbatches` and `step` it drops that step, collectively."""
        if self._is_in_step and not self._is_in_loop:
            self._drop_gradients()
        super().zero_grad()

    def state_dict(self) -> dict[str, Any]:
        """PyTorch's own form, with whole tensors on every rank's host. Collective.

        That takes time and memory, which putting the optimizer itself in a checkpoint does not.
        """
        packed = super().state_dict()
        numbers = _whole_state.numbers_in(self.param_groups, packed)
        state = _whole_state.gather(self._current_shards(), numbers)
        own = {"seeds_used": self._seeds_used, "first_rates": list(self._first_rates)}
        return packed | {"state": state} | own

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Takes that form, also from `torch.optim`. Collective."""
        numbers = _whole_state.numbers_in(self.param_groups, state_dict)
        names = {
            one.name for one in self._named() if numbers[id(one.parameter)] in state_dict["state"]
        }
        self._take_groups(state_dict["param_groups"])
        _whole_state.scatter(self._current_shards(names.__contains__), numbers, state_dict["state"])
        if "seeds_used" in state_dict:
            self._seeds_used, self._first_rates = (
                state_dict["seeds_used"],
                list(state_dict["first_rates"]),
            )
            self._seed_between_steps()

    def _take_groups(self, groups: list[dict[str, Any]]) -> None:
        for own, loaded in zip(self.param_groups, groups, strict=True):
            own.update({name: loaded[name] for name in loaded.keys() - {"params", "param_names"}})

    def _describe(self, walk: "Walk", key: str) -> "Restore":
        saved = walk.saved

        def has_state(name: str) -> bool:
            return saved is not None and any(saved.under(f"{key}.state.{name}"))

        def describe_shards() -> None:
            if self._is_in_step:
                raise InputError(
                    f"state: '{key}' has gradients, which no checkpoint holds; call step"
                )
            self._current_shards(has_state).describe(walk.state, key)

        walk.collectives.append(describe_shards)
        names = {id(one.parameter): one.name for one in self._named()}
        restore_groups = torch_parts.add_param_groups(walk, key, self, names)
        counts: dict[str, Any] = {
            "seeds_used": self._seeds_used,
            "microbatches": self._count,
            "first_rates": list(self._first_rates),
        }
        if saved is not None and f"{key}.seeds_used" not in saved.values:
            counts = {}  # PyTorch wrote it
        restore_counts = walk.add_members(key, counts)
        restore_generators = _generators.add(walk, f"{key}.generators")
        torch_parts.record_environment(walk, key, self)
        walk.state.record(key, "max_norm", str(self._max_norm and float(self._max_norm)))
        walk.state.record(key, "seed", str(self._seed))

        def restore() -> Any:
            self._take_groups(restore_groups())
            if restore_counts():
                self._seeds_used = counts["seeds_used"]
                self._count = self._saved_count = counts["microbatches"]
                self._first_rates = counts["first_rates"]
            restore_generators()
            return self

        return restore


class AdamW(_ShardedOptimizer, torch.optim.AdamW):
    """PyTorch's AdamW, with results that do not depend on the number of ranks in `group`.

    Every rank has the same model, without DDP. Gradients are summed over `microbatches` in float32,
    by one fixed tree. Each rank keeps the state of an equal share of the weights, with float32
    master copies of 16-bit ones. Making one is collective. It also steps the embedding modules
    whose parameters it is given, and scales their rates as a scheduler scales their group's.

    Args:
        params: Best with their names, as from `model.named_parameters()`; or groups of them.
        max_norm: Clips the summed gradients to this norm, as `clip_grad_norm_` would.
        seed: For the random numbers of the microbatches, such as dropout's.
        group: The data-parallel ranks.
        model_parallel: The ranks that hold the other blocks of DTensors, or the other stages.
        send_early: Whether gradients are sent during a rank's last backward pass. It is off,
            unlike in C++, since that microbatch must then make only one, and no collectives that
            other ranks make at other points.
        **others: PyTorch's. `amsgrad` and `differentiable` are refused; `foreach`, `fused` and
            `capturable` choose among its kernels, and mean nothing here.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        *,
        max_norm: float | None = None,
        seed: int = 0,
        group: Group | None = None,
        model_parallel: Group | None = None,
        send_early: bool = False,
        **others: Any,
    ) -> None:
        others |= {"foreach": None, "fused": None, "capturable": False}
        torch.optim.AdamW.__init__(self, params, lr, betas, eps, weight_decay, **others)
        self._start(max_norm, seed, group, model_parallel, send_early)


class SGD(_ShardedOptimizer, torch.optim.SGD):
    """PyTorch's SGD, in the way of `AdamW`, which explains the further arguments."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        max_norm: float | None = None,
        seed: int = 0,
        group: Group | None = None,
        model_parallel: Group | None = None,
        send_early: bool = False,
        **others: Any,
    ) -> None:
        others |= {"foreach": None, "fused": None}
        torch.optim.SGD.__init__(
            self, params, lr, momentum, dampening, weight_decay, nesterov, **others
        )
        self._start(max_norm, seed, group, model_parallel, send_early)
