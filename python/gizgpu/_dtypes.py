"""The array API standard's questions about dtypes and devices."""

from __future__ import annotations

import functools
from typing import NamedTuple

from . import _core
from ._core import Array, DType, Gpu
from ._errors import UsageError

_SIGNED = (DType.int8, DType.int16, DType.int32, DType.int64)
_UNSIGNED = (DType.uint8, DType.uint16, DType.uint32, DType.uint64)
_FLOATS = (DType.float8_e4m3fn, DType.float8_e5m2, DType.float16, DType.bfloat16, DType.float32, DType.float64)
_STANDARD = (DType.bool, *_SIGNED, *_UNSIGNED, DType.float32, DType.float64)
_KINDS: dict[str, tuple[DType, ...]] = {
    "bool": (DType.bool,),
    "signed integer": _SIGNED,
    "unsigned integer": _UNSIGNED,
    "integral": _SIGNED + _UNSIGNED,
    "real floating": _FLOATS,
    "complex floating": (),
    "numeric": _SIGNED + _UNSIGNED + _FLOATS,
}


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def _dtype_of(given: DType | Array) -> DType:
    if not isinstance(given, (DType, Array)):
        raise TypeError(f"{given!r} is neither a dtype of gizgpu nor an Array.")
    return given.dtype if isinstance(given, Array) else given


def finfo(type: DType | Array, /) -> FloatInfo:
    """The limits of a float dtype."""
    dtype = _dtype_of(type)
    if dtype not in _FLOATS:
        raise UsageError(f"finfo: {dtype} is no float.")
    highest, exponent_bits, fraction_bits = _core._float_traits(dtype)
    smallest_normal = 2.0 ** (2 - 2 ** (exponent_bits - 1))
    return FloatInfo(8 * dtype.itemsize, 2.0**-fraction_bits, highest, -highest, smallest_normal, dtype)


def iinfo(type: DType | Array, /) -> IntegerInfo:
    """The limits of an integer dtype."""
    dtype = _dtype_of(type)
    if not isdtype(dtype, "integral"):
        raise UsageError(f"iinfo: {dtype} is no integer.")
    bits = 8 * dtype.itemsize
    lowest = -(1 << bits - 1) if dtype in _SIGNED else 0
    return IntegerInfo(bits, lowest + (1 << bits) - 1, lowest, dtype)


def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> bool:
    """Whether it is that dtype, of that kind, such as "integral" or "real floating", or any of several."""
    if not isinstance(dtype, DType):
        raise TypeError(f"isdtype: {dtype!r} is no dtype of gizgpu.")
    if isinstance(kind, tuple):
        return any(isdtype(dtype, one) for one in kind)
    if isinstance(kind, DType):
        return dtype is kind
    if kind not in _KINDS:
        raise UsageError(f"isdtype: `kind` is {kind!r}, but must be a dtype or one of: {', '.join(_KINDS)}.")
    return dtype in _KINDS[kind]


def result_type(*arrays_and_dtypes: Array | DType | float) -> DType:
    """The dtype that they are promoted to."""
    numbers = [given for given in arrays_and_dtypes if isinstance(given, (int, float))]
    dtypes = [_dtype_of(given) for given in arrays_and_dtypes if not isinstance(given, (int, float))]
    if not dtypes:
        raise UsageError("result_type: there must be at least one array or dtype.")
    dtype = functools.reduce(_core._promoted, dtypes)
    if dtype not in _FLOATS and any(isinstance(number, float) for number in numbers):
        return DType.float32
    return DType.int64 if dtype is DType.bool and not all(isinstance(number, bool) for number in numbers) else dtype


def can_cast(from_: DType | Array, to: DType, /) -> bool:
    """Whether the standard's promotion, which stays within a kind, leads from one to the other."""
    source = _dtype_of(from_)
    if not any(isdtype(source, kind) and isdtype(to, kind) for kind in ("bool", "integral", "real floating")):
        return False
    try:
        return _core._promoted(source, to) is to
    except TypeError:
        return False


class NamespaceInfo:
    """What `__array_namespace_info__()` gives."""

    def capabilities(self) -> dict[str, bool | int]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 8}

    def default_device(self) -> Gpu:
        return _core.default_device()

    def default_dtypes(self, *, device: Gpu | str | None = None) -> dict[str, DType]:
        return {"real floating": DType.float32, "integral": DType.int64, "indexing": DType.int64}

    def devices(self) -> tuple[Gpu, ...]:
        """The default device, the others of its driver, and the cpu."""
        default = _core.default_device()
        return tuple(dict.fromkeys((default, *default.others(), _core._device("cpu"))))

    def dtypes(self, *, device: Gpu | str | None = None,
               kind: str | tuple[str, ...] | None = None) -> dict[str, DType]:
        """Those of the standard that the device has."""
        gpu = _core._device(device)
        return {one.name: one for one in _STANDARD if gpu.supports(one) and (kind is None or isdtype(one, kind))}
