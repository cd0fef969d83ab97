"""The tile layer from Python, and the examples that are written with it."""

import math
import pathlib
import runpy

import numpy as np
import pytest

import gizgpu
from gizgpu import lang, tiles

EXAMPLES = pathlib.Path(__file__).parents[2] / "examples" / "python"


def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))[name]


def small_numbers(*shape, dtype=np.float16):
    return np.random.default_rng(math.prod(shape)).integers(-3, 4, shape).astype(dtype)


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


@pytest.fixture
def hopper(gpu):
    return gpu if gpu.target.has_tma else gizgpu.open("check:sm_90")


@pytest.mark.parametrize("columns", [1, 37, 1000])
def test_softmax_example(columns):
    x = small_numbers(2, columns, dtype=np.float32)
    y = gizgpu.empty(x.shape)
    example("softmax")(y, gizgpu.asarray(x))
    np.testing.assert_allclose(np.asarray(y), softmax(x), rtol=1e-5)


@pytest.mark.parametrize(("has_tma", "position"), [(False, 0), (True, 0), (True, 1), (True, 2), (True, 3)])
def test_product_example(gpu, hopper, has_tma, position):
    device = hopper if has_tma else gpu
    x, w = small_numbers(70, 80), small_numbers(72, 80)
    y = gizgpu.empty((70, 72), dtype=gizgpu.float16, device=device)
    device.force(position)
    try:
        example("product")(y, gizgpu.asarray(x, device=device), gizgpu.asarray(w, device=device), 70, 72, 80)
    finally:
        device.force(-1)
    np.testing.assert_array_equal(np.asarray(y), x @ w.T)


@pytest.mark.parametrize(("length", "depth", "causal"), [(270, 64, True), (130, 128, False)])
def test_attention_example(hopper, length, depth, causal):
    q, key, value = np.random.default_rng(1).normal(size=(3, 1, length, depth)).astype(np.float16)
    out = gizgpu.empty(q.shape, dtype=gizgpu.float16, device=hopper)
    example("attention")(out, *(gizgpu.asarray(x, device=hopper) for x in (q, key, value)), causal)
    scores = q.astype(np.float32) @ key.astype(np.float32).transpose(0, 2, 1) / math.sqrt(depth)
    expected = softmax(np.where(np.tri(length, dtype=bool) | (not causal), scores, -np.inf)) @ value
    np.testing.assert_allclose(np.asarray(out), expected, atol=4e-3)


def test_an_empty_part_is_refused():
    with pytest.raises(gizgpu.UsageError, match="no rows"):
        print(tiles.Tiling(16, 16, 8, 0, 4).parts)


def test_gathered_rows_a_computed_operand_and_a_fused_bias():
    tiling = tiles.Tiling(16, 16, 8, 4, 4)

    @gizgpu.kernel(threads=tiling.parts, blocks=lambda m, n: tiles.TileScheduler.count_for(tiling, m, n))
    def layer(k, y: lang.Output, x, ids, bias, m, n, depth):
        def ramp(batch, row, k_index, count):
            steps = [lang.select(k_index + at < depth, row - (k_index + at), 0) for at in range(count)]
            return lang.cast(lang.pack(steps), gizgpu.float32)

        def read_bias(batch, row, column, elements):
            return [bias.load_vector(column, elements, column < n)]

        rows = tiles.Matrix(k, x, m, depth, depth, gather=lambda row: ids.load(row, row < m))
        fusion = tiles.Fusion(lambda sums, offsets: lang.max(sums + offsets, 0), read_bias)
        epilogue = tiles.DirectEpilogue(k, tiles.Result(y, m, n, n), fusion)
        scheduler = tiles.TileScheduler(k, tiling, m, n, depth)
        tiles.simt(k, scheduler, tiles.DenseSource(k, rows), tiles.ComputedSource(gizgpu.float32, ramp), epilogue)

    x, bias = small_numbers(5, 12, dtype=np.float32), small_numbers(24, dtype=np.float32)
    ids, y = np.arange(18, dtype=np.int32) * 3 % 5, gizgpu.empty((18, 24))
    layer(y, *map(gizgpu.asarray, (x, ids, bias)), 18, 24, 12)
    np.testing.assert_array_equal(np.asarray(y), np.maximum(x[ids] @ (np.arange(24) - np.arange(12)[:, None]) + bias, 0))


def test_batches_by_tma_with_k_split(hopper):
    tiling, unit = tiles.Tiling(64, 64, 64, 64, 64, stages=3), tiles.find_unit(hopper.target, gizgpu.float16)

    @gizgpu.kernel(threads=tiles.warp_specialized_threads(unit, tiling), blocks=2)
    def parts(k, workspace: lang.Output, x, w, batches, side, depth, stride):
        zero, one = (k.constant(gizgpu.int32, number) for number in (0, 1))
        scheduler = tiles.SplitKScheduler(tiles.TileScheduler(k, tiling, side, side, depth, batches), zero, depth, one)
        left, right = (
            tiles.TmaLoader(k, tiles.Matrix(k, memory, side, depth, depth, batches=(batches, stride)), tiling, which)
            for memory, which in [(x, tiles.Side.left), (w, tiles.Side.right)]
        )
        tiles.warp_specialized(k, unit, scheduler, left, right, tiles.PartialSums(k, workspace, side, side, depth, batches))

    @gizgpu.kernel(threads=(8, 8, 2), blocks=1)
    def totals(k, y: lang.Output, workspace, batches, side, depth, splits):
        sums = tiles.PartialSums(k, workspace, side, side, depth, batches)
        y[k.thread()] = sums.totals(splits, k.thread(2), k.thread(1), k.thread(0), 1)

    x, w = small_numbers(2, 2, 8, 128)
    workspace, y = (gizgpu.empty(shape, device=hopper) for shape in (tiles.PartialSums.elements_for(2, 8, 8, 2), (2, 8, 8)))
    parts(workspace, gizgpu.asarray(x, device=hopper), gizgpu.asarray(w, device=hopper), 2, 8, 128, 8 * 128)
    totals(y, workspace, 2, 8, 128, 2)
    np.testing.assert_array_equal(np.asarray(y), x @ w.transpose(0, 2, 1))
