"""Saving and loading."""

from collections.abc import Mapping, MutableMapping
from pathlib import Path
from types import TracebackType
from typing import Any, TypeVar

from weft import _native
from weft._checkpoint import local_tiers
from weft._checkpoint.reader import CheckpointReader
from weft._comm import exits
from weft._comm.group import Group
from weft._comm.session import world
from weft._native import LoadReport
from weft._state import ranks
from weft._state.listing import Listing
from weft._state.ranks import Unequal
from weft._state.walk import Walk
from weft._types import PathLike, Strictness

_Self = TypeVar("_Self", bound="_Writer")


class _Writer:
    _native: Any

    def __init__(self, group: Group | None, unequal: Unequal) -> None:
        self._group = group or world()
        self._unequal = unequal

    def _save(self, place: object, state: Mapping[str, Any], waits: bool) -> None:
        described = ranks.describe_for_saving(self._group, state, self._unequal)[0]
        exits.unfinished.pop(self, None)
        self._native.save(place, described, waits)
        if not waits:
            # It also keeps this object: finishing is collective, so no finaliser may do it.
            exits.unfinished[self] = self.wait

    def poll(self) -> bool:
        """Moves a started save along, and raises its error. Returns whether none is under way."""
        wait = exits.unfinished.pop(self, None)
        is_idle: bool = self._native.poll()
        if wait and not is_idle:
            exits.unfinished[self] = wait
        return is_idle

    def wait(self) -> None:
        """Returns when no save is under way."""
        exits.unfinished.pop(self, None)
        self._native.wait()

    def close(self) -> None:
        """Waits, and lets go of the buffers and a series' lock, as leaving a `with` block does."""
        if self in exits.unfinished:
            self.wait()
        self._native.close()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        # The exception may be this rank's alone, so it must not wait for the others.
        if kind is None or self not in exits.unfinished:
            self.close()


class CheckpointWriter(_Writer):
    """Writes checkpoints to any folders, and keeps its plan from one to the next.

    Every call is collective. `Checkpoints` explains states and `unequal`.
    """

    def __init__(self, *, group: Group | None = None, unequal: Unequal = "error") -> None:
        super().__init__(group, unequal)
        self._native = _native.CheckpointWriter.make(self._group._native)

    def save(self, folder: PathLike, state: Mapping[str, Any]) -> None:
        """On return the checkpoint is on the disk. It appears whole or not at all."""
        self._save(folder, state, True)

    def start_save(self, folder: PathLike, state: Mapping[str, Any]) -> None:
        """Returns once it has a copy. The checkpoint appears in a later `poll`, `wait` or save."""
        self._save(folder, state, False)


class Checkpoints(_Writer):
    """The checkpoints of one run, `folder/step-N`, which load on any ranks. Calls are collective.

    A *state* is a dict of arrays, `ShardedTensor`s, DTensors, modules, optimizers, tables, loaders,
    anything with `state_dict` and `load_state_dict`, plain values, and dicts and lists of those.
    Arrays are loaded in place, and plain values are put back in their dict.

    Args:
        folder: It is made, and locked against other jobs.
        keep_last: How many to keep; 0 keeps all.
        keep_every: Steps that are multiples of this are kept as well.
        local_dir: A folder in this node's own memory or disk. Saves then go to this *local tier*,
            with a copy on another node. By default it is `WEFT_LOCAL_DIR`; "" means none.
        flush_every: Every Nth local checkpoint is copied to `folder` in the background; 0 for none.
            So are those of `keep_every`, one that is made after a stop signal, and the last.
        parity: Whether the local tier keeps parity in place of copies, which takes less space.
        incremental: Whether a save may leave out the tensors and the rows of tables that have not
            changed since the save before.
        unequal: What to do if ranks give different whole arrays or values under one key: refuse
            the save, or take those of the first rank.
    """

    def __init__(
        self,
        folder: PathLike,
        *,
        keep_last: int = 3,
        keep_every: int = 0,
        local_dir: PathLike | None = None,
        flush_every: int = 10,
        parity: bool = False,
        incremental: bool = False,
        group: Group | None = None,
        unequal: Unequal = "error",
    ) -> None:
        super().__init__(group, unequal)
        local_tiers.close_unused(self._group)
        self._native = _native.Checkpoints.open(
            self._group._native,
            folder,
            keep_last,
            keep_every,
            local_dir,
            flush_every,
            parity,
            incremental,
        )
        self._tier: local_tiers.OpenTier | None = None
        if local_tiers.is_named_by(local_dir):
            self._tier = local_tiers.OpenTier(self, self._native, self._group)

    def _save(self, place: object, state: Mapping[str, Any], waits: bool) -> None:
        super()._save(place, state, waits)
        if self._tier:
            self._tier.has_saved = True

    def save(self, step: int, state: Mapping[str, Any]) -> None:
        """On return the checkpoint is on the disk. `step` is not before the newest saved one."""
        self._save(step, state, True)

    def start_save(self, step: int, state: Mapping[str, Any]) -> None:
        """Returns once it has a copy. The checkpoint appears in a later `poll`, `wait` or save."""
        self._save(step, state, False)

    def flush(self) -> int | None:
        """Waits, and copies the newest local checkpoint to the folder, also one of an earlier job.

        Returns the folder's newest step, or None if it has none.
        """
        exits.unfinished.pop(self, None)
        step: int | None = self._native.flush()
        return step

    def close(self) -> None:
        """Waits, and lets go of the folder, as leaving a `with` block does.

        With a local tier it flushes the last save and clears that tier, and so does Python's exit.
        """
        if self._tier:
            self._tier.close()
        else:
            super().close()

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if kind is not None and self._tier:
            self._tier.is_abandoned = True
        else:
            super().__exit__(kind, error, trace)

    def restore_latest(
        self,
        state: MutableMapping[str, Any],
        *,
        not_in_checkpoint: Strictness = "error",
        not_requested: Strictness | None = None,
        allow_cast: bool = False,
    ) -> int | None:
        """Loads the newest sound checkpoint and returns its step, or None if there is none.

        `CheckpointReader.load` explains the options.
        """
        options = locals() | {"not_requested": not_requested or "ignore"}
        self.wait()
        with self._group.together():
            ranks.watch_buffers(state, self._unequal)
        walks: list[Walk] = []

        def describe(info: _native.CheckpointInfo) -> _native.State:
            walks[:] = [ranks.describe_for_loading(self._group, state, Listing.of(info))]
            return walks[0].state

        step: int | None = self._native.restore_latest(describe, options)
        if step is not None:
            ranks.finish_loading(
                self._group, walks[0], () if not_requested else self.report.not_requested
            )
        return step

    @property
    def report(self) -> LoadReport:
        """Of the load that `restore_latest` last made. Local."""
        report: LoadReport = self._native.report()
        return report

    def steps(self) -> list[int]:
        """Those in the folder, ascending. A local checkpoint counts once it has been flushed."""
        return list(self._native.steps())

    def path_of(self, step: int) -> Path:
        """The folder of that step. Local."""
        return Path(self._native.path_of(step))


def save_checkpoint(
    folder: PathLike,
    state: Mapping[str, Any],
    *,
    group: Group | None = None,
    unequal: Unequal = "error",
) -> None:
    """Writes one checkpoint, in place of `torch.distributed.checkpoint.save`. Collective."""
    with CheckpointWriter(group=group, unequal=unequal) as writer:
        writer.save(folder, state)


def load_checkpoint(
    path: PathLike,
    state: MutableMapping[str, Any],
    *,
    group: Group | None = None,
    not_in_checkpoint: Strictness = "error",
    not_requested: Strictness | None = None,
    allow_cast: bool = False,
) -> LoadReport:
    """`CheckpointReader.load`, by all ranks of the world or of `group`. Collective."""
    return CheckpointReader(path, group=group or world()).load(
        state,
        not_in_checkpoint=not_in_checkpoint,
        not_requested=not_requested,
        allow_cast=allow_cast,
    )
