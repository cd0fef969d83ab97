"""Timing PyTorch's work as `gizgpu bench` times ours; docs/command.md describes the two clocks."""

import statistics
import time

import torch

from bench.results import BenchError

BATCH_SECONDS, ROUNDS, CACHE_FILLS = 0.005, 11, 4
# In cycles of the GPU: its pause before each call, and the longer one that lets Python get ahead of it.
PAUSE, HEAD_START = 60_000, 1_000_000


def _batches(run_batch):
    """The samples of all rounds. `run_batch(calls)` waits for its work, and gives some."""
    run_batch(1)
    calls = 1
    while seconds_of(lambda: run_batch(calls)) < BATCH_SECONDS:
        calls *= 2
    return [sample for _ in range(ROUNDS) for sample in run_batch(calls)]


def seconds_of(work):
    torch.cuda.synchronize()
    start = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def on_device_clock(work):
    evictor = torch.empty(CACHE_FILLS * torch.cuda.get_device_properties(0).L2_cache_size // 4, device="cuda")

    def run_batch(calls):
        stamps = [(torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)) for _ in range(calls)]
        queued_in_time = []
        torch.cuda._sleep(HEAD_START)
        for start, end in stamps:
            torch.cuda._sleep(PAUSE)
            evictor.sum()
            start.record()
            work()
            end.record()
            # Else the GPU has waited for Python, and that is not the peer's fault.
            if not start.query():
                queued_in_time.append((start, end))
        torch.cuda.synchronize()
        return [start.elapsed_time(end) / 1e3 for start, end in queued_in_time]

    samples = _batches(run_batch)
    if len(samples) < ROUNDS:
        raise BenchError("Python does not keep ahead of the GPU, so PyTorch's kernels cannot be timed")
    return statistics.median(samples)


def on_host_clock(work):
    def repeat(calls):
        for _ in range(calls):
            work()

    return statistics.median(_batches(lambda calls: [seconds_of(lambda: repeat(calls)) / calls]))
