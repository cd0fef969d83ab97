"""y = x times the transpose of w, from the tile layer's parts: with TMA and wgmma where there are such, and anywhere else.

The dtype is float16 or bfloat16, and `n` and `depth` are multiples of 8.
"""

import gizgpu
from gizgpu import lang, tiles


def has_wgmma(target):
    return target.has_tma and target.matrix_units[0].reads_shared


def unit_for(target, x):
    return tiles.find_unit(target, x.dtype) or lang.portable_matrix_unit(x.dtype)


def tilings(target):
    if not has_wgmma(target):
        return [tiles.Tiling(64, 64, 32, 32, 32, stages=3)]
    return [
        tiles.Tiling(128, 256, 64, 64, 256, stages=4),
        tiles.Tiling(128, 256, 64, 64, 256, stages=4, cluster=2),
        tiles.Tiling(128, 128, 64, 128, 128, stages=6, ping_pong=True),
        tiles.Tiling(128, 64, 64, 64, 64, stages=6),
    ]


def threads(target, x, tiling):
    count = tiles.warp_specialized_threads if has_wgmma(target) else tiles.multistage_threads
    return count(unit_for(target, x), tiling)


def blocks(target, m, n, tiling, slots):
    count = tiles.TileScheduler.count_for(tiling, m, n)
    return min(count, slots) if has_wgmma(target) else count  # warp-specialised workgroups are persistent


@gizgpu.kernel(threads=threads, blocks=blocks, tune={"tiling": tilings})
def product(k, y: lang.Output, x, w, m, n, depth, tiling: lang.Constant):
    unit = unit_for(k.target, x)
    scheduler = tiles.TileScheduler(k, tiling, m, n, depth)
    operands = {tiles.Side.left: tiles.Matrix(k, x, m, depth, depth), tiles.Side.right: tiles.Matrix(k, w, n, depth, depth)}
    result = tiles.Result(y, m, n, n)
    if has_wgmma(k.target):
        left, right = (tiles.TmaLoader(k, matrix, tiling, side) for side, matrix in operands.items())
        tiles.warp_specialized(k, unit, scheduler, left, right, tiles.TmaEpilogue(k, result, unit, tiling))
    else:
        left, right = (tiles.CopyLoader(k, tiles.DenseSource(k, matrix), tiling, side) for side, matrix in operands.items())
        tiles.multistage(k, unit, scheduler, left, right, tiles.DirectEpilogue(k, result))


if __name__ == "__main__":
    m, n, depth = 70, 72, 80
    x = (gizgpu.arange(m * depth) % 5 - 2).astype(gizgpu.bfloat16).reshape((m, depth))
    w = (gizgpu.arange(n * depth) % 3 - 1).astype(gizgpu.bfloat16).reshape((n, depth))
    y = gizgpu.empty((m, n), dtype=gizgpu.bfloat16)
    product(y, x, w, m, n, depth)
    print("largest error:", float(gizgpu.max(abs(y - x @ w.T))))
