"""Tables of typed columns: packing them, and serving them in batches."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from weft import _native
from weft._comm.group import Group
from weft._comm.session import world
from weft._data import _paths
from weft._errors import InputError
from weft._loader import Steps, microbatch_counts
from weft._native import RecordBatch
from weft._types import PathLike


def record_key(name: str | int, /) -> int:
    """The key that a string or an integer gets in a column of keys. Local."""
    if not isinstance(name, str) and not hasattr(name, "__index__"):
        raise InputError(f"the name is {name!r:.200}; give a string or an integer")
    return _native.record_key(name if isinstance(name, str) else str(int(name)))


def _as_numpy(array: Any) -> npt.NDArray[Any]:
    return np.from_dlpack(array)


class Records:
    """The records of a folder that `pack_records` made, or a stretch of them.

    Opening is collective, and all else is local.
    """

    def __init__(self, folder: PathLike, *, group: Group | None = None) -> None:
        self._native = _native.Records.open((group or world())._native, folder)

    @classmethod
    def _of(cls, native: _native.Records) -> "Records":
        records = cls.__new__(cls)
        records._native = native
        return records

    def __len__(self) -> int:
        return self._native.size()

    @property
    def columns(self) -> dict[str, str]:
        """The type of each, such as "float" or "key-list"."""
        return dict(self._native.columns())

    def read(self, column: str) -> npt.NDArray[Any]:
        """All values of a column; those of lists end to end. Keys are uint64."""
        return _as_numpy(self._native.read(column))

    def read_offsets(self, column: str) -> npt.NDArray[np.int64]:
        """Where each record's list starts among those values, and then their number."""
        return _as_numpy(self._native.read_offsets(column))

    def slice(self, first: int, count: int) -> "Records":
        """`count` records from position `first` on, as a table of their own."""
        return Records._of(self._native.slice(first, count))

    def split(self, fraction: float) -> tuple["Records", "Records"]:
        """The records to train on, and the last `fraction` of them all, which is held out.

        That is a random sample, unless they were packed with `keep_order`.
        """
        training, held_out = self._native.split(fraction)
        return Records._of(training), Records._of(held_out)


def _listed(given: object, between: str) -> str:
    if not isinstance(given, Mapping):
        return str(given)
    return ",".join(f"{name}{between}{value}" for name, value in given.items() if value is not None)


def pack_records(
    inputs: PathLike | Sequence[PathLike],
    folder: PathLike,
    columns: str | Mapping[str, str],
    *,
    fill: str | float | Mapping[str, str | float] = "",
    keep_order: bool = False,
    skip_bad_lines: bool = False,
    delimiter: str = "",
    list_delimiter: str = "",
    decimal: Literal["", "point", "comma"] = "",
    header: bool | None = None,
    skip_lines: int = 0,
    quotes: bool = True,
    overwrite: bool = False,
    group: Group | None = None,
) -> Records:
    """Packs CSV, TSV, JSON Lines or Parquet, as `weft data pack --columns` does, and opens it.

    Collective. A folder that already holds these records is left as it is. What the options do not
    say of a CSV file is found in its first rows, and it is an error if they leave it open.

    Args:
        columns: Such as "user:key,rating:float" or `{"user": "key", "rating": "float"}`. A type is
            int, float, double or key, or one of those with "-list" after it. "user=userId" takes a
            column that the file names otherwise, and "user=@1" the first field of each row.
        fill: What stands in for a missing value: one for all columns, or a dict by their names.
        keep_order: Whether to leave the records in the order of the inputs, and not shuffle them.
        skip_bad_lines: Whether a row that does not fit is counted and left out, or an error.
        delimiter: Between fields, such as ";", "tab", or "space" for any blanks.
        list_delimiter: Between the values of a list, if not "|".
        skip_lines: How many to leave out at the top of each file.
        quotes: If not, a quotation mark is a character like any other.
        overwrite: Whether to replace a folder that has other records.
    """
    group = group or world()
    columns, fill = _listed(columns, ":"), _listed(fill, "=")
    _native.pack_records(group._native, _paths(inputs), folder, locals())
    return Records(folder, group=group)


class RecordLoader(Steps):
    """Serves shuffled records, in an order that does not depend on the ranks.

    Making one and iterating over it are collective. Iteration goes on from where it stands, and a
    checkpoint saves that position. `step` and `total_steps` are local.

    Args:
        records: `Records`, or their folder.
        global_batch: Records in a step, over all ranks. Only the last step can have fewer.
        microbatches: If above 0, each step is cut into this many, and ranks get whole ones.
        epochs: The length of the run, unless `steps` is above 0. Both may change on resuming.
        shuffle_block: How many neighbouring records stay together in an epoch. By default, up to
            4096 of those that were shuffled as they were packed, and else 1.
        prefetch: How many batches a thread may read ahead.
        whole_steps: Whether a short last step is filled up from the next epoch, so that a run which
            is made longer equals an unbroken one.
    """

    _native: _native.RecordLoader

    def __init__(
        self,
        records: Records | PathLike,
        *,
        global_batch: int,
        microbatches: int = 0,
        epochs: int = 1,
        steps: int = 0,
        seed: int = 0,
        shuffle: bool = True,
        shuffle_block: int = 0,
        prefetch: int = 2,
        whole_steps: bool = False,
        group: Group | None = None,
    ) -> None:
        group = group or world()
        if not isinstance(records, Records):
            records = Records(records, group=group)
        self._native = _native.RecordLoader.make(group._native, records._native, locals())
        if microbatches:
            microbatch_counts[self] = microbatches

    def __iter__(self) -> Iterator[RecordBatch]:
        return self._native

    def __next__(self) -> RecordBatch:
        return next(self._native)
