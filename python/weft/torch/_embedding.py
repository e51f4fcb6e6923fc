"""Embedding modules over a sharded table."""

import weakref
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from weft._comm.session import world
from weft._embedding.table import Bags, KeyedTable, Table, TableOptimizer
from weft._errors import InputError
from weft._native import Plan
from weft.torch import _lookups
from weft.torch._distributed import device

if TYPE_CHECKING:
    from weft._state.walk import Walk


@dataclass
class _Lookup:
    number: int  # among those of its table, on all ranks
    plan: Plan
    ids: Tensor
    bags: Bags | None


class _Rows(torch.autograd.Function):
    """Backward only keeps the gradient: on a GPU it runs on a thread that may not call MPI."""

    @staticmethod
    def forward(ctx: Any, anchor: Tensor, module: "_TableModule", lookup: _Lookup) -> Tensor:
        ctx.module, ctx.lookup = module, lookup
        table, plan, bags = module.table, lookup.plan, lookup.bags
        return torch.from_dlpack(table.pool(plan, bags) if bags else table.lookup(plan))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        gradient = gradients[0].detach().contiguous()
        ctx.module._gradients.append((ctx.lookup, gradient, gradient._version))
        return gradient.new_empty(0), None, None


@dataclass(frozen=True)
class _TableWeight:
    """Stands for `weight` in a state_dict, since no rank has that tensor."""

    module: "_TableModule"
    steps: int  # that the module had taken, since this is no copy

    def _describe(self, walk: "Walk", key: str) -> None:
        if self.module._gradients:
            raise InputError(f"state: '{key}' has gradients, which no checkpoint holds; call step")
        self.module.table._describe(walk, key.rpartition(".")[0] or key)


class _TableModule(nn.Module):
    def __init__(
        self,
        num_embeddings: int | None,
        embedding_dim: int,
        optimizer: TableOptimizer,
        **options: Any,
    ) -> None:
        super().__init__()
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.table = (
            KeyedTable(embedding_dim, optimizer, **options)
            if num_embeddings is None
            else Table(num_embeddings, embedding_dim, optimizer, **options)
        )
        self._rate = optimizer.rate
        replicas = options.get("replicas")
        if (ranks := self.table.group.size * (replicas.size if replicas else 1)) != world().size:
            raise InputError(
                f"the table's group and replicas have {ranks} of the world's {world().size} ranks; "
                "give a module all of them, or use weft.Table"
            )
        self.anchor = nn.Parameter(torch.empty(0, device=device()))
        """An empty parameter that stands for the table, so that autograd and optimizers see it."""
        self._count = self._steps = 0
        self._gradients: list[tuple[_Lookup, Tensor, int]] = []
        self._number = _lookups.register(self._look_up_nothing)
        _by_anchor[id(self.anchor)] = self

    def extra_repr(self) -> str:
        return f"{self.num_embeddings}, {self.embedding_dim}"

    def _look_up(self, ids: Tensor, bags: Bags | None = None) -> Tensor:
        # A copy, since a step may plan again, and the caller may fill the same tensor meanwhile.
        ids = ids.detach().flatten().clone()
        _lookups.await_turn(self._number)
        self._count += 1
        lookup = _Lookup(self._count, self.table.plan(ids), ids, bags)
        rows: Tensor = _Rows.apply(self.anchor, self, lookup)  # type: ignore[no-untyped-call]
        return rows.to(self.anchor.dtype)

    def _plan_nothing(self) -> Plan:
        return self.table.plan(self.anchor.new_empty(0, dtype=torch.int64))

    def _look_up_nothing(self) -> None:
        self._count += 1
        self.table.lookup(self._plan_nothing())

    def step(self, scale: float = 1.0) -> None:
        """Updates the rows by the sum of all ranks' gradients, times `scale`. Collective.

        `weft.torch.AdamW` and `SGD` do so for the modules whose parameters they were given.
        """
        _lookups.finish_lookups()
        kept, self._gradients = self._gradients, []
        self.anchor.grad = None
        kept.sort(key=lambda entry: entry[0].number)
        everyone = world()
        with everyone.together():
            if any(gradient._version != version for _, gradient, version in kept):
                raise InputError("a table's gradient has been changed since backward; give a copy")
        # The ranks must accumulate for the same plans, which those of the lookups may not be.
        own = hash(tuple(lookup.number for lookup, _, _ in kept))
        is_alike = everyone._native.min_max(own) == (own, own)
        most = everyone._native.min_max(len(kept))[1]
        for lookup, gradient, _ in kept:
            plan = lookup.plan if is_alike else self.table.plan(lookup.ids)
            self.table.accumulate(plan, gradient if scale == 1 else gradient * scale, lookup.bags)
        for _ in range(most - len(kept)):
            nothing = self.anchor.new_empty(0, self.embedding_dim, dtype=torch.float32)
            self.table.accumulate(self._plan_nothing(), nothing)
        self.table.step()
        self._steps += 1

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        destination[prefix + "weight"] = _TableWeight(self, self._steps)

    def _load_from_state_dict(
        self, state_dict: Any, prefix: str, _metadata: Any, _strict: bool, *reports: list[str]
    ) -> None:
        missing, _unexpected, errors = reports
        weight = state_dict.get(prefix + "weight")
        shape = (self.num_embeddings, self.embedding_dim)
        if weight is None:
            missing.append(prefix + "weight")
        elif isinstance(weight, Tensor) and isinstance(self.table, Table) and weight.shape == shape:
            own = self.table.own_rows
            rows = torch.from_dlpack(self.table.local_weights)
            rows.copy_(weight.detach()[own.start : own.stop : own.step])
        elif not isinstance(weight, _TableWeight) or weight != _TableWeight(self, self._steps):
            errors.append(
                f"{prefix}weight is not a tensor of {shape}. A state_dict holds no copy of a "
                "table; keep one with a checkpoint or weft.reshard"
            )


class Embedding(_TableModule):
    """`torch.nn.Embedding`, with its float32 rows dealt out over the ranks.

    Making one is collective over the world, and so is `forward`; see `finish_lookups`. The rows are
    trained by the table's own `optimizer`, such as `weft.Adagrad(0.05)`. A checkpoint holds them as
    `weight`, and `load_state_dict` takes a whole tensor for that. The other options are those of
    `weft.Table`. With None for `num_embeddings` the ids are any 64-bit keys, and the options are
    those of `weft.KeyedTable`.
    """

    def forward(self, input: Tensor) -> Tensor:
        """A row for each id, in the shape of the ids."""
        return self._look_up(input).view(*input.shape, self.embedding_dim)


class EmbeddingBag(_TableModule):
    """`torch.nn.EmbeddingBag`, in the way of `Embedding`."""

    def __init__(
        self,
        num_embeddings: int | None,
        embedding_dim: int,
        optimizer: TableOptimizer,
        *,
        mode: Literal["sum", "mean", "max"] = "mean",
        include_last_offset: bool = False,
        **options: Any,
    ) -> None:
        if mode not in ("sum", "mean", "max"):
            raise InputError(f"mode is {mode!r}; use 'sum', 'mean' or 'max'")
        super().__init__(num_embeddings, embedding_dim, optimizer, **options)
        self.mode = mode
        self.include_last_offset = include_last_offset

    def _bounds(self, ids: Tensor, offsets: Tensor | None) -> Tensor:
        if ids.ndim == 2 and offsets is None:
            return torch.arange(len(ids) + 1, device=ids.device) * ids.shape[1]
        if ids.ndim != 1 or offsets is None or offsets.ndim != 1 or offsets.is_floating_point():
            raise InputError("give a list of ids and one of offsets, or a matrix with a bag a row")
        ends = offsets.new_full((0 if self.include_last_offset else 1,), len(ids))
        return torch.cat([offsets, ends]).long()

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        """A row for each bag. The arguments are PyTorch's."""
        bounds = self._bounds(input, offsets)
        weights = None if per_sample_weights is None else per_sample_weights.flatten()
        if self.mode != "max" and (weights is None or not weights.requires_grad):
            kept = None if weights is None else weights.to(torch.float32, copy=True)
            return self._look_up(input, Bags(bounds, self.mode, kept))
        # These gradients need the rows, which backward could not fetch.
        rows = self._look_up(input)
        places = torch.arange(len(rows), device=rows.device)
        return F.embedding_bag(
            places,
            rows,
            bounds,
            mode=self.mode,
            per_sample_weights=weights,
            include_last_offset=True,
        )


_by_anchor: "weakref.WeakValueDictionary[int, _TableModule]" = weakref.WeakValueDictionary()


def table_module_of(parameter: Tensor) -> _TableModule | None:
    module = _by_anchor.get(id(parameter))
    return module if module is not None and module.anchor is parameter else None
