"""Finds buffers that microbatches change, which would then depend on how ranks share those out."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from weft._errors import InputError


class BufferWatch:
    def __init__(self) -> None:
        self._places: list[tuple[str, nn.Module, str]] = []
        self._before: list[tuple[Tensor | None, int]] = []
        self._changed: str | None = None

    def watch(self, modules: Mapping[str, nn.Module]) -> None:
        self._places = [
            (f"{path}.{name}", inner, name)
            for key, module in modules.items()
            for path, inner in module.named_modules(prefix=key)
            for name in inner._buffers
        ]

    def _now(self) -> list[tuple[Tensor | None, int]]:
        buffers = (module._buffers.get(name) for _, module, name in self._places)
        return [(one, 0 if one is None or one.is_inference() else one._version) for one in buffers]

    def start_step(self) -> None:
        self._before, self._changed = self._now(), None

    def end_loop(self) -> None:
        """A cache that is filled, or that grows, does not count."""
        for place, (old, was), (new, now) in zip(
            self._places, self._before, self._now(), strict=False
        ):
            if old is None or new is None or old.shape != new.shape:
                continue
            if was != now if old is new else not torch.equal(old, new):
                self._changed = place[0]
        self._before = []

    def require_unchanged(self) -> None:
        if self._changed:
            raise InputError(
                f"optimizer: microbatches change the buffer '{self._changed}', so it would depend "
                "on the ranks. Give BatchNorm track_running_stats=False, keep the module in eval "
                "mode, or accept that by giving the checkpoints unequal='first_rank'"
            )
