"""Each operation of the sweep as a user of gizgpu and a user of PyTorch would write it, on the same memory."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F

import gizgpu
from bench.cuda.operation_shapes import Case
from bench.results import BenchError


class Operands(NamedTuple):
    x: Any
    y: Any
    mask: Any
    # As x, but 1 long on the axis.
    thin: Any
    # As long as a row.
    weight: Any
    # Places on the axis: as many as it is long, and one for each element.
    picks: Any
    each_pick: Any
    axis: int


def alike(work: Callable[[Any, Operands], Any]) -> tuple[Callable, Callable]:
    return partial(work, gizgpu), partial(work, torch)


PAIRS: dict[str, tuple[Callable, Callable]] = {
    "add": alike(lambda xp, o: o.x + o.y),
    "add_broadcast": alike(lambda xp, o: o.x + o.thin),
    "scale": alike(lambda xp, o: o.x * 3),
    "greater": alike(lambda xp, o: o.x > o.y),
    "where": alike(lambda xp, o: xp.where(o.mask, o.x, o.y)),
    "exp": alike(lambda xp, o: xp.exp(o.x)),
    "gelu": (lambda o: o.x.gelu(), lambda o: F.gelu(o.x)),
    "cast": (lambda o: o.x.astype(gizgpu.int32), lambda o: o.x.int()),
    "sum": alike(lambda xp, o: o.x.sum(o.axis)),
    "mean": alike(lambda xp, o: o.x.mean(o.axis)),
    "max": (lambda o: o.x.max(o.axis), lambda o: o.x.amax(o.axis)),
    "argmax": alike(lambda xp, o: o.x.argmax(o.axis)),
    "var": alike(lambda xp, o: o.x.var(o.axis, correction=0)),
    "sum_of_all": alike(lambda xp, o: o.x.sum()),
    "cumsum": (lambda o: gizgpu.cumulative_sum(o.x, o.axis), lambda o: o.x.cumsum(o.axis)),
    "softmax": alike(lambda xp, o: o.x.softmax(o.axis)),
    "log_softmax": alike(lambda xp, o: o.x.log_softmax(o.axis)),
    "layer_norm": (lambda o: o.x.layer_norm(o.weight), lambda o: F.layer_norm(o.x, o.weight.shape, o.weight)),
    "rms_norm": (lambda o: o.x.rms_norm(o.weight), lambda o: F.rms_norm(o.x, o.weight.shape, o.weight, 1e-5)),
    "sort": (lambda o: o.x.sort(o.axis), lambda o: o.x.sort(o.axis).values),
    "argsort": (lambda o: o.x.argsort(o.axis), lambda o: o.x.argsort(dim=o.axis, stable=True)),
    "top_k": (lambda o: o.x.top_k(min(o.x.shape[-1], 10))[0], lambda o: o.x.topk(min(o.x.shape[-1], 10))[0]),
    "copy": (lambda o: o.x.copy(), lambda o: o.x.clone(memory_format=torch.contiguous_format)),
    "concat": alike(lambda xp, o: xp.concat([o.x, o.thin, o.y], o.axis)),
    "flip": alike(lambda xp, o: xp.flip(o.x, [o.axis])),
    "roll": alike(lambda xp, o: xp.roll(o.x, 1, o.axis)),
    "pad": (lambda o: gizgpu.pad(o.x, [(0, 0)] * (o.x.ndim - 1) + [(1, 2)]), lambda o: F.pad(o.x, (1, 2))),
    "take": (lambda o: gizgpu.take(o.x, o.picks, o.axis), lambda o: o.x.index_select(o.axis, o.picks)),
    "take_along_axis": (lambda o: gizgpu.take_along_axis(o.x, o.each_pick, o.axis), lambda o: o.x.gather(o.axis, o.each_pick)),
    "repeat": (lambda o: gizgpu.repeat(o.x, 2, o.axis), lambda o: o.x.repeat_interleave(2, o.axis)),
}


def viewed(case: Case, device: str) -> torch.Tensor:
    *outer, last = case.shape
    draw = partial(torch.randn, device=device, dtype=getattr(torch, case.dtype))
    if case.view == "turned":
        return draw(*outer[:-1], last, outer[-1]).mT
    if case.view == "sliced":
        return draw(*outer, last + 1)[..., 1:]
    return draw(*outer, 2 * last)[..., ::2] if case.view == "stepped" else draw(*case.shape)


def checked_pair(case: Case, device: str) -> tuple[Callable, Callable]:
    """Our work and PyTorch's. Ours is held to PyTorch's in f64, since in 16 bits that loses much in a long scan."""
    x, y, length = viewed(case, device), viewed(case, device), case.shape[case.axis]
    tensors = (x, y, (y > 0).contiguous(), y.narrow(case.axis, 0, 1).contiguous(), torch.randn_like(x[(0,) * (x.ndim - 1)]),
               torch.randint(length, (length,), device=device), torch.randint(length, case.shape, device=device))
    ours, theirs = PAIRS[case.operation]
    shared = Operands._make((*map(gizgpu.from_dlpack, tensors), case.axis))
    exact = Operands._make((*(each.double() if each.is_floating_point() else each for each in tensors), case.axis))
    got = torch.from_dlpack(ours(shared))
    want = theirs(exact).to(got.dtype).double()
    if got.shape != want.shape or not torch.dist(got.double(), want) <= (0.01 * want.norm() if got.is_floating_point() else 0):
        raise BenchError("our result is not PyTorch's")
    return partial(ours, shared), partial(theirs, Operands._make((*tensors, case.axis)))
