"""Running our side of a row, and timing it in turn with a peer."""

import hashlib
import os
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy

from bench.results import BenchError, Row

ROW_SECONDS = 2.5
# Lets the other side's threads stop spinning.
PAUSE_SECONDS = 0.003


class Turns(NamedTuple):
    """How long one side's turn lasts, and how many each gets."""

    seconds: float
    fewest: int
    most: int


STEADY = Turns(seconds=0.02, fewest=15, most=51)


class Side:
    """A process such as bench_cpu that has done its work once. Calling it gives the seconds of so many more."""

    def __init__(self, process, result_file):
        self.process = process
        self.name = self.answer()
        self.result = numpy.load(result_file)

    def ask(self, calls):
        print(calls, file=self.process.stdin, flush=True)

    def answer(self):
        if line := self.process.stdout.readline():
            return line.strip()
        raise BenchError(f"{self.process.args[0]} ended with status {self.process.wait()}")

    def __call__(self, calls):
        self.ask(calls)
        return float(self.answer())


def arguments_for(work, inputs, folder):
    """Saves a side's inputs in the folder, where its result will be result.npy."""
    files = [folder / f"{number}.npy" for number in range(len(inputs))]
    for file, array in zip(files, inputs):
        numpy.save(file, array)
    return [work, folder / "result.npy", *files]


def repeating(work, finish=lambda: None):
    """A peer's work, to be called as a Side is."""

    def seconds_of(calls):
        started = time.perf_counter()
        for _ in range(calls):
            work()
        finish()
        return time.perf_counter() - started

    return seconds_of


def time_in_turn(ours, *peers, turns=STEADY):
    """The seconds of one call of each. A shared host's speed changes between rounds, so a peer's are our median
    times the median ratio within a round."""
    sides = ours, *peers

    def batch(side, calls):
        time.sleep(PAUSE_SECONDS)
        return side(calls)

    def calls_of(side):
        calls = 1
        while (seconds := batch(side, calls)) < turns.seconds / 4:
            calls *= 4
        return max(1, round(calls * turns.seconds / seconds))

    sizes, rounds, deadline = [calls_of(side) for side in sides], [], time.monotonic() + ROW_SECONDS
    while len(rounds) < turns.fewest or (len(rounds) < turns.most and time.monotonic() < deadline):
        rounds.append([batch(side, calls) / calls for side, calls in zip(sides, sizes)])
    seconds = statistics.median(times[0] for times in rounds)
    return [seconds * statistics.median(times[at] / times[0] for times in rounds) for at in range(len(sides))]


@dataclass
class Bench:
    """What the groups share."""

    programs: Path
    scratch: Path
    threads: int = 1
    machine: dict[str, str] = field(default_factory=dict)
    digests: dict[tuple, bytes] = field(default_factory=dict)

    @property
    def environment(self):
        return os.environ | {"GIZLANG_CPU_THREADS": str(self.threads)}

    @property
    def program(self):
        return self.programs / "bench_cpu"

    @contextmanager
    def side(self, program, work, inputs, environment):
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            with subprocess.Popen([*program, *arguments_for(work, inputs, Path(folder))], stdin=subprocess.PIPE,
                                  stdout=subprocess.PIPE, text=True, env=environment) as process:
                yield Side(process, Path(folder) / "result.npy")

    @contextmanager
    def ours(self, work, *inputs):
        with self.side([self.program], work, inputs, self.environment) as side:
            self.machine["device"] = side.name
            yield side

    def check(self, work, inputs, got, expected, tolerance):
        """Holds a result to the peer's, and to the bits that it had on another number of threads."""
        error = numpy.abs(got - expected).max() / numpy.abs(expected).max()
        if not error <= tolerance:
            raise BenchError(f"our {work} is off by {error:.3g} of the largest element")
        digest = hashlib.sha256(got.tobytes()).digest()
        if self.digests.setdefault((work, *(array.shape for array in inputs)), digest) != digest:
            raise BenchError(f"our {work} has other bits on {self.threads} threads")

    def compare(self, work, inputs, peer_name, peer, expected, tolerance=1e-4, **amounts):
        with self.ours(work, *inputs) as side:
            self.check(work, inputs, side.result, expected, tolerance)
            seconds, peer_seconds = time_in_turn(side, peer)
        return Row(seconds, peers={peer_name: peer_seconds}, **amounts)
