"""Sorting, joining and a fused sum, on shapes that users ask about."""

import cupy
import torch

import gizgpu
from bench.cuda import goals
from bench.cuda.contest import Contest
from bench.cuda.peers import dtype_and_sizes, normal
from bench.cuda.timing import on_host_clock


def sorting(name: str) -> Contest:
    """On the host's clock, since CuPy waits for its sort."""
    operation, (dtype, shape) = name.split("/")[0], dtype_and_sizes(name)
    x = normal(dtype, *shape)
    ours, stream = gizgpu.from_dlpack(x), cupy.cuda.ExternalStream(torch.cuda.current_stream().cuda_stream)

    def by_cupy() -> cupy.ndarray:
        with stream:
            return getattr(cupy, operation)(cupy.asarray(x))

    by_pytorch = (lambda: x.sort().values) if operation == "sort" else lambda: x.argsort(stable=True)
    return Contest(getattr(ours, operation), {"PyTorch": by_pytorch, "CuPy": by_cupy}, on_host_clock)


def top_k(name: str) -> Contest:
    dtype, (*shape, keep) = dtype_and_sizes(name)
    x = normal(dtype, *shape)
    ours = gizgpu.from_dlpack(x)
    return Contest(lambda: ours.top_k(keep)[0], {"PyTorch": lambda: x.topk(keep)[0]})


def concat(name: str) -> Contest:
    dtype, (count, *shape, axis) = dtype_and_sizes(name)
    parts = [normal(dtype, *shape) for _ in range(count)]
    ours = [gizgpu.from_dlpack(part) for part in parts]
    return Contest(lambda: gizgpu.concat(ours, axis), {"PyTorch": lambda: torch.cat(parts, axis)})


def chain(name: str) -> Contest:
    dtype, (*shape, axis) = dtype_and_sizes(name)
    x, y = normal(dtype, *shape), normal(dtype, *shape)
    ours = gizgpu.from_dlpack(x), gizgpu.from_dlpack(y)
    fused = gizgpu.fuse(lambda a, b: (gizgpu.exp(-abs(a - b)) * a * a + 1).sum(axis))
    compiled = torch.compile(lambda a, b: (torch.exp(-abs(a - b)) * a * a + 1).sum(axis), dynamic=False)
    compiled(x, y)
    return Contest(lambda: fused(*ours), {"torch.compile": lambda: compiled(x, y)})


def contests() -> dict[str, Contest]:
    kinds = [(goals.SORTS, sorting), (goals.TOP_K, top_k), (goals.CONCAT, concat), (goals.CHAINS, chain)]
    return {name: make(name) for names, make in kinds for name in names}
