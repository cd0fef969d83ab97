"""Times random attention beside PyTorch's back ends, and paged decoding beside a copy, into one JSON file.

Each run draws new shapes. All sides compile at the same time, and are then timed one after the other.
"""

import multiprocessing
import os
import secrets
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from bench.cuda.attention_shapes import FOR_FLEX, SWEEPS, Shape, draw_shapes
from bench.cuda.groups import describe_first_gpu
from bench.results import Results, Row, chosen_groups, measuring_options, run_main, run_program, tell

COUNTS = {"variants": 48, "decoding": 12}
COPY = "a copy"


def of_peers(function: str, *arguments):
    """In a worker, which alone needs PyTorch."""
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    from bench.cuda import attention_peers

    return getattr(attention_peers, function)(*arguments)


def measure_ours(program: Path, shapes: list[Shape]) -> dict[str, Row]:
    rows = {}
    for line in run_program(program, "time", *(shape.name() for shape in shapes)).stdout.splitlines():
        name, bytes_read, seconds = line.split()
        rows[name] = Row(float(seconds), bytes=float(bytes_read))
    return rows


def measure_decoding(program: Path, shapes: list[Shape]) -> Iterator[tuple[str, Row]]:
    rows = measure_ours(program, shapes)
    copy = rows.pop("copy")
    for name, row in rows.items():
        row.peers[COPY] = copy.seconds * (row.bytes or 0) / (copy.bytes or 1)
        yield name, row


def measure_variants(program: Path, shapes: list[Shape]) -> Iterator[tuple[str, Row]]:
    count, started = min(len(os.sched_getaffinity(0)), len(shapes)), time.monotonic()
    with ExitStack() as cleanup:
        # A shape is timed by the worker that has compiled it. Those that are slow to compile are dealt out first.
        workers = [cleanup.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))) for _ in range(count)]
        slow_first = sorted(shapes, key=lambda shape: (shape.variant not in FOR_FLEX, shape.variant))
        owners = {shape: workers[at % count] for at, shape in enumerate(slow_first)}
        able = {shape: worker.submit(of_peers, "prepare", shape) for shape, worker in owners.items()}
        names = [shape.name() for shape in owners]
        with ThreadPoolExecutor(count) as pool:  # This fills the driver's cache of machine code.
            list(pool.map(lambda first: run_program(program, "check", *names[first::count]), range(min(count, len(names)))))
        back_ends = {shape: future.result() for shape, future in able.items()}
        tell(f"variants: compiled after {time.monotonic() - started:.0f} s")
        rows = measure_ours(program, shapes)
        for shape in shapes:
            row = rows[shape.name()]
            row.peers = owners[shape].submit(of_peers, "measure", shape, back_ends[shape]).result()
            yield shape.name(), row


def main() -> None:
    parser = measuring_options(__doc__, SWEEPS)
    parser.add_argument("--seed", type=int, default=secrets.randbits(32), help="to repeat an earlier run")
    parser.add_argument("--count", type=int, help="of the shapes in each sweep")
    options = parser.parse_args()
    sweeps = chosen_groups(parser, options, SWEEPS)
    machine = describe_first_gpu() | {"seed": str(options.seed)}
    results = Results.resume(options.out, machine)
    for sweep in sweeps:
        measure = measure_variants if sweep == "variants" else measure_decoding
        shapes = draw_shapes(sweep, options.seed, options.count or COUNTS[sweep])
        for name, row in measure(options.programs / "bench_attention", shapes):
            results.add({name: row}, machine)
            results.save(options.out)


if __name__ == "__main__":
    run_main(main)
