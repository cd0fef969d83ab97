"""Flash attention with TMA and wgmma. It needs an H100, or GIZLANG_DEVICE=check:sm_90.

One subgroup keeps a pipeline of keys and one of values full. Two consumers each take 64 of the workgroup's 128 queries.
"""

import functools
import math
import operator

import gizgpu
from gizgpu import lang, tiles

BLOCK, PANEL, STAGES = 128, 64, 2


class Stages:
    """Blocks of a [heads, length, depth] tensor, on their way through workgroup memory."""

    def __init__(self, k, tensor, sizes, strides, count):
        self.depth, self.count = sizes[-1], count
        self.view = k.tiled_view(tensor, sizes, strides, [1, BLOCK, PANEL], lang.Swizzle.bytes128)
        self.memory = k.shared(tensor.dtype, count * BLOCK * self.depth, lang.Swizzle.bytes128)
        self.pipeline = tiles.Pipeline(k, count, producers=1, consumers=2)

    def tile(self, slot):
        return lang.Tile(self.memory, slot.stage * (BLOCK * self.depth), BLOCK, self.depth)

    def load(self, step, head, first):
        slot = tiles.PipelineSlot.of_step(step, self.count)
        self.pipeline.producer_acquire(slot)
        self.pipeline.producer_expect(slot.stage, 2 * BLOCK * self.depth)
        for column in range(0, self.depth, PANEL):
            to = self.tile(slot).index(0, column)
            self.view.tensor_load(self.memory, to, [head, first, column], self.pipeline.full, slot.stage)

    def wait(self, step):
        slot = tiles.PipelineSlot.of_step(step, self.count)
        self.pipeline.consumer_wait(slot)
        return self.tile(slot)

    def release(self, step, thread):
        self.pipeline.consumer_release(tiles.PipelineSlot.of_step(step, self.count).stage, thread)


# Of an accumulator, a thread holds pairs of columns from each of two rows in turn. Four lanes share those rows.
def along_rows(values, join):
    return lang.pack([functools.reduce(join, join(values[row::4], values[row + 1 :: 4])) for row in (0, 2)])


def across_lanes(of_rows, join):
    for mask in (1, 2):
        of_rows = join(of_rows, lang.pack([lang.shuffle_xor(value, mask) for value in of_rows]))
    return of_rows


def spread(of_rows, accumulator):
    return lang.pack([of_rows[at // 2 % 2] for at in range(accumulator.elements)])


@gizgpu.kernel(threads=384, blocks=lambda length, heads: (-(-length // BLOCK), heads))
def flash(k, out: lang.Output, q, key, value, heads, length, head_stride, depth: lang.Constant, causal: lang.Constant):
    sizes, strides = [heads, length, depth], [head_stride, depth]
    queries = Stages(k, q, sizes, strides, 1)
    keys, values = Stages(k, key, sizes, strides, STAGES), Stages(k, value, sizes, strides, STAGES)
    head, own_block = k.block(1), k.blocks(0) - 1 - k.block(0)  # the longest rows start first
    steps, zero = own_block + 1 if causal else k.blocks(0), k.constant(gizgpu.int32, 0)
    role, thread = k.subgroup() // 4, k.thread() % 128
    k.await_grid()

    with k.when(role == 0):
        k.set_registers(24)
        with k.when(thread == 0):
            queries.load(zero, head, own_block * BLOCK)
            for step in k.loop(steps):
                # The last block comes first, since it alone needs a mask.
                keys.load(step, head, (steps - 1 - step) * BLOCK)
                values.load(step, head, (steps - 1 - step) * BLOCK)

    with k.otherwise():
        k.set_registers(240)
        unit = tiles.find_unit(k.target, q.dtype)
        scores, sums = k.accumulator(unit, 64, BLOCK), k.accumulator(unit, 64, depth)
        softmax = tiles.OnlineSoftmax(k, 2, rate=k.constant(gizgpu.float32, math.log2(math.e) / math.sqrt(depth)))
        own_queries = queries.wait(zero).slice((role - 1) * 64, 0, 64, depth)
        first_query = own_block * BLOCK + (role - 1) * 64 + scores.row(0)
        first_key = (steps - 1) * BLOCK + scores.column(0)

        def weigh(block):
            shrink = softmax.raise_peaks(across_lanes(along_rows(block, lang.max), lang.max))
            weights = softmax.weights(block, lambda of_rows: spread(of_rows, scores))
            softmax.add(along_rows(weights, operator.add))
            return weights, shrink

        scores.multiply(own_queries, keys.wait(zero).transposed(), keep=False)
        k.await_multiplies()
        keys.release(zero, thread)
        offsets = map(scores.offset, range(scores.elements))
        hidden = [first_key + across > (first_query + down if causal else length - 1) for down, across in offsets]
        weights, _ = weigh(lang.select(lang.pack(hidden), -math.inf, scores.get()))
        earlier = k.variable(lang.cast(weights, q.dtype))
        # The softmax of each block runs beside the multiply that adds up the block before it.
        for step in k.loop(1, steps):
            key_tile, value_tile = keys.wait(step), values.wait(step - 1)
            scores.multiply(own_queries, key_tile.transposed(), keep=False)
            sums.multiply(earlier, value_tile)
            k.await_multiplies(pending=1)
            keys.release(step, thread)
            weights, shrink = weigh(scores.get())
            values.wait(step)  # A wait here keeps the assembler from moving the softmax below the next one.
            k.await_multiplies()
            values.release(step - 1, thread)
            sums.set(sums.get() * spread(shrink, sums))
            earlier.set(lang.cast(weights, q.dtype))
        sums.multiply(earlier, values.wait(steps - 1))
        k.await_multiplies()

        results = lang.cast(sums.get() * spread(1 / across_lanes(softmax.totals(), operator.add), sums), out.dtype)
        corner = head * head_stride + first_query * depth + sums.column(0)
        for at in range(0, sums.elements, 2):
            down, across = sums.offset(at)
            out.store(corner + (down * depth + across), results[at : at + 2], first_query + down < length)


def attention(out, q, key, value, causal=False):
    """All are [heads, length, 64 or 128] in 16-bit floats, of fewer than 2^31 elements."""
    heads, length, depth = q.shape
    flash(out, q, key, value, heads, length, length * depth, depth, causal)


if __name__ == "__main__":
    shape = (1, 150, 64)
    angles = gizgpu.arange(math.prod(shape), dtype=gizgpu.float32).reshape(shape)
    q, key, value = (gizgpu.sin(angles * rate).astype(gizgpu.float16) for rate in (1.0, 1.7, 0.3))
    out = gizgpu.empty_like(q)
    attention(out, q, key, value, causal=True)
    q, key, value = (x.astype(gizgpu.float32) for x in (q, key, value))
    places = gizgpu.arange(shape[1])
    scores = gizgpu.where(places[:, None] >= places, q @ key.mT / math.sqrt(shape[2]), -math.inf)
    print("largest error:", float(gizgpu.max(abs(out - gizgpu.softmax(scores) @ value))))
