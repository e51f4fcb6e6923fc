"""Ranks on a grid."""

from collections.abc import Mapping, Sequence

from weft import _native
from weft._comm.group import Group
from weft._comm.session import world


def _sizes(axes: str | Mapping[str, int]) -> list[tuple[str, int]]:
    return _native.parse_axes(axes) if isinstance(axes, str) else list(axes.items())


class Mesh:
    """Ranks on a grid with named axes, in row-major order. `mesh["dp"]` is a `Group`.

    Making one is collective over `group`; `slice`, `flatten` and `unflatten` are over the members.
    All else is local.

    Args:
        axes: Such as `{"dp": -1, "tp": 2}` or `"dp=rest,tp=2"`. A size of -1 takes the rest.
        by_node: Whether to keep each group of the last axis within a node.
        ranks: Those of `group` that are on the grid, in its order. The others are not members.
    """

    def __init__(
        self,
        axes: str | Mapping[str, int],
        *,
        group: Group | None = None,
        by_node: bool = False,
        ranks: Sequence[int] | None = None,
    ) -> None:
        self._native = _native.Mesh.make((group or world())._native, _sizes(axes), by_node, ranks)

    @classmethod
    def _of(cls, native: _native.Mesh) -> "Mesh":
        mesh = cls.__new__(cls)
        mesh._native = native
        return mesh

    def __repr__(self) -> str:
        return f"weft.Mesh({self.shape})"

    def __getitem__(self, axis: str) -> Group:
        """The ranks that differ from this one only on `axis`. Its rank there is its coordinate."""
        return Group._of(self._native.along(axis))

    @property
    def all(self) -> Group:
        """Every member, numbered in row-major order."""
        return Group._of(self._native.all())

    @property
    def shape(self) -> dict[str, int]:
        """The size of each axis."""
        return dict(self._native.axes())

    @property
    def ranks(self) -> list[int]:
        """The members' ranks in the group that the mesh was made from, in row-major order."""
        return self._native.ranks()

    @property
    def is_member(self) -> bool:
        """A rank outside the mesh has no coordinates and no groups."""
        return self._native.is_member()

    @property
    def coordinates(self) -> dict[str, int]:
        """This rank's, by axis."""
        return dict(zip(self.shape, self._native.coordinates(), strict=True))

    def slice(self, *axes: str) -> "Mesh":
        """The mesh of the ranks that differ from this one only on these axes."""
        return Mesh._of(self._native.slice(axes))

    def flatten(self, *axes: str, name: str = "") -> "Mesh":
        """With these axes merged into one. By default "dp" and "cp" give "dp_cp"."""
        return Mesh._of(self._native.flatten(axes, name))

    def unflatten(self, axis: str, parts: str | Mapping[str, int]) -> "Mesh":
        """With `axis` cut into `parts`."""
        return Mesh._of(self._native.unflatten(axis, _sizes(parts)))
