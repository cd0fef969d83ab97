"""Kernels in Python beside Triton's and CuPy's, on an H100 or H200: `python -m bench.python.kernels [PART...]`.

A kernel is timed only after its result has been compared with PyTorch's.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time

import torch

import gizgpu
from bench.cuda.timing import on_device_clock
from bench.python import triton_peers
from examples.python.attention import attention
from examples.python.product import product
from examples.python.softmax import softmax
from gizgpu import lang


@gizgpu.kernel(blocks=lambda n: (n + 255) // 256)
def saxpy(k, y: lang.Output, x, a, n):
    i = k.global_index()
    with k.when(i < n):
        y[i] = a * x[i] + y[i]


def time_launches():
    """The host's time for one of 2,000 launches, with the wait for the last; the median of 9 rounds."""
    import cupy

    source = """extern "C" __global__ void saxpy(float* y, const float* x, float a, int n) {
      int i = blockIdx.x * 256 + threadIdx.x;
      if (i < n) y[i] = a * x[i] + y[i];
    }"""
    calls, rounds, n = 2000, 9, 1000
    raw, a32, n32 = cupy.RawKernel(source, "saxpy"), cupy.float32(2), cupy.int32(n)
    contenders = [
        ("gizgpu", gizgpu, lambda y, x: saxpy[4](y, x, 2.0, n)),
        ("gizgpu, by its rule for the blocks", gizgpu, lambda y, x: saxpy(y, x, 2.0, n)),
        ("gizgpu, on PyTorch's tensors", torch, lambda y, x: saxpy[4](y, x, 2.0, n)),
        ("CuPy", cupy, lambda y, x: raw((4,), (256,), (y, x, a32, n32))),
        ("Triton", torch, lambda y, x: triton_peers.saxpy[(4,)](y, x, 2.0, n, 256)),
    ]
    for name, library, launch in contenders:
        place = {"device": "cuda"} if library is torch else {}
        y, x = library.zeros(n, dtype=library.float32, **place), library.ones(n, dtype=library.float32, **place)
        seconds = []
        for _ in range(rounds):
            start = time.perf_counter()
            for _ in range(calls):
                launch(y, x)
            last = float(y[-1])
            seconds.append(time.perf_counter() - start)
        if last != 2 * calls * rounds:
            raise RuntimeError(f"{name}: the result is wrong")
        print(f"launch, {name}: {statistics.median(seconds) / calls * 1e6:.2f} us")


def time_starts():
    """In a new process with empty caches, the driver's too, and then in another with those caches."""
    for library in ("gizgpu", "triton", "cupy"):
        with tempfile.TemporaryDirectory() as folder:
            variables = ("GIZLANG_CACHE", "TRITON_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH")
            environment = os.environ | {variable: os.path.join(folder, variable) for variable in variables}
            command = [sys.executable, "-m", "bench.python.first_result", library]
            cold, warm = (float(subprocess.check_output(command, env=environment)) for _ in range(2))
        print(f"import to first result, {library}: {cold:.2f} s cold, {warm:.2f} s warm")


def compare(title, ours, theirs, expected, *arguments):
    times = []
    for function in (ours, theirs):
        result = torch.full_like(expected, torch.nan)
        function(result, *arguments)
        torch.testing.assert_close(result, expected, rtol=0.02, atol=0.01 * expected.abs().max().item())
        times.append(on_device_clock(lambda: function(result, *arguments)))
    print(f"{title}: {times[0] * 1e6:.1f} us, Triton {times[1] * 1e6:.1f} us, ratio {times[1] / times[0]:.2f}")


def normal(*shape, dtype=torch.bfloat16):
    return torch.randn(shape, dtype=dtype, device="cuda")


def time_softmax():
    for x in (normal(8192, 4096, dtype=torch.float32), normal(32768, 1000), normal(4096, 16384)):
        compare(f"softmax {x.dtype} {list(x.shape)}", softmax, triton_peers.softmax, x.softmax(-1), x)


def time_products():
    for m, n, depth in [(4096, 4096, 4096), (2048, 11008, 4096), (1024, 1024, 1024)]:
        x, w = normal(m, depth), normal(n, depth)
        compare(f"product {m} x {n} x {depth}", product, triton_peers.product, x @ w.T, x, w, m, n, depth)


def time_attention():
    for causal in (False, True):
        q, key, value = (normal(64, 4096, 128) for _ in range(3))
        expected = torch.nn.functional.scaled_dot_product_attention(q[None], key[None], value[None], is_causal=causal)[0]
        title = f"attention {list(q.shape)}" + (", causal" if causal else "")
        compare(title, attention, triton_peers.attention, expected.contiguous(), q, key, value, causal)


PARTS = {
    "launch": time_launches,
    "softmax": time_softmax,
    "product": time_products,
    "attention": time_attention,
    "start": time_starts,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default")
    parts = parser.parse_args().parts or list(PARTS)
    if unknown := set(parts) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)}")
    for part in parts:
        PARTS[part]()
