"""Prints the seconds from the first import to the result of a kernel, in gizgpu, triton or cupy."""

import sys
import time

N = 1000


def with_gizgpu():
    import gizgpu
    from gizgpu import lang

    @gizgpu.kernel
    def double(k, y: lang.Output, n):
        i = k.global_index()
        with k.when(i < n):
            y[i] = lang.cast(2 * i, y.dtype)

    y = gizgpu.empty(N, dtype=gizgpu.float32)
    double[4](y, N)
    return float(y[-1])


def with_triton():
    global tl  # Triton looks names up among the globals.
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def double(y, n):
        i = tl.program_id(0) * 256 + tl.arange(0, 256)
        tl.store(y + i, 2 * i, i < n)

    y = torch.empty(N, device="cuda")
    double[(4,)](y, N)
    return float(y[-1])


def with_cupy():
    import cupy

    source = """extern "C" __global__ void twice(float* y, int n) {
      int i = blockIdx.x * 256 + threadIdx.x;
      if (i < n) y[i] = 2 * i;
    }"""
    y = cupy.empty(N, cupy.float32)
    cupy.RawKernel(source, "twice")((4,), (256,), (y, cupy.int32(N)))
    return float(y[-1])


if __name__ == "__main__":
    start = time.perf_counter()
    last = {"gizgpu": with_gizgpu, "triton": with_triton, "cupy": with_cupy}[sys.argv[1]]()
    seconds = time.perf_counter() - start
    if last != 2 * (N - 1):
        sys.exit(f"the result is wrong: {last}")
    print(seconds)
