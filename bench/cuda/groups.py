"""The groups of rows. Making one gets it ready, while others use the GPU; `measure` then gives its rows.

PyTorch is imported where it is used, so that only the groups' own processes pay for it.
"""

import json
import os
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from functools import partial

from bench.cuda import goals
from bench.results import ROOT, BenchError, Row, run_cases, run_program, tell


def with_cache(folder, **variables):
    return os.environ | {"GIZLANG_CACHE": str(folder)} | variables


def compile_ahead(run, options):
    """Fills the driver's cache of machine code. The tunings are made on a busy GPU, and so are not kept."""
    with tempfile.TemporaryDirectory(dir=options.scratch) as spoilt:
        return run(env=with_cache(spoilt))


@contextmanager
def leaving_out(row, peer):
    """A peer that cannot do some work says so, and has no figure for it."""
    try:
        yield
    except (BenchError, RuntimeError) as error:
        tell(f"{row} has no figure of {peer}: {error}")


def describe_first_gpu():
    query = run_program("nvidia-smi", "--id=0", "--query-gpu=name,driver_version", "--format=csv,noheader")
    device, driver = query.stdout.strip().split(", ")
    return {"device": device, "driver": driver}


def describe_machine():
    import torch

    query = run_program("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader")
    return {"device": torch.cuda.get_device_name(), "driver": query.stdout.split()[0], "CUDA": torch.version.cuda,
            "PyTorch": torch.__version__.split("+")[0], "cuDNN": str(torch.backends.cudnn.version())}


class Cases:
    """Cases of `gizgpu bench`, with the peers that a function of bench.cuda.peers gives for each of their rows."""

    def __init__(self, filters, peers_of, options, clock="on_device_clock"):
        from bench.cuda import peers, timing

        self.run = partial(run_cases, options.programs, "cuda", filters)
        self.time = getattr(timing, clock)
        self.variables = with_cache(options.scratch / "cache")
        rows, _ = compile_ahead(self.run, options)
        self.peers = []
        for row in rows if peers_of else ():
            for name, peer in getattr(peers, peers_of)(row).items():
                with leaving_out(row, name):
                    peer.check()
                    self.peers.append((row, name, peer.work))

    def measure(self):
        rows, _ = self.run(env=self.variables)
        for row, name, work in self.peers:
            if row in rows:
                with leaving_out(row, name):
                    rows[row].peers[name] = self.time(work)
        return rows


def beside_the_driver(programs, *words, **fields):
    lines = (line.split() for line in run_program(programs / "bench_driver", *words).stdout.splitlines())
    return {f"driver/{name}": Row(float(ours), peers={"bare driver": float(bare)}, **fields)
            for name, ours, bare in lines}


class Calls:
    """A launch, a replay and an allocation."""

    def __init__(self, options):
        self.programs = options.programs

    def measure(self):
        return beside_the_driver(self.programs, "calls")


class Load:
    """4 GiB of safetensors, from the page cache."""

    TENSORS, SHAPE, TENSOR_BYTES = 128, (4096, 4096), 2 * 4096 * 4096

    def __init__(self, options):
        from safetensors.torch import load_file

        self.programs, self.file = options.programs, options.scratch / "weights.safetensors"
        self.load_by_peer = partial(load_file, self.file, device="cuda")
        header = json.dumps({f"w{at}": {"dtype": "BF16", "shape": self.SHAPE,
                                        "data_offsets": [at * self.TENSOR_BYTES, (at + 1) * self.TENSOR_BYTES]}
                             for at in range(self.TENSORS)}).encode()
        header += b" " * (-len(header) % 8)
        noise = memoryview(os.urandom(self.TENSOR_BYTES + self.TENSORS))
        with self.file.open("wb") as file:
            file.write(len(header).to_bytes(8, "little") + header)
            for at in range(self.TENSORS):
                file.write(noise[at : at + self.TENSOR_BYTES])
            os.fsync(file.fileno())  # Or the disk would be busy with it while other work is timed.

    def measure(self):
        from bench.cuda.timing import seconds_of

        rows = beside_the_driver(self.programs, "load", self.file, bytes=self.TENSORS * self.TENSOR_BYTES)
        rows["driver/load"].peers["safetensors"] = statistics.median(seconds_of(self.load_by_peer) for _ in range(3))
        return rows


class Start:
    """From the start of a process to its first product on the host."""

    WARM_RUNS, COLD_RUNS = 7, 3

    def __init__(self, options):
        self.program, self.folder = options.programs / "bench_driver", options.scratch / "start"

    def seconds_to_first_line(self, command, caches):
        variables = with_cache(self.folder / caches / "gizgpu", CUDA_CACHE_PATH=str(self.folder / caches / "driver"))
        started = time.perf_counter()
        with subprocess.Popen([self.program, command], env=variables, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                              text=True) as process:
            line = process.stdout.readline()
            seconds = time.perf_counter() - started
            errors = process.communicate()[1]
        if line != "done\n" or process.returncode != 0:
            raise BenchError(f"{self.program} {command} failed: {errors.strip()}")
        return seconds

    def measure(self):
        cold = statistics.median(self.seconds_to_first_line("start", str(run)) for run in range(self.COLD_RUNS))
        turns = [[self.seconds_to_first_line(command, "0") for command in ("start", "start-bare")]
                 for _ in range(self.WARM_RUNS)]
        warm, bare = map(statistics.median, zip(*turns))
        return {"driver/start/warm": Row(warm, peers={"bare driver": bare}), "driver/start/cold": Row(cold)}


class Model:
    """One of bench.examples, as the row of that name."""

    def __init__(self, name, contest, options):
        self.name, self.contest, self.variables = name, contest, with_cache(options.scratch / "cache")
        compile_ahead(partial(run_program, *contest.command), options)

    def measure(self):
        return {self.name: self.contest.measure(env=self.variables)}


def embed(options):
    from bench import examples

    if not options.encoder:
        raise BenchError("give --encoder, a folder with the settings and the tokenizer of all-MiniLM-L6-v2")
    model = examples.with_random_weights(options.encoder, options.scratch / "encoder")
    embedding = examples.Embedding(options.programs, "cuda", "f16", model, 4096, options.scratch)
    return Model(goals.EMBED, embedding, options)


def generate(options):
    from bench import examples

    config = ROOT / "examples/generate/llama-3.2-1b.json"
    return Model(goals.GENERATE, examples.Generation(options.programs, "cuda", "bf16", config), options)


def operations(_options):
    from bench.cuda import chosen_operations, contest

    return contest.Contests(chosen_operations.contests)


def python_example(name, batch, options):
    from bench.cuda import contest, models

    return contest.Contests(partial(getattr(models, name), batch, options.scratch / f"{name}{batch}"))


GROUPS = {
    "bf16": partial(Cases, ["linear/bf16/"], "product"),
    "f16": partial(Cases, ["linear/f16/"], "product"),
    "f32": partial(Cases, ["linear/f32/"], "product"),
    "products": partial(Cases, ["matmul/", "linear_bias_gelu/"], "product"),
    "quantized": partial(Cases, ["linear/q"], None),
    "experts": partial(Cases, ["experts/bf16/"], "experts"),
    "conv": partial(Cases, ["conv/bf16/"], "convolution"),
    "attention": partial(Cases, ["sdpa/"], "attention"),
    "streaming": partial(Cases, ["/bandwidth/bf16"], "streaming"),
    "operations": operations,
    **{f"{name}{batch}": partial(python_example, name, batch) for name in ("resnet", "whisper") for batch in (1, 64)},
    "small": partial(Cases, ["array/small_operation"], "small_operation", clock="on_host_clock"),
    "transfers": partial(Cases, ["runtime/speed/transfer"], None),
    "calls": Calls,
    "load": Load,
    "start": Start,
    "embed": embed,
    "generate": generate,
}
