"""Pickling, and with it `copy.deepcopy`. What is loaded lies on the device of the same name in that process."""

import copyreg
from typing import Any

from . import _core, _host
from ._core import Array, DType, Gpu, Quantized, Scaled


def _open(selection: str) -> Gpu:
    return _core._device(selection)


def _load(elements: Any, dtype: str, device: Gpu) -> Array:
    return _host.asarray(elements, DType[dtype], device=device)


def _pack(parts: tuple[Any, ...], options: dict[str, Any]) -> Quantized:
    return Quantized(*parts, **options)


def _reduce_quantized(w: Quantized) -> tuple[Any, ...]:
    return _pack, ((w.shape, w.words, w.scales, w.biases), {"bits": w.bits, "group": w.group, "affine": w.affine})


def _reduce_gpu(gpu: Gpu) -> tuple[Any, ...]:
    by_index = f"{gpu.kind}:{gpu.index}"
    return _open, (by_index if _open(by_index) == gpu else f"{gpu.kind}:{gpu.arch}",)


copyreg.pickle(Gpu, _reduce_gpu)
copyreg.pickle(Array, lambda x: (_load, (_host.widened(x), x.dtype.name, x.device)))
copyreg.pickle(Scaled, lambda x: (Scaled, (x.values, x.scales, x.block)))
copyreg.pickle(Quantized, _reduce_quantized)
# As Python's own functions, by name.
copyreg.pickle(type(_core.silu), lambda function: function.__qualname__)
