"""Softmax along rows, as one kernel that reads each row once and keeps it in registers."""

import functools
import math

import gizgpu
from gizgpu import lang


def workgroup_sizes(target, vectors):
    """Each thread is to hold from 1 to 16 vectors."""
    sizes = [size for size in (32, 64, 128, 256, 512, 1024) if size <= target.max_threads]
    return [size for size in sizes if size <= vectors <= 16 * size] or [sizes[0] if vectors < 32 else sizes[-1]]


@gizgpu.kernel(threads=lambda threads: threads, tune={"threads": workgroup_sizes})
def softmax_rows(k, y: lang.Output, x, columns, width: lang.Constant, vectors: lang.Constant, threads: lang.Constant):
    first = lang.cast(k.block(), gizgpu.int64) * lang.cast(columns, gizgpu.int64)
    places = [(k.thread() + start) * width for start in range(0, vectors, threads)]
    parts = [(first + lang.cast(place, gizgpu.int64), place < columns) for place in places]
    row = [lang.cast(x.load_vector(at, width, inside, -math.inf), gizgpu.float32) for at, inside in parts]
    peak = lang.workgroup_max(functools.reduce(lang.max, functools.reduce(lang.max, row)))
    exp = lang.fast_exp if y.dtype.itemsize == 2 else lang.exp
    weights = [exp(part - peak) for part in row]
    share = 1 / lang.workgroup_sum(sum(sum(weights)))
    for (at, inside), part in zip(parts, weights):
        y.store(at, lang.cast(part * share, y.dtype), inside)


def softmax(y, x):
    """Both are matrices of floats, from any library."""
    rows, columns = x.shape
    width = math.gcd(columns, 16 // x.dtype.itemsize)
    vectors = 1 << (columns // width - 1).bit_length()  # a power of two, so that few kernels serve all lengths
    softmax_rows[rows](y, x, columns, width, vectors)


if __name__ == "__main__":
    x = gizgpu.sin(gizgpu.arange(6 * 500, dtype=gizgpu.float32)).reshape((6, 500))
    y = gizgpu.empty_like(x)
    softmax(y, x)
    print("largest error:", float(gizgpu.max(abs(y - gizgpu.softmax(x)))))
