"""Between the host's data and arrays. NumPy is imported at the first use, since that takes longer than we do."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from . import _core
from ._core import Array, DType, Gpu
from ._errors import UsageError

if TYPE_CHECKING:
    from numpy.typing import NDArray

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
_NOT_IN_NUMPY = (DType.bfloat16, DType.float8_e4m3fn, DType.float8_e5m2)
_DLPACK_HOST_MEMORY = (1, 3)  # Plain and pinned.


def asarray(obj: Any, /, dtype: DType | None = None, *, device: Gpu | str | None = None,
            copy: bool | None = None) -> Array:
    """An array from numbers, nested lists, or any library's array.

    What lies on a device stays there and is shared. The host's data is copied to the default device, so that it may
    change at once; `copy=False` shares it on the cpu device. Python's floats become float32, and its integers int64.
    """
    if dtype is not None and not isinstance(dtype, DType):
        raise TypeError(f"asarray: `dtype` is {dtype!r}, but must be one of gizgpu's, such as gizgpu.float32.")
    if isinstance(obj, Array) or _is_on_a_gpu(obj):
        return _placed(_core._borrow(obj, copy is not False), dtype, device, copy)
    if copy is False:
        if not hasattr(obj, "__dlpack__"):
            raise UsageError(f"asarray: a {type(obj).__name__} must be copied, but `copy` is False.")
        return _placed(_core._borrow(obj, False), dtype, _core._device(device), copy)
    if hasattr(obj, "__dlpack__") and not hasattr(obj, "__array_interface__"):  # It may have a dtype that NumPy lacks.
        array = _placed(_core._borrow(obj), dtype, _core._device(device), True)
        _core._device("cpu").sync()
        return array
    return _upload(obj, dtype, device)


def from_dlpack(x: Any, /, *, device: Gpu | str | None = None, copy: bool | None = None) -> Array:
    """Another library's array, on its own memory. Our work starts after what its stream has so far."""
    array = _core._borrow(x, copy is not False)
    if copy is False and device is not None and _core._device(device) != array.device:
        raise BufferError("from_dlpack: `device` is another than the array's, but `copy` is False.")
    result = _placed(array, None, device, copy)
    if result is not array and array.device.kind == "cpu":
        array.device.sync()  # The host may change the original as soon as it has a copy.
    return result


def _is_on_a_gpu(obj: Any) -> bool:
    return hasattr(obj, "__dlpack_device__") and obj.__dlpack_device__()[0] not in _DLPACK_HOST_MEMORY


def _placed(x: Array, dtype: DType | None, device: Gpu | str | None, copy: bool | None) -> Array:
    if dtype in (None, x.dtype) and (device is None or _core._device(device) == x.device):
        return x.copy() if copy else x
    if copy is False:
        raise UsageError("asarray: another dtype or device takes a copy, but `copy` is False.")
    return x.astype(dtype or x.dtype, device=device)


def _upload(obj: Any, dtype: DType | None, device: Gpu | str | None) -> Array:
    import numpy

    first = obj
    while isinstance(first, (list, tuple)) and first:
        first = first[0]
    is_python = isinstance(first, (int, float, list, tuple)) and not isinstance(first, numpy.generic)
    # NumPy then refuses an integer that the dtype cannot hold.
    wanted = dtype.name if is_python and dtype is not None and "int" in dtype.name else None
    host = numpy.asarray(obj, dtype=wanted)
    if host.dtype.name not in DType.__members__:
        raise TypeError(f"asarray: NumPy reads the {type(obj).__name__} as {host.dtype}, which is no real dtype.")
    stored = DType[host.dtype.name]
    if dtype is None:
        dtype = DType.float32 if is_python and stored is DType.float64 else stored
    dense = numpy.ascontiguousarray(host, dtype=host.dtype.newbyteorder("="))
    return _core._upload(dense.reshape(-1).view(numpy.uint8), stored, host.shape, dtype, device)


def indices(subscript: Any, device: Gpu) -> Array:
    """A list or another library's array as a subscript."""
    is_empty = isinstance(subscript, (list, tuple)) and not subscript
    return asarray(subscript, DType.int64 if is_empty else None, device=device)


def widened(x: Array) -> NDArray[Any]:
    """On the host, in float32 where NumPy lacks the dtype."""
    return (x.cast(DType.float32) if x.dtype in _NOT_IN_NUMPY else x).to_numpy()


def on_copies(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """One of NumPy's functions. The copies are read-only, since a write to one would not reach its array."""

    def copied(given: Any) -> Any:
        if isinstance(given, (list, tuple)):
            return (list if isinstance(given, list) else tuple)(map(copied, given))
        if not isinstance(given, Array):
            return given
        host = given.to_numpy()
        host.flags.writeable = False
        return host

    return function(*copied(arguments), **{name: copied(value) for name, value in keywords.items()})


def describe(x: Array) -> str:
    import numpy

    options = numpy.get_printoptions()
    try:
        is_long, shown = x.size > options["threshold"], x
        for axis, length in enumerate(x.shape if is_long else ()):
            edge = options["edgeitems"]
            if length > 2 * edge:  # One more stands for all that is left out.
                ends = (slice(edge + 1), slice(length - edge, None))
                shown = _core.concat([shown[(slice(None),) * axis + (end,)] for end in ends], axis)
        elements = numpy.array2string(widened(shown), separator=", ", prefix="Array(", threshold=0 if is_long else None)
    except UsageError:  # It is being traced or recorded, and has no elements yet.
        return f"Array(..., dtype={x.dtype.name})"
    shape = f", shape={x.shape}" if "..." in elements or x.size == 0 else ""
    return f"Array({elements}{shape}, dtype={x.dtype.name}, device={x.device.kind!r})"


def namespace(api_version: str | None) -> ModuleType:
    if api_version is not None and api_version not in API_VERSIONS:
        raise UsageError(f"`api_version` is {api_version!r}, but must be one of {', '.join(API_VERSIONS)}.")
    return sys.modules["gizgpu"]
