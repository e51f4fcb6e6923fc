"""Loaders of batches."""

import os
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from weft import _native
from weft._comm.group import Group
from weft._comm.session import world
from weft._data import Tokens
from weft._errors import InputError
from weft._native import Batch
from weft._types import PathLike

if TYPE_CHECKING:
    from weft._state.walk import Walk

Source: TypeAlias = Tokens | PathLike
Data: TypeAlias = Source | Sequence[PathLike] | Mapping[Any, float]
_Mix: TypeAlias = list[tuple[_native.Tokens, float]]

# So that an optimizer can tell that it would leave a part of each batch out.
microbatch_counts: "weakref.WeakKeyDictionary[Steps, int]" = weakref.WeakKeyDictionary()


def _weighted(data: Data, name: str) -> list[tuple[Any, float]]:
    weighted = list(data.items()) if isinstance(data, Mapping) else [(data, 1.0)]
    for source, weight in weighted:
        is_source = isinstance(source, Tokens | os.PathLike | Sequence)
        if not is_source or not isinstance(weight, int | float):
            raise InputError(
                f"{name} is {data!r:.200}; give a path, Tokens, or a dict of weights by those"
            )
    return weighted


def _open_mixes(
    data: Data, stages: Mapping[int, Data], group: Group
) -> tuple[_Mix, dict[int, _Mix]]:
    """Opens a path only once, however many stages name it. Collective."""
    with group.together():
        first = _weighted(data, "the data")
        if not isinstance(stages, Mapping) or not all(hasattr(at, "__index__") for at in stages):
            raise InputError(f"stages is {stages!r:.200}; give a dict of mixes by their first step")
        later = {at: _weighted(stages[at], f"the stage from step {at}") for at in sorted(stages)}
    opened: dict[str, Tokens] = {}

    def native(source: Any) -> _native.Tokens:
        if isinstance(source, Tokens):
            return source._native
        if repr(source) not in opened:
            opened[repr(source)] = Tokens(source, group=group)
        return opened[repr(source)]._native

    def mix_of(weighted: list[tuple[Any, float]]) -> _Mix:
        return [(native(source), weight) for source, weight in weighted]

    return mix_of(first), {step: mix_of(weighted) for step, weighted in later.items()}


def _firsts_and_counts(skip: range | Sequence[range]) -> list[tuple[int, int]]:
    ranges = skip if isinstance(skip, Sequence) and not isinstance(skip, range) else [skip]
    counted = [one for one in ranges if isinstance(one, range) and one.step == 1]
    if len(counted) < len(ranges):
        raise InputError(f"skip is {skip!r:.200}; give ranges of steps, such as [range(90, 120)]")
    return [(one.start, one.stop - one.start) for one in counted]


class Steps:
    """Where a loader stands."""

    _native: "_native.Loader | _native.RecordLoader"

    @property
    def step(self) -> int:
        """The number of batches served so far, and of any that were skipped before the last."""
        return self._native.step()

    @property
    def total_steps(self) -> int:
        """What `step` is after the last batch."""
        return self._native.total_steps()

    def seek(self, step: int) -> None:
        """Makes `step` the number of batches served. Collective."""
        self._native.seek(step)

    def _describe(self, walk: "Walk", key: str) -> None:
        self._native.describe(walk.state, key)


class Loader(Steps):
    """Serves shuffled blocks of tokens, in an order that does not depend on the ranks.

    Making one and iterating over it are collective. Iteration goes on from where it stands, and a
    checkpoint saves that position. `step` and `total_steps` are local.

    Args:
        data: A path, a list of paths or `Tokens`; or a mix of them, as `{"web": 7, "code": 3}`.
        block_size: Tokens in a sample.
        global_batch: Samples in a step, over all ranks. Only the last step can have fewer.
        microbatches: If above 0, each step is cut into this many, and ranks get whole ones.
        overlap: How many of a block's tokens the next repeats. With 1, each is a target once.
        epochs: The length of the run, unless `steps` is above 0. Both may change on resuming.
        shuffle_window: About how many tokens are shuffled together; 0 for all.
        pad_last_block: Whether the tokens after the last whole block are served too.
        prefetch: How many batches a thread may read ahead.
        stages: Later mixes by their first step, as `{5000: {"web": 5, "math": 5}}`. Each source
            goes on from where it was. On resuming, those not yet reached may change.
        skip: Ranges of steps that are passed over, with their samples. The others keep their
            numbers, so `step` jumps. On resuming, those not yet reached may change.
        whole_steps: Whether a short last step is filled up from the next epoch, so that a run which
            is made longer equals an unbroken one.
        for_training: Whether to prepare each batch for `Batch.for_training`, by the next four.
        reset_position_ids: Whether positions restart at each document, and not only each row.
        reset_attention_mask: Whether `cu_seqlens` cuts at each document, and not only each row.
        eod_mask_loss: Whether there is no loss where the input ends a document.
        end_token: The id that ends a document. By default, each source's separator.
    """

    _native: _native.Loader

    def __init__(
        self,
        data: Data,
        *,
        block_size: int,
        global_batch: int,
        microbatches: int = 0,
        overlap: int = 0,
        epochs: int = 1,
        steps: int = 0,
        seed: int = 0,
        shuffle: bool = True,
        shuffle_window: int = 2**29,
        pad_last_block: bool = False,
        prefetch: int = 2,
        stages: Mapping[int, Data] | None = None,
        skip: range | Sequence[range] = (),
        whole_steps: bool = False,
        for_training: bool = False,
        reset_position_ids: bool = True,
        reset_attention_mask: bool = True,
        eod_mask_loss: bool = True,
        end_token: int | None = None,
        group: Group | None = None,
    ) -> None:
        group = group or world()
        with group.together():
            skipped = _firsts_and_counts(skip)
        mix, later = _open_mixes(data, {} if stages is None else stages, group)
        options = locals() | {"stages": later, "skip": skipped}
        self._native = _native.Loader.make(group._native, mix, options)
        if microbatches:
            microbatch_counts[self] = microbatches

    @classmethod
    def in_litgpt_order(
        cls,
        data: Data,
        *,
        block_size: int,
        batch_size: int = 1,
        n_chunks: int = 1,
        workers: int = 0,
        seed: int = 12345,
        shuffle: bool = True,
        wrap: bool = False,
        group: Group | None = None,
    ) -> "Loader":
        """The batches of a DataLoader over lit-gpt's datasets. Collective.

        This order depends on the number of ranks, so it resumes only on as many.
        """
        group = group or world()
        loader = cls.__new__(cls)
        mix, _ = _open_mixes(data, {}, group)
        loader._native = _native.Loader.in_litgpt_order(group._native, mix, locals())
        return loader

    def __iter__(self) -> Iterator[Batch]:
        return self._native

    def __next__(self) -> Batch:
        return next(self._native)
