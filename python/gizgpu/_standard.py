"""The array API standard's functions that only arrange the arguments and results of others."""

from __future__ import annotations

import numbers
from typing import Literal, NamedTuple

from . import _core
from ._core import Array, DType, Gpu
from ._dtypes import result_type

__all__ = [
    "arange", "broadcast_arrays", "broadcast_shapes", "conj", "einsum", "empty_like", "full_like", "isin", "meshgrid",
    "nonzero", "ones_like", "real", "searchsorted", "unique_all", "unique_counts", "unique_inverse", "unique_values",
    "zeros_like",
]


def arange(start: float, /, stop: float | None = None, step: float = 1, *, dtype: DType | None = None,
           device: Gpu | str | None = None) -> Array:
    """start, start + step, ... short of `stop`. With one bound it starts at 0."""
    if stop is None:
        start, stop = 0, start
    if dtype is None:
        is_whole = all(isinstance(number, numbers.Integral) for number in (start, stop, step))
        dtype = DType.int64 if is_whole else DType.float32
    return _core._arange(start, stop, step, dtype, _core._device(device))


def empty_like(x: Array, /, *, dtype: DType | None = None, device: Gpu | str | None = None) -> Array:
    """A new array like `x`, with undefined contents."""
    return _core.empty(x.shape, dtype or x.dtype, device=device or x.device)


def full_like(x: Array, /, fill_value: float, *, dtype: DType | None = None, device: Gpu | str | None = None) -> Array:
    """A new array like `x`, with that value everywhere."""
    return _core.full(x.shape, fill_value, dtype or x.dtype, device=device or x.device)


def zeros_like(x: Array, /, *, dtype: DType | None = None, device: Gpu | str | None = None) -> Array:
    """A new array like `x`, of zeros."""
    return full_like(x, 0, dtype=dtype, device=device)


def ones_like(x: Array, /, *, dtype: DType | None = None, device: Gpu | str | None = None) -> Array:
    """A new array like `x`, of ones."""
    return full_like(x, 1, dtype=dtype, device=device)


def meshgrid(*arrays: Array, indexing: Literal["xy", "ij"] = "xy") -> tuple[Array, ...]:
    """Each vector, as a view that is broadcast over the grid of them all."""
    return tuple(_core._meshgrid(arrays, indexing))


def broadcast_arrays(*arrays: Array) -> tuple[Array, ...]:
    """A view of each, in the shape of all."""
    return tuple(_core._broadcast_arrays(arrays))


def broadcast_shapes(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    """What they all broadcast to."""
    return _core._broadcast_shapes(shapes)


def einsum(equation: str, /, *operands: Array) -> Array:
    """NumPy's, as in `einsum("bij,bjk->bik", a, b)`."""
    return _core._einsum(equation, operands)


def real(x: Array, /) -> Array:
    """`x` itself, since every dtype is real."""
    return x


def conj(x: Array, /) -> Array:
    """A copy, since every dtype is real."""
    return +x


def searchsorted(x1: Array, x2: Array | float, /, *, side: Literal["left", "right"] = "left",
                 sorter: Array | None = None) -> Array:
    """Where each of `x2` would go in the ascending `x1`."""
    return _core._searchsorted(x1 if sorter is None else _core.take(x1, sorter), x2, side)


def isin(x1: Array | float, x2: Array | float, /, *, invert: bool = False) -> Array:
    """Whether each of `x1` equals one of `x2`."""
    if not isinstance(x1, Array):
        if not isinstance(x2, Array):
            raise TypeError("isin: both operands are numbers, but one must be an array.")
        x1 = _core.full((), x1, result_type(x1, x2), device=x2.device)
    found = _core._isin(x1, x2)
    return ~found if invert else found


def nonzero(x: Array, /) -> tuple[Array, ...]:
    """For each axis, the coordinates of the elements that are not 0. It waits, as do the `unique_` functions."""
    return tuple(indices.cast(DType.int64) for indices in _core._nonzero(x))


class UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


def unique_values(x: Array, /) -> Array:
    """Ascending. Each NaN is a value of its own, and the two zeros are one."""
    return _core._unique_values(x)[0]


def unique_all(x: Array, /) -> UniqueAll:
    """The values, where each first stands, which of them each element is, and how often each comes."""
    return UniqueAll(*_core._unique_all(x))


def unique_counts(x: Array, /) -> UniqueCounts:
    """The values, and how often each comes."""
    found = unique_all(x)
    return UniqueCounts(found.values, found.counts)


def unique_inverse(x: Array, /) -> UniqueInverse:
    """The values, and which of them each element is."""
    found = unique_all(x)
    return UniqueInverse(found.values, found.inverse_indices)
