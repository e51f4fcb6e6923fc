"""Token files, and loaders of batches."""

import os
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
import numpy.typing as npt

from weft import _native
from weft._comm.group import Group
from weft._comm.session import world
from weft._errors import InputError
from weft._native import Batch
from weft._types import PathLike

if TYPE_CHECKING:
    from weft._state.walk import Walk

_BUILT_IN_TOKENIZERS = ("words", "whitespace", "bytes")

# So that an optimizer can tell that it would leave a part of each batch out.
microbatch_counts: "weakref.WeakKeyDictionary[Loader, int]" = weakref.WeakKeyDictionary()


def _paths(given: PathLike | Sequence[PathLike]) -> list[PathLike]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


class Tokens:
    """One sequence of token ids, from a packed folder or from token files. Opening is collective.

    Args:
        paths: Packed folders, or files of lit-gpt, Megatron, litData, llm.c or NumPy, end to end.
        dtype: Of files that have no header, such as "uint16".
        padding: The id that pads the last of lit-gpt's files. By default, a final run of one id.
    """

    def __init__(
        self,
        paths: PathLike | Sequence[PathLike],
        *,
        dtype: str | None = None,
        padding: int | None = None,
        group: Group | None = None,
    ) -> None:
        self._native = _native.Tokens.open(
            (group or world())._native, _paths(paths), dtype, padding
        )

    @classmethod
    def _of(cls, native: _native.Tokens) -> "Tokens":
        tokens = cls.__new__(cls)
        tokens._native = native
        return tokens

    def __len__(self) -> int:
        return self._native.size()

    @property
    def id_count(self) -> int | None:
        """A number above every id. Only packed folders record it."""
        return self._native.id_count()

    @property
    def separator(self) -> int | None:
        """The id that ends each document. Only packed folders record it."""
        return self._native.separator()

    def read(self, first: int, count: int) -> npt.NDArray[np.int64]:
        """`count` ids from position `first` on."""
        ids = np.empty(len(self.slice(first, count)), np.int64)
        self._native.read(first, ids)
        return ids

    def slice(self, first: int, count: int) -> "Tokens":
        """The same ids as a dataset of their own."""
        return Tokens._of(self._native.slice(first, count))

    def split(self, fraction: float) -> tuple["Tokens", "Tokens"]:
        """The tokens to train on, and the last `fraction` of them all, which is held out."""
        training, held_out = self._native.split(fraction)
        return Tokens._of(training), Tokens._of(held_out)

    def decode(self, ids: Sequence[int]) -> str:
        """Their text, by the tokenizer that a packed folder keeps."""
        return self._native.decode(ids)


def pack(
    inputs: PathLike | Sequence[PathLike],
    folder: PathLike,
    *,
    tokenizer: PathLike = "words",
    separator: str = "",
    documents: Literal["line", "paragraph", "file"] = "line",
    field: str = "text",
    skip_bad_lines: bool = False,
    min_count: int = 5,
    overwrite: bool = False,
    group: Group | None = None,
) -> Tokens:
    """Packs text or JSON Lines into `folder`, as `weft data pack` does, and opens it. Collective.

    A folder that already holds this data, packed in this way, is left as it is.

    Args:
        tokenizer: "words", "whitespace", "bytes", or the path of a Hugging Face tokenizer.json.
        separator: What ends each document: "eos" by default, "none", an id or a token.
        documents: What counts as one in plain text.
        field: That of JSON Lines which has the text.
        min_count: Rarer words are left out.
        overwrite: Whether to replace a folder that was packed otherwise.
    """
    group = group or world()
    kind = tokenizer if tokenizer in _BUILT_IN_TOKENIZERS else "bpe"
    tokenizer = tokenizer if kind == "bpe" else ""
    _native.pack(group._native, _paths(inputs), folder, locals())
    return Tokens(folder, group=group)


Source: TypeAlias = Tokens | PathLike
Data: TypeAlias = Source | Sequence[PathLike] | Mapping[Any, float]


def _mix_of(data: Data, group: Group) -> list[tuple[_native.Tokens, float]]:
    weighted = list(data.items()) if isinstance(data, Mapping) else [(data, 1.0)]
    with group.together():
        for source, weight in weighted:
            if not isinstance(source, Tokens | os.PathLike | Sequence) or not isinstance(
                weight, int | float
            ):
                raise InputError(
                    f"the data is {data!r:.200}; give a path, Tokens, or a dict of weights by those"
                )
    return [
        ((source if isinstance(source, Tokens) else Tokens(source, group=group))._native, weight)
        for source, weight in weighted
    ]


class Loader:
    """Serves shuffled blocks of tokens, in an order that does not depend on the ranks.

    Making one and iterating over it are collective. Iteration goes on from where it stands, and a
    checkpoint saves that position.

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
    """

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
        group: Group | None = None,
    ) -> None:
        group = group or world()
        self._native = _native.Loader.make(group._native, _mix_of(data, group), locals())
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
        """The batches of a DataLoader over lit-gpt's datasets. It resumes only on as many ranks."""
        group = group or world()
        loader = cls.__new__(cls)
        mix = _mix_of(data, group)
        loader._native = _native.Loader.in_litgpt_order(group._native, mix, locals())
        return loader

    def __iter__(self) -> Iterator[Batch]:
        return self._native

    def __next__(self) -> Batch:
        return next(self._native)

    @property
    def step(self) -> int:
        """The number of batches served so far."""
        return self._native.step()

    @property
    def total_steps(self) -> int:
        """The number of batches in the whole run."""
        return self._native.total_steps()

    def seek(self, step: int) -> None:
        """Makes `step` the number of batches served. Collective."""
        self._native.seek(step)

    def _describe(self, walk: "Walk", key: str) -> None:
        self._native.describe(walk.state, key)
