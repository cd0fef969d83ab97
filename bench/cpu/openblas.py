"""OpenBLAS as a peer."""

import ctypes
from functools import partial
from pathlib import Path

from bench.results import BenchError

_FOR_AVX512 = ("SkylakeX", "Cooperlake", "SapphireRapids")
# By the processor's flag, the widest first.
_FITTING_KERNELS = {"avx512bw": _FOR_AVX512, "avx2": ("Haswell", "Zen", "Excavator", *_FOR_AVX512)}


def check_kernels(kernels, flags):
    """On a processor newer than itself, OpenBLAS takes kernels that are several times slower."""
    flag = next((flag for flag in _FITTING_KERNELS if flag in flags), None)
    if flag and kernels.lower() not in map(str.lower, _FITTING_KERNELS[flag]):
        raise BenchError(f"OpenBLAS has taken its {kernels} kernels on a processor with {flag}. "
                         f"Use a newer one, or set OPENBLAS_CORETYPE={_FITTING_KERNELS[flag][0]}")


class OpenBlas:
    def __init__(self, threads):
        self.library = ctypes.CDLL("libopenblas.so.0")
        self.library.openblas_get_config.restype = self.library.openblas_get_corename.restype = ctypes.c_char_p
        kernels = self.library.openblas_get_corename().decode()
        check_kernels(kernels, Path("/proc/cpuinfo").read_text().split())
        self.library.openblas_set_num_threads(threads)
        self.version = f"{self.library.openblas_get_config().decode().split()[1]} ({kernels} kernels)"

    def product(self, left, right, out, transposed):
        """The call that fills `out`. One row goes to sgemv, which is the faster for it."""
        row_major, plain, turned = 101, 111, 112
        (m, k), n, pitch = left.shape, out.shape[1], right.shape[1]
        a, b, c = (ctypes.c_void_p(array.ctypes.data) for array in (left, right, out))
        one, zero = ctypes.c_float(1), ctypes.c_float(0)
        if m == 1:
            return partial(self.library.cblas_sgemv, row_major, plain if transposed else turned, *right.shape, one, b, pitch,
                           a, 1, zero, c, 1)
        return partial(self.library.cblas_sgemm, row_major, plain, turned if transposed else plain, m, n, k, one, a, k, b,
                       pitch, zero, c, n)
