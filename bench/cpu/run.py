"""Times the cpu device and its peers, on one thread and on all, into one JSON file. docs/performance.md says what
the peers need."""

import os

# Left alone, the peers' idle threads spin for up to 200 ms, which would be on our time. They read these as they load.
os.environ |= {"OPENBLAS_THREAD_TIMEOUT": "22", "KMP_BLOCKTIME": "2", "GOMP_SPINCOUNT": "30000"}

import tempfile
import time
from functools import partial
from pathlib import Path

from bench.cpu import examples, operations, sweeps
from bench.cpu.timing import Bench
from bench.results import Results, chosen_groups, measuring_options, run_main, tell

OPERATIONS = {group.__name__: group for group in (operations.products, operations.weights, operations.arrays,
                                                  operations.attention, operations.kernels, operations.runtime)}
SWEEPS = {group.__name__: group for group in (sweeps.bf16_sweep, sweeps.f32_sweep, sweeps.resnet)}
NAMES = [*OPERATIONS, "embed", *SWEEPS]


def main():
    parser = measuring_options(__doc__, NAMES)
    parser.add_argument("--encoder", type=Path, metavar="DIR", help="for embed: all-MiniLM-L6-v2")
    parser.add_argument("--threads", choices=("one", "all"), help="else both")
    parser.add_argument("--seed", type=int, default=1, help="of the sweeps' shapes")
    options = parser.parse_args()
    names = chosen_groups(parser, options, NAMES)
    if "embed" in names and not options.encoder:
        parser.error("embed needs --encoder")
    groups = OPERATIONS | {"embed": partial(examples.embed, model=options.encoder)}
    groups |= {name: partial(group, seed=options.seed) for name, group in SWEEPS.items()}
    # Cores differ in what else they run, so single threads share one. They go last, or the peers' pools would inherit it.
    cores = os.sched_getaffinity(0)
    chosen = {label: some for label, some in (("all", cores), ("one", {max(cores)})) if options.threads in (None, label)}
    results = Results.resume(options.out)

    failed = []
    with tempfile.TemporaryDirectory(prefix="gizgpu-bench-") as scratch:
        bench = Bench(options.programs, Path(scratch), machine={"cores": str(len(cores))})
        for name in names:
            started, rows = time.monotonic(), {}
            try:
                for label, some_cores in chosen.items():
                    os.sched_setaffinity(0, some_cores)
                    bench.threads = len(some_cores)
                    rows |= {f"{label}/{row_name}": row for row_name, row in groups[name](bench)}
            except Exception as error:  # One broken peer must not cost the other groups their rows.
                tell(f"{name} failed: {type(error).__name__}: {error}")
                failed.append(name)
                continue
            results.add(rows, bench.machine)
            results.save(options.out)
            tell(f"{name}: {len(rows)} rows in {time.monotonic() - started:.0f} s")
    return f"error: these groups have no new rows: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    run_main(main)
