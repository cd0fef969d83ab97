"""Single operations and kernels beside their peers. Each group yields its rows with their names."""

import os
import statistics
import subprocess
import sys
import time
from functools import cache, partial

import numpy

from bench.cpu import goals
from bench.cpu.openblas import OpenBlas
from bench.cpu.timing import arguments_for, repeating, time_in_turn
from bench.results import Row, run_program


@cache
def random(*shape, seed=0):
    return numpy.random.default_rng([seed, *shape]).random(shape, dtype=numpy.float32) * 2 - 1


def products(bench):
    library = OpenBlas(bench.threads)
    bench.machine[goals.OPENBLAS] = library.version
    for name, (work, m, n, k) in goals.PRODUCTS.items():
        left, right = random(m, k), random(n, k, seed=1) if work == "linear" else random(k, n, seed=1)
        out = numpy.empty((m, n), numpy.float32)
        peer = library.product(left, right, out, work == "linear")
        peer()
        yield name, bench.compare(work, (left, right), goals.OPENBLAS, repeating(peer), out, flops=2 * m * n * k,
                                  bytes=4 * (m * k + n * k + m * n))


def weights(bench):
    """256 MiB in every format. Sixteen even levels lose next to nothing in any of them."""
    rows, depth, least_bytes, group = 512, 4096, 256 << 20, 64
    x, w = random(1, depth), numpy.floor(random(rows, depth) * 8) / 8
    w[:, ::group], w[:, 1::group] = -1, 7 / 8
    for work, bits in (("bf16", 16), ("f16", 16), ("q8", 8), ("q4", 4)):
        times = least_bytes * 8 // bits // w.size
        size = least_bytes + (0 if bits == 16 else times * w.size // group * 4)
        with bench.ours("read", numpy.int32([size])) as read:
            yield f"weights/{work}", bench.compare(work, (x, w, numpy.int32([times])), goals.READ, read,
                                                   numpy.tile(x @ w.T, times), 0.02, bytes=size)


def _beside_pytorch(bench, work, inputs, peer, **amounts):
    import torch

    torch.set_num_threads(bench.threads)
    bench.machine[goals.PYTORCH] = torch.__version__
    with torch.inference_mode():
        call = partial(peer, *(torch.tensor(array) for array in inputs))
        return bench.compare(work, inputs, goals.PYTORCH, repeating(call), call().numpy(), **amounts)


def arrays(bench):
    import torch
    from torch.nn import functional

    side = 4096
    a, b, weight, bias = random(side, side), random(side, side, seed=1), random(side), random(side, seed=1)
    for work, inputs, arrays_moved, peer in (
            ("gelu", (a, b), 3, lambda x, y: functional.gelu(x * y + 1)),
            ("softmax", (a,), 2, lambda x: x.softmax(-1)),
            ("layer_norm", (a, weight, bias), 2, lambda x, *parts: functional.layer_norm(x, [side], *parts)),
            ("row_sums", (a,), 1, lambda x: x.sum(1)),
            ("column_sums", (a,), 1, lambda x: x.sum(0))):
        yield work, _beside_pytorch(bench, work, inputs, peer, bytes=arrays_moved * a.nbytes)
    yield "small_sum", _beside_pytorch(bench, "small_sum", (random(16), random(16, seed=1)), torch.add)


def attention(bench):
    from torch.nn.functional import scaled_dot_product_attention

    heads, length, depth = 12, 1024, 64
    inputs = [random(1, heads, length, depth, seed=seed) * 2 for seed in range(3)]
    for work, causal in (("sdpa", False), ("causal_sdpa", True)):
        yield work, _beside_pytorch(bench, work, inputs, partial(scaled_dot_product_attention, is_causal=causal),
                                    flops=(2 if causal else 4) * heads * length * length * depth)


def kernels(bench):
    def compare(work, inputs, **amounts):
        pocl = [sys.executable, "-m", "bench.cpu.pocl_side"]
        with bench.side(pocl, work, inputs, os.environ | {"POCL_MAX_PTHREAD_COUNT": str(bench.threads)}) as peer:
            bench.machine[goals.POCL] = peer.name
            return work, bench.compare(work, inputs, goals.POCL, peer, peer.result, **amounts)

    count, side = 1 << 22, 512
    yield compare("saxpy", (random(count), random(count, seed=1)), bytes=3 * 4 * count)
    yield compare("tiled_product", (random(side, side), random(side, side, seed=1)), flops=2 * side**3)


def _start_seconds(command, environment):
    """Until the process tells that it has its result."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, env=environment) as process:
        process.stdout.readline()
        return time.perf_counter() - started


def runtime(bench):
    command = [bench.program, *arguments_for("matmul", [random(64, 64)] * 2, bench.scratch)]
    run_program(*command, stdin=subprocess.DEVNULL, env=bench.environment)
    yield "start", Row(statistics.median(_start_seconds(command, bench.environment) for _ in range(9)))

    # A layer of a small model on a few tokens: so short that the threads meet all the time.
    inputs = random(32, 512), random(512, 512)
    with bench.ours("linear", *inputs) as first, bench.ours("linear", *inputs) as second:

        def together(calls):
            second.ask(calls)
            return max(first(calls), float(second.answer()))

        shared, alone = time_in_turn(together, first)
    yield "sharing", Row(shared, peers={goals.ALONE: alone})
