"""Names for annotations."""

import os
from typing import Any, Literal, Protocol, TypeAlias


class DLPackArray(Protocol):
    """An array of NumPy, PyTorch, CuPy or Weft."""

    @property
    def __dlpack__(self) -> Any: ...


PathLike: TypeAlias = str | os.PathLike[str]
Reduction: TypeAlias = Literal["sum", "min", "max", "product"]
Strictness: TypeAlias = Literal["error", "warn", "ignore"]
