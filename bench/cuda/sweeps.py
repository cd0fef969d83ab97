"""Times random products beside cuBLAS on the first NVIDIA GPU, into one JSON file. Each run draws new ones.

The sweeps in 8 bits need PyTorch too.
"""

import secrets
import statistics
import tempfile
from pathlib import Path

from bench.cuda.groups import describe_first_gpu, leaving_out, with_cache
from bench.results import Results, Row, chosen_groups, measuring_options, run_main, run_program, tell

PEER, OWN_FORMAT = "cuBLAS", "our own format, for as many bytes"
# The products of each sweep.
SWEEPS = {"16-bit": 200, "f32": 200, "4-bit": 60, "8-bit": 60, "fp8": 80, "fp8-blocks": 1, "int8": 40, "tf32": 60,
          "f64": 40, "GGUF": 56}


def measure(programs: Path, sweep: str, seed: int) -> dict[str, Row]:
    """From cold caches, so that the tuner has seen none of the shapes."""
    with tempfile.TemporaryDirectory(prefix="gizgpu-sweep-") as folder:
        variables = with_cache(folder, CUDA_CACHE_PATH=f"{folder}/driver")
        printed = run_program(programs / "bench_sweep", sweep, seed, SWEEPS[sweep], env=variables).stdout
    rows, first_calls = {}, []
    for line in printed.splitlines():
        name, *figures = line.split()
        flops, ours, theirs, first_call = map(float, figures)
        rows[name] = Row(ours, flops, peers={OWN_FORMAT if sweep == "GGUF" else PEER: theirs})
        first_calls.append(first_call - ours)
    tell(f"{sweep}: {len(rows)} products. Compiling and tuning added {statistics.median(first_calls):.2f} s to the "
         f"median first call, and {max(first_calls):.2f} s to the slowest.")
    return rows


def add_pytorch(rows: dict[str, Row]) -> None:
    from bench.cuda import peers, timing

    for name, row in rows.items():
        with leaving_out(name, "PyTorch"):
            peer = peers.eight_bits(name)["PyTorch"]
            peer.check()
            row.peers["PyTorch"] = timing.on_device_clock(peer.work)


def main() -> None:
    parser = measuring_options(__doc__, SWEEPS)
    parser.add_argument("--seed", type=int, default=secrets.randbits(32), help="to repeat an earlier run")
    options = parser.parse_args()
    sweeps = chosen_groups(parser, options, SWEEPS)
    machine = describe_first_gpu() | {"seed": str(options.seed)}
    results = Results.resume(options.out, machine)
    for sweep in sweeps:
        rows = measure(options.programs, sweep, options.seed)
        if sweep in ("fp8", "int8"):
            add_pytorch(rows)
        results.add(rows, machine)
        results.save(options.out)


if __name__ == "__main__":
    run_main(main)
