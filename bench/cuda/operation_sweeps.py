"""Times random array operations, all but products, beside PyTorch, into one JSON file. Each run draws new ones.

It needs the package gizgpu.
"""

import argparse
import secrets
from collections.abc import Callable
from pathlib import Path

from bench.cuda.operation_shapes import OPERATIONS, draw_cases
from bench.results import BenchError, Results, Row, run_main, tell

PEER = "PyTorch"
SLOW_SECONDS = 0.02


def seconds(work: Callable) -> float:
    """PyTorch takes seconds over some long axes, and then one call tells enough."""
    from bench.cuda.timing import on_device_clock, on_host_clock, seconds_of

    once = min(seconds_of(work), seconds_of(work))
    try:
        return once if once > SLOW_SECONDS else on_device_clock(work)
    except BenchError:
        tell("a case waits for the host, and is timed on its clock")
        return on_host_clock(work)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE")
    parser.add_argument("--seed", type=int, default=secrets.randbits(32), help="to repeat an earlier run")
    parser.add_argument("--count", type=int, default=5 * len(OPERATIONS))
    options = parser.parse_args()

    import torch

    import gizgpu
    from bench.cuda.groups import describe_machine
    from bench.cuda.operation_pairs import checked_pair

    results, stream = Results(describe_machine() | {"seed": str(options.seed)}), torch.cuda.Stream()
    results.save(options.out)  # So that a file that cannot be written shows now.
    with torch.cuda.stream(stream), gizgpu.OnQueue(gizgpu.open_or_cpu("cuda").borrow_queue(stream.cuda_stream)):
        for case in draw_cases(options.seed, options.count):
            try:
                ours, theirs = map(seconds, checked_pair(case, "cuda"))
            except (BenchError, gizgpu.GpuError) as error:
                tell(f"{case.name()} failed: {error}")
                continue
            results.rows[case.name()] = Row(ours, peers={PEER: theirs})
            results.save(options.out)
    if len(results.rows) < options.count:
        raise BenchError(f"only {len(results.rows)} of {options.count} cases have a row")


if __name__ == "__main__":
    run_main(main)
