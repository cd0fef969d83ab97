"""Softmax, a product and attention in Triton, each tuned over a few usual configurations."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def saxpy(y, x, a, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, a * tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)


@triton.autotune([triton.Config({}, num_warps=warps) for warps in (4, 8, 16)], key=["columns"])
@triton.jit
def _softmax(y, x, columns, BLOCK: tl.constexpr):
    places = tl.arange(0, BLOCK)
    at = tl.program_id(0).to(tl.int64) * columns + places
    row = tl.load(x + at, places < columns, -float("inf")).to(tl.float32)
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(y + at, weights / tl.sum(weights, 0), places < columns)


def softmax(y, x):
    _softmax[(x.shape[0],)](y, x, x.shape[1], triton.next_power_of_2(x.shape[1]))


def _set_product_boxes(given):
    given["y"].block_shape = [128, given["COLUMNS"]]
    given["w"].block_shape = [given["COLUMNS"], 64]


@triton.autotune(
    [
        triton.Config({"COLUMNS": columns}, num_warps=warps, num_stages=stages, pre_hook=_set_product_boxes)
        for columns, warps, stages in [(256, 8, 3), (128, 4, 4), (128, 8, 4)]
    ],
    key=["m", "n", "depth"],
)
@triton.jit
def _product(y, x, w, m, n, depth, COLUMNS: tl.constexpr):
    down, across = tl.cdiv(m, 128), tl.cdiv(n, COLUMNS)
    for tile in tl.range(tl.program_id(0), down * across, tl.num_programs(0), flatten=True):
        band, in_band = tile // (8 * across) * 8, tile % (8 * across)
        height = tl.minimum(down - band, 8)
        row, column = (band + in_band % height) * 128, in_band // height * COLUMNS
        sums = tl.zeros((128, COLUMNS), tl.float32)
        for step in range(tl.cdiv(depth, 64)):
            sums = tl.dot(x.load([row, step * 64]), w.load([column, step * 64]).T, sums)
        y.store([row, column], sums.to(y.dtype))


def product(y, x, w, m, n, depth):
    """Persistent, with TMA."""
    units = torch.cuda.get_device_properties(y.device).multi_processor_count
    boxes = [TensorDescriptor.from_tensor(tensor, [128, 64]) for tensor in (y, x, w)]
    _product[lambda chosen: (min(units, triton.cdiv(m, 128) * triton.cdiv(n, chosen["COLUMNS"])),)](*boxes, m, n, depth)


def _set_attention_boxes(given):
    given["key"].block_shape = given["value"].block_shape = [given["KEYS"], given["DEPTH"]]


@triton.jit
def _attend(sums, peaks, totals, queries, key, value, first, begin, end, rows, rate, KEYS: tl.constexpr, MASKED: tl.constexpr):
    for start in tl.range(begin, end, KEYS):
        scores = tl.dot(queries, key.load([first + start, 0]).T)
        if MASKED:
            scores = tl.where(rows[:, None] >= start + tl.arange(0, KEYS)[None, :], scores, -1e30)
        raised = tl.maximum(peaks, tl.max(scores, 1) * rate)
        weights, shrink = tl.exp2(scores * rate - raised[:, None]), tl.exp2(peaks - raised)
        totals, peaks = totals * shrink + tl.sum(weights, 1), raised
        sums = tl.dot(weights.to(queries.dtype), value.load([first + start, 0]), sums * shrink[:, None])
    return sums, peaks, totals


@triton.autotune(
    [
        triton.Config({"KEYS": keys}, num_warps=warps, num_stages=stages, pre_hook=_set_attention_boxes)
        for keys, warps, stages in [(128, 8, 3), (64, 8, 3), (64, 4, 2)]
    ],
    key=["length", "DEPTH", "CAUSAL"],
)
@triton.jit
def _attention(out, q, key, value, length, rate, DEPTH: tl.constexpr, CAUSAL: tl.constexpr, KEYS: tl.constexpr):
    first, own = tl.program_id(1) * length, (tl.num_programs(0) - 1 - tl.program_id(0)) * 128
    queries, rows = q.load([first + own, 0]), own + tl.arange(0, 128)
    sums = tl.zeros((128, DEPTH), tl.float32)
    peaks, totals = tl.full((128,), -1e30, tl.float32), tl.zeros((128,), tl.float32)
    end = own if CAUSAL else length
    sums, peaks, totals = _attend(sums, peaks, totals, queries, key, value, first, 0, end, rows, rate, KEYS, False)
    if CAUSAL:
        sums, peaks, totals = _attend(sums, peaks, totals, queries, key, value, first, own, own + 128, rows, rate, KEYS, True)
    out.store([first + own, 0], (sums / totals[:, None]).to(out.dtype))


def attention(out, q, key, value, causal=False):
    """The length is a multiple of 128."""
    heads, length, depth = q.shape
    boxes = [TensorDescriptor.from_tensor(tensor.view(-1, depth), [128, depth]) for tensor in (out, q, key, value)]
    _attention[(length // 128, heads)](*boxes, length, 1.4426950408889634 / depth**0.5, depth, causal)
