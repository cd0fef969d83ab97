"""Products of random shapes, and ResNet-50's convolutions, beside PyTorch. Each group yields its rows with their names."""

import math
import random
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy

from bench.cpu.goals import OPENBLAS, PYTORCH
from bench.cpu.timing import Bench, Turns, repeating, time_in_turn
from bench.results import Row

PRODUCTS, IMAGES = 24, 16
MOST_FLOPS, MOST_ELEMENTS = 1 << 36, 1 << 24
# A sweep's mean is steadied by its many rows.
TURNS = Turns(seconds=0.008, fewest=5, most=5)

Rows = Iterator[tuple[str, Row]]


class Product(NamedTuple):
    """`layout` has an n or a t for each operand."""

    layout: str
    batches: int
    m: int
    n: int
    k: int

    @property
    def flops(self) -> int:
        return 2 * self.batches * self.m * self.n * self.k


class Layer(NamedTuple):
    side: int
    channels: int
    out: int
    taps: int = 1
    stride: int = 1


def draw_products(seed: int) -> list[Product]:
    """As the GPU's sweep draws them, but only those of a processor's size."""
    draws = random.Random(seed)

    def log_uniform(low: int, high: int) -> int:
        return int(low * ((high + 1) / low) ** draws.random())

    def side(longest: int) -> int:
        multiple = draws.choices((64, 8, 1), (8, 1, 1))[0]
        return math.ceil(log_uniform(64, longest) / multiple) * multiple

    products: list[Product] = []
    while len(products) < PRODUCTS:
        layout = "".join(draws.choices("nt", k=2))
        batches, rows, longest = (log_uniform(2, 512), 1024, 1024) if draws.random() < 0.1 else (1, 16384, 32768)
        m, n, k = log_uniform(1, rows), side(longest), side(longest)
        product = Product(layout, batches, m, n, k)
        if product.flops <= MOST_FLOPS and batches * max(m * k, k * n, m * n) <= MOST_ELEMENTS:
            products.append(product)
    return products


def resnet_layers() -> list[Layer]:
    """Each shape once."""
    layers, side, channels = [Layer(224, 3, 64, 7, 2)], 56, 64
    for width, stride in ((64, 1), (128, 2), (256, 2), (512, 2)):
        layers += [Layer(side, channels, width), Layer(side, width, width, 3, stride), Layer(side, channels, 4 * width, 1, stride)]
        side, channels = side // stride, 4 * width
        layers += [Layer(side, width, channels), Layer(side, channels, width), Layer(side, width, width, 3)]
    return list(dict.fromkeys(layers))


def _numbers(seed: int, *shape: int) -> numpy.ndarray:
    return numpy.random.default_rng([seed, *shape]).random(shape, dtype=numpy.float32) - 0.5


def _torch(bench: Bench) -> Any:
    import torch

    torch.set_num_threads(bench.threads)
    bench.machine[PYTORCH] = torch.__version__
    return torch


def _row(bench: Bench, work: str, inputs: list[numpy.ndarray], peers: Mapping[str, Callable[[], Any]], flops: int,
         tolerance: float = 1e-4) -> Row:
    with bench.ours(work, *inputs) as side:
        bench.check(work, inputs, side.result, peers[PYTORCH]().float().numpy(), tolerance)
        seconds, *others = time_in_turn(side, *map(repeating, peers.values()), turns=TURNS)
    return Row(seconds, flops=flops, peers=dict(zip(peers, others)))


def _products(bench: Bench, seed: int, dtype: str) -> Rows:
    torch = _torch(bench)
    for product in draw_products(seed):
        layout, batches, m, n, k = product
        turned = [letter == "t" for letter in layout]
        stored = [_numbers(seed + at, batches, *shape[::-1 if turned[at] else 1]) for at, shape in enumerate(((m, k), (k, n)))]
        views = [array.swapaxes(1, 2) if turns else array for array, turns in zip(stored, turned)]
        a, b = (view if batches > 1 else view[0] for view in views)
        kind, out = {"bf16": torch.bfloat16, "f32": torch.float32}[dtype], (*a.shape[:-1], n)
        tensors = [torch.from_numpy(view).to(kind) for view in (a, b)]
        peers = {PYTORCH: partial(torch.matmul, *tensors, out=torch.empty(out, dtype=kind))}
        if dtype == "f32":
            blas = numpy.show_config("dicts")["Build Dependencies"]["blas"]
            bench.machine["NumPy's BLAS"] = f"{blas['name']} {blas['version']}"
            peers[OPENBLAS] = partial(numpy.matmul, a, b, out=numpy.empty(out, numpy.float32))
        yield (f"{dtype}_sweep/{layout}/{batches}x{m}x{n}x{k}",
               _row(bench, f"{dtype}_product", [*stored, numpy.array(turned, numpy.int32)], peers, product.flops,
                    1e-4 if dtype == "f32" else 1e-2))


def bf16_sweep(bench: Bench, seed: int) -> Rows:
    return _products(bench, seed, "bf16")


def f32_sweep(bench: Bench, seed: int) -> Rows:
    """NumPy's OpenBLAS keeps all of its threads, so this is a contest only on all cores."""
    return _products(bench, seed, "f32")


def resnet(bench: Bench, seed: int) -> Rows:
    """Both sides have the channels last."""
    torch = _torch(bench)

    def convolve(images: Any, filters: Any, stride: int) -> Any:
        return torch.conv2d(images, filters, stride=stride, padding=filters.shape[-1] // 2).permute(0, 2, 3, 1)

    for side, channels, out, taps, stride in resnet_layers():
        x, w = _numbers(seed, IMAGES, side, side, channels), _numbers(seed, out, taps, taps, channels)
        images, filters = (torch.from_numpy(array).permute(0, 3, 1, 2) for array in (x, w))
        yield (f"resnet/{side}x{side}x{channels}:{out}x{taps}:{stride}",
               _row(bench, "conv", [x, w, numpy.array([stride], numpy.int32)],
                    {PYTORCH: partial(convolve, images, filters, stride)}, 2 * IMAGES * (side // stride) ** 2 * w.size))
