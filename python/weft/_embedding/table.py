"""Trainable tables whose rows are dealt out over the ranks, and their optimizers."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple, NoReturn, TypeAlias

from weft import _native
from weft._comm.group import Group
from weft._comm.session import world
from weft._errors import InputError
from weft._native import Array, Plan
from weft._types import DLPackArray

if TYPE_CHECKING:
    from weft._state.walk import Walk


@dataclass(frozen=True)
class Sgd:
    """Plain SGD, for a table. Like the others, it changes only the rows that a step names."""

    rate: float = 0.01
    _: KW_ONLY
    weight_decay: float = 0.0
    _kind: ClassVar[str] = "sgd"


@dataclass(frozen=True)
class Adagrad:
    """PyTorch's Adagrad, for a table. `average` and `epsilon_under_root` make it DGL's."""

    rate: float = 0.01
    _: KW_ONLY
    epsilon: float = 1e-10
    rate_decay: float = 0.0
    initial_sum: float = 0.0
    weight_decay: float = 0.0
    average: bool = False
    epsilon_under_root: bool = False
    _kind: ClassVar[str] = "adagrad"


@dataclass(frozen=True)
class RowwiseAdagrad:
    """FBGEMM's Adagrad, with one sum of squares for each row of a table."""

    rate: float = 0.01
    _: KW_ONLY
    epsilon: float = 1e-8
    weight_decay: float = 0.0
    _kind: ClassVar[str] = "rowwise"


@dataclass(frozen=True)
class Adam:
    """PyTorch's SparseAdam, for a table. `average` and `count_by_row` make it DGL's."""

    rate: float = 0.001
    _: KW_ONLY
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    weight_decay: float = 0.0
    average: bool = False
    count_by_row: bool = False
    _kind: ClassVar[str] = "adam"


TableOptimizer: TypeAlias = Sgd | Adagrad | RowwiseAdagrad | Adam


@dataclass(frozen=True)
class Bags:
    """A plan's ids, cut into consecutive bags. An empty bag gives zeros.

    Attributes:
        offsets: Of int64. Bag b has the ids from `offsets[b]` up to `offsets[b + 1]`.
        weights: A float32 factor for each id, or None.
    """

    offsets: DLPackArray
    pooling: Literal["sum", "mean"] = "sum"
    weights: DLPackArray | None = None


class _AnyTable:
    """The calls that both kinds of table have."""

    _native: _native.Table

    def plan(self, *ids: DLPackArray) -> Plan:
        """For an array of 32- or 64-bit ids, or one for each member. They may repeat."""
        return self._native.plan(ids)

    def lookup(self, plan: Plan) -> Array:
        """A row for each of the plan's ids."""
        return self._native.look_up(plan, None)

    def pool(self, plan: Plan, bags: Bags) -> Array:
        """A row for each bag."""
        return self._native.look_up(plan, bags)

    def weight_gradients(self, plan: Plan, bags: Bags, gradients: DLPackArray) -> Array:
        """The gradient of each id's weight, given those of the bags. Ask before the step."""
        return self._native.weight_gradients(plan, bags, gradients)

    def accumulate(self, plan: Plan, gradients: DLPackArray, bags: Bags | None = None) -> None:
        """The backward pass of `lookup`, or with `bags` of `pool`.

        Local, but all ranks make it for the same plans. Leave the arrays alone until `step`.
        """
        self._native.accumulate(plan, bags, gradients)

    def step(self) -> None:
        """Sums what all ranks have accumulated, and updates those rows. Nothing is scaled.

        After an error, such as a `NumericError`, the table is as it was, without the gradients.
        """
        self._native.step()

    def set_rate(self, rate: float) -> None:
        """For the steps from now on. Local; give all ranks the same."""
        self._native.set_rate(rate)

    def __reduce__(self) -> NoReturn:
        raise InputError("a table cannot be copied or pickled; make another, and use weft.reshard")

    def _describe(self, walk: "Walk", key: str) -> None:
        self._native.describe(walk.state, key)


class Table(_AnyTable):
    """Float32 rows, dealt out over a group. They do not depend on which rank gives which gradient.

    Calls are collective over the shards and their replicas; a rank without ids gives an empty
    array. Arrays are contiguous, and in a build for CUDA they are on this rank's GPU.

    Args:
        rows: Their number; or that of several tables by name, which share each exchange.
        replicas: The ranks with copies of this rank's shard: another axis of the same mesh.
        bounds: Rank p has the rows from `bounds[p]` up to `bounds[p + 1]`. By default row i is on
            rank `i % group.size`.
        initial_range: Weights start uniform within this of zero; by default 1 / dim.
        precision: Whether gradients are rounded relative to the largest of the row, or the step.
            "wide" is by row with 64-bit sums, for rows that have very many gradients in a step.
        wire: The type that looked-up rows travel as.
        allow_growth: Whether it may be loaded from a checkpoint with fewer rows.
    """

    def __init__(
        self,
        rows: int | Mapping[str, int],
        dim: int,
        optimizer: TableOptimizer,
        *,
        group: Group | None = None,
        replicas: Group | None = None,
        bounds: Sequence[int] | None = None,
        initial_range: float | None = None,
        seed: int = 0,
        precision: Literal["by_row", "by_step", "wide"] = "by_row",
        wire: Literal["float32", "float16", "bfloat16"] = "float32",
        allow_growth: bool = False,
    ) -> None:
        self.group = group = group or world()
        members = list(rows.items()) if isinstance(rows, Mapping) else []
        options = locals() | {"rows": 0 if isinstance(rows, Mapping) else rows, "members": members}
        copies = replicas._native if replicas else None
        self._native = _native.Table.make(group._native, copies, optimizer, options)
        self.rows: int = sum(rows.values()) if isinstance(rows, Mapping) else rows
        self.dim = dim
        self.own_rows = (
            range(group.rank, self.rows, group.size)
            if bounds is None
            else range(bounds[group.rank], bounds[group.rank + 1])
        )
        """The ids of the rows in `local_weights`."""

    @property
    def local_weights(self) -> Array:
        """This rank's rows, to read, or to set alike on all replicas. Local.

        An incremental save stores all rows if you still hold them, or asked since the save before.
        """
        return self._native.local_weights()


class KeyCounts(NamedTuple):
    """How many keys have rows, and how many wait for one."""

    rows: int
    waiting: int


class KeyedTable(_AnyTable):
    """A `Table` whose ids are any 64-bit keys, and which grows as steps name them.

    A key without a row reads as its first weights, which are a function of `seed` and the key, and
    a lookup alone changes nothing. Each id that a step has a gradient for is a *sighting*.

    Args:
        admit_after: A key gets its row in the step that brings it to this many sightings.
        expire_after: A key is dropped once this many steps have passed without a sighting. That is
            checked after every `max(expire_after // 8, 1)`th step.
        capacity: If a step leaves more rows than this, those that were sighted longest ago are
            dropped, until `capacity - capacity // 16` are left. So too for the keys without rows.
        expected_rows: Room is made for this many, and a sixteenth more, so that it need not grow.
    """

    def __init__(
        self,
        dim: int,
        optimizer: TableOptimizer,
        *,
        group: Group | None = None,
        replicas: Group | None = None,
        initial_range: float | None = None,
        seed: int = 0,
        precision: Literal["by_row", "by_step", "wide"] = "by_row",
        wire: Literal["float32", "float16", "bfloat16"] = "float32",
        admit_after: int = 1,
        expire_after: int | None = None,
        capacity: int | None = None,
        expected_rows: int = 0,
    ) -> None:
        self.group = group = group or world()
        options = dict(locals())
        copies = replicas._native if replicas else None
        self._native = _native.Table.make_keyed(group._native, copies, optimizer, options)
        self.dim = dim

    def count_keys(self) -> KeyCounts:
        """On all shards together. Collective."""
        return KeyCounts(*self._native.count_keys())
