"""Sums that are exact until they are rounded, once, so that the ranks cannot matter."""

import array
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from weft import _native
from weft._comm.group import Group
from weft._comm.session import world
from weft._errors import InputError
from weft._types import DLPackArray

Values: TypeAlias = DLPackArray | Sequence[float] | float


def _array_of(values: Values, group: Group) -> object:
    with group.together():
        if hasattr(values, "__dlpack__") and not isinstance(values, np.generic):
            return values
        numbers: Any = values if isinstance(values, Sequence) else [values]
        try:
            return np.frombuffer(array.array("d", numbers)).copy()
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"the values are not all floats ({error}); give an array") from None


def exact_sum(values: Values, *, group: Group | None = None) -> float:
    """The sum of all ranks' values, as `math.fsum` would give it. Collective.

    They are an array of float32 or float64 with any strides, a list of floats, or one.
    """
    group = group or world()
    return _native.exact_sum(group._native, _array_of(values, group))


def exact_dot(left: Values, right: Values, *, group: Group | None = None) -> float:
    """The same for the products of two arrays of one type and shape, unrounded. Collective."""
    group = group or world()
    return _native.exact_dot(group._native, _array_of(left, group), _array_of(right, group))


def exact_norm(values: Values, *, group: Group | None = None) -> float:
    """The same for the Euclidean norm. Collective."""
    group = group or world()
    return _native.exact_norm(group._native, _array_of(values, group))
