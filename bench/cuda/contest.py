"""Work that both we and our peers do from Python, in one process and on one stream. It needs the package gizgpu."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

import gizgpu
from bench.cuda.timing import on_device_clock
from bench.results import BenchError, Row

Work = Callable[[], Any]


class Contest(NamedTuple):
    ours: Work
    peers: dict[str, Work]
    clock: Callable[[Work], float] = on_device_clock

    def measure(self, name: str) -> Row:
        """Each peer's result must be ours, within what 16-bit floats lose."""
        got = torch.from_dlpack(self.ours()).double()
        for peer, work in self.peers.items():
            want = torch.from_dlpack(work()).double()
            if got.shape != want.shape or not torch.dist(got, want) <= 0.02 * want.norm():
                raise BenchError(f"in {name}, our result is not that of {peer}")
        return Row(self.clock(self.ours), peers={peer: self.clock(work) for peer, work in self.peers.items()})


class Contests:
    """A group of bench.cuda.run. Our side first runs when it is measured, so that it is tuned on a quiet GPU."""

    def __init__(self, make: Callable[[], dict[str, Contest]]) -> None:
        torch.set_grad_enabled(False)
        stream = torch.cuda.Stream()
        torch.cuda.set_stream(stream)
        self.queue = gizgpu.open_or_cpu("cuda").borrow_queue(stream.cuda_stream)
        with gizgpu.OnQueue(self.queue):
            self.contests = make()

    def measure(self) -> dict[str, Row]:
        with gizgpu.OnQueue(self.queue):
            return {name: contest.measure(name) for name, contest in self.contests.items()}
