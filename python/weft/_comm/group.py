"""Groups of ranks, and their collectives."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

from weft import _native
from weft._errors import BY_KIND, Error
from weft._native import Group as NativeGroup
from weft._native import Request
from weft._types import DLPackArray, Reduction


class Group:
    """A named group of ranks, from `weft.init`, a `Mesh` or `split`. It lasts until Python exits.

    All methods are collective, except sends and receives. Arrays are contiguous, and in a build
    for CUDA they are on this rank's GPU. A row is an index of the first axis. With `wait=False` an
    operation is only started, and all ranks choose alike. A bad argument is an error on the rank
    that gave it. Sums of floats depend on the number of ranks, unlike `weft.exact_sum`.
    """

    _native: NativeGroup
    name: str
    rank: int
    size: int

    @classmethod
    def _of(cls, native: NativeGroup) -> "Group":
        group = cls.__new__(cls)
        group._native, group.name, group.rank = native, native.name, native.rank
        group.size = len(native.job_ranks)
        return group

    def __repr__(self) -> str:
        return f"weft.Group({self.name!r}, rank {self.rank} of {self.size})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Group) and other._native is self._native

    def __hash__(self) -> int:
        return id(self._native)

    def split(self, colour: int, key: int = 0, name: str = "split") -> "Group":
        """Ranks with one `colour`, of 0 or more, form a new group, in the order of their keys."""
        return Group._of(self._native.split(colour, key, name))

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """If the block raises on any rank, it does on all. It must not communicate on this group.

        A rank that has failed keeps its own exception, and the others get a `weft.Error`.
        """
        try:
            yield
        except Exception as error:
            kind = next((at for at, known in enumerate(BY_KIND) if isinstance(error, known)), None)
            text = f"{type(error).__name__}: {error}" if kind is None else str(error)
            with contextlib.suppress(Error):
                self._native.agree(len(BY_KIND) - 1 if kind is None else kind, _encodable(text))
            raise
        self._native.agree(None, "")

    def all_gather_values(self, value: Any) -> list[Any]:
        """Every rank's `value`, in rank order. They are small, and such as JSON can hold."""
        with self.together():
            text = json.dumps(value)
        return list(json.loads(f"[{self._native.joined(text + ',')[:-1]}]"))

    def barrier(self, *, wait: bool = True) -> Request:
        """Finishes when all ranks have come."""
        return self._run("barrier", None, None, wait=wait)

    def broadcast(self, array: DLPackArray, root: int = 0, *, wait: bool = True) -> Request:
        """Gives all ranks the `array` of `root`, in place."""
        return self._run("broadcast", None, array, root=root, wait=wait)

    def reduce(
        self, array: DLPackArray, op: Reduction = "sum", root: int = 0, *, wait: bool = True
    ) -> Request:
        """Combines the ranks' arrays, element by element, into that of `root`."""
        out = array if self.rank == root else None
        return self._run("reduce", array, out, op=op, root=root, wait=wait)

    def all_reduce(
        self,
        array: DLPackArray,
        op: Reduction = "sum",
        *,
        out: DLPackArray | None = None,
        wait: bool = True,
    ) -> Request:
        """Combines the ranks' arrays, element by element, in place or into `out`."""
        return self._run("all_reduce", array, array if out is None else out, op=op, wait=wait)

    def reduce_scatter(
        self, array: DLPackArray, out: DLPackArray, op: Reduction = "sum", *, wait: bool = True
    ) -> Request:
        """Combines the ranks' arrays, cuts the result into equal parts, and gives each rank one."""
        return self._run("reduce_scatter", array, out, op=op, wait=wait)

    def all_gather(
        self,
        array: DLPackArray,
        out: DLPackArray,
        out_rows: Sequence[int] = (),
        *,
        wait: bool = True,
    ) -> Request:
        """Puts the ranks' arrays end to end in `out`. If they differ, give each one's rows."""
        return self._run("all_gather", array, out, out_rows=out_rows, wait=wait)

    def all_to_all(
        self,
        array: DLPackArray,
        out: DLPackArray,
        rows: Sequence[int] = (),
        out_rows: Sequence[int] = (),
        *,
        wait: bool = True,
    ) -> Request:
        """Part p of `array` goes to rank p, and part p of `out` comes from it.

        The parts are equal, unless `rows` and `out_rows` give their numbers of rows.
        """
        return self._run("all_to_all", array, out, rows=rows, out_rows=out_rows, wait=wait)

    def send(self, array: DLPackArray, target: int, *, wait: bool = True) -> Request:
        """It may wait for its receive, so give transfers that cross to `send_receive`."""
        return self._run("send_receive", array, None, target=target, wait=wait)

    def receive(self, out: DLPackArray, source: int, *, wait: bool = True) -> Request:
        """The sender gives an array of the same size and type."""
        return self._run("send_receive", None, out, source=source, wait=wait)

    def send_receive(
        self, array: DLPackArray, target: int, out: DLPackArray, source: int, *, wait: bool = True
    ) -> Request:
        """Both at once. A rank of -1 leaves that half out."""
        return self._run("send_receive", array, out, target=target, source=source, wait=wait)

    def _run(self, name: str, sent: object, received: object, **options: object) -> Request:
        return _native.communicate(self._native, name, sent, received, **options)


def _encodable(text: str) -> str:
    """A path that is not UTF-8 brings surrogates, which C++ cannot take."""
    return text.encode(errors="backslashreplace").decode()
