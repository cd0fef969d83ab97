"""What small array operations cost from Python, beside PyTorch on the same device: the median of alternating rounds."""

import statistics
import time

import torch

import gizgpu

CALLS, ROUNDS = 2000, 11
WORK = {
    "x - y": lambda xp, x, y: x - y,
    "x * 2": lambda xp, x, y: x * 2,
    "exp(x)": lambda xp, x, y: xp.exp(x),
    "x.sum(0)": lambda xp, x, y: x.sum(0),
    "x[1:] + y[:-1]": lambda xp, x, y: x[1:] + y[:-1],
    "x.max().item()": lambda xp, x, y: x.max().item(),
}


def microseconds(work, arguments, sync):
    start = time.perf_counter()
    for _ in range(CALLS):
        work(*arguments)
    sync()
    return (time.perf_counter() - start) / CALLS * 1e6


def main():
    gpu = gizgpu.default_device()
    theirs = [torch.rand(1024, device=gpu.kind) for _ in "xy"]
    ours = [gizgpu.from_dlpack(one, copy=True) for one in theirs]
    sides = [((gizgpu, *ours), gpu.sync), ((torch, *theirs), torch.get_device_module(gpu.kind).synchronize)]
    print(f"{gpu.name}, 1,024 floats, microseconds\n{'':16}{'gizgpu':>8}{'PyTorch':>8}{'ratio':>8}")
    for name, work in WORK.items():
        got, wanted = (work(*arguments) for arguments, _ in sides)
        torch.testing.assert_close(got if isinstance(got, float) else torch.from_dlpack(got), wanted)
        rounds = [[microseconds(work, *side) for side in sides] for _ in range(ROUNDS)]
        own, peer = map(statistics.median, zip(*rounds))
        print(f"{name:16}{own:8.2f}{peer:8.2f}{peer / own:8.2f}")


if __name__ == "__main__":
    main()
