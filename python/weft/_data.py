"""Token files, and packing text into them."""

import os
from collections.abc import Sequence
from typing import Literal

import numpy as np
import numpy.typing as npt

from weft import _native
from weft._comm.group import Group
from weft._comm.session import world
from weft._types import PathLike

_BUILT_IN_TOKENIZERS = ("words", "whitespace", "bytes")


def _paths(given: PathLike | Sequence[PathLike]) -> list[PathLike]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


class Tokens:
    """One sequence of token ids, from a packed folder or from token files.

    Opening is collective, and all else is local.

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

    @property
    def row_length(self) -> int | None:
        """Of a pack with whole documents in rows. A `Loader` takes it as its `block_size`."""
        return self._native.row_length()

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


def pack_dataset(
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
    expression: str = "",
    prompt_field: str = "",
    row_length: int = 0,
) -> Tokens:
    """Packs text, JSON Lines or Parquet into `folder`, as `weft data pack` does, and opens it.

    Collective. A folder that already holds this data, packed in this way, is left as it is. After
    a stop or a kill, the same call goes on from what was finished.

    Args:
        tokenizer: "words", "whitespace", "bytes", or the path of a tokenizer.json or tiktoken file.
        separator: What ends each document: "eos" by default, "none", an id or a token.
        documents: What counts as one in plain text.
        field: That of JSON Lines, or the column of Parquet, which has the text.
        min_count: Rarer words are left out.
        overwrite: Whether to replace a folder that was packed otherwise.
        expression: How a tiktoken file cuts text, such as "cl100k". By default its name tells.
        prompt_field: For fine-tuning: what goes before `field`, and is masked out of the loss.
        row_length: If above 0, documents are kept whole in rows of this many tokens, by best fit.
    """
    group = group or world()
    kind = tokenizer if tokenizer in _BUILT_IN_TOKENIZERS else "bpe"
    tokenizer = tokenizer if kind == "bpe" else ""
    _native.pack(group._native, _paths(inputs), folder, locals())
    return Tokens(folder, group=group)


def pack_walks(
    edges: PathLike | Sequence[PathLike],
    folder: PathLike,
    *,
    walks: int = 10,
    length: int = 80,
    p: float = 1.0,
    q: float = 1.0,
    seed: int = 1,
    directed: bool = False,
    weighted: bool = False,
    header: bool | None = None,
    comments: bool | None = None,
    columns: Sequence[str] = (),
    delimiter: str = "",
    skip_lines: int = 0,
    overwrite: bool = False,
    group: Group | None = None,
) -> Tokens:
    """Packs random walks on a graph into `folder`, as `weft data walks` does, and opens it.

    Collective. Each walk is a document, and the vocabulary has the nodes' names. Each machine holds
    the whole graph. A folder that already has these walks is left as it is.

    Args:
        edges: Text files with two nodes on each line.
        walks: How many start from each node.
        length: Nodes in a walk, unless it comes to a dead end.
        p: node2vec's bias. Below 1, a walk turns back more often.
        q: Below 1, a walk moves outward more often.
        directed: Whether an edge leads only from its first node to its second.
        weighted: Whether edges are chosen by the weight that follows their nodes.
        header: Whether each file starts with the names of its columns. By default the files tell.
        comments: Whether a line that starts with "#" or "%" is one. By default the files tell.
        columns: Those of both nodes and any weight, by name or from 1, as in `("1", "3")`.
        delimiter: What lies between fields. By default the files tell.
        skip_lines: How many to leave out at the top of each file.
        overwrite: Whether to replace a folder that was packed otherwise.
    """
    group = group or world()
    _native.pack_walks(group._native, _paths(edges), folder, locals())
    return Tokens(folder, group=group)
