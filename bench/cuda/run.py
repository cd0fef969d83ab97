"""Times gizgpu and its peers on the first NVIDIA GPU, into one JSON file. It needs PyTorch.

Each group of rows gets ready in a process of its own, all at the same time, since compiling takes longer than all the
rest. They are then timed one after the other, with the GPU to themselves. A group that fails, crashes or hangs costs
only its own rows.
"""

import multiprocessing
import os
import signal
import sys
import tempfile
import time
import traceback
from contextlib import ExitStack, suppress
from pathlib import Path

from bench.cuda.groups import GROUPS, describe_machine
from bench.results import BenchError, Results, chosen_groups, measuring_options, run_main, tell


def _serve(name, options, pipe):
    """In a group's own process. It answers twice, with a result or else with a BenchError."""
    os.setpgrp()  # So that the programs that it starts end with it.
    try:
        started = time.monotonic()
        group = GROUPS[name](options)
        pipe.send(time.monotonic() - started)
        pipe.recv()
        pipe.send((group.measure(), describe_machine()))
    except Exception as error:
        pipe.send(error if isinstance(error, BenchError) else BenchError(traceback.format_exc(-3)))
    # Taking a context down keeps the driver busy, which must not happen while the next group is timed.
    pipe.recv()


class GroupProcess:
    def __init__(self, name, options):
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(name, options, theirs))
        self._process.start()
        theirs.close()

    def _answer(self, seconds):
        try:
            if not self._pipe.poll(max(seconds, 0)):
                raise BenchError("it took too long. Give more --patience.")
            answer = self._pipe.recv()
        except (EOFError, OSError) as error:
            raise BenchError("its process has crashed") from error
        if isinstance(answer, BenchError):
            raise answer
        return answer

    def await_ready(self, deadline):
        """Gives the seconds that it took."""
        return self._answer(deadline - time.monotonic())

    def measure(self, seconds):
        with suppress(OSError):  # The answer tells of a crash.
            self._pipe.send(None)
        return self._answer(seconds)

    def end(self):
        if self._process.pid is not None and not self._pipe.closed:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()
            self._process.join()
            self._pipe.close()


def measure_groups(names, options, results):
    """Saves after each. Gives the names of those that failed."""
    with ExitStack() as cleanup:
        options.scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="gizgpu-bench-")))
        processes = {name: GroupProcess(name, options) for name in names}
        for process in processes.values():
            cleanup.callback(process.end)
        deadline = time.monotonic() + options.patience

        def get_ready(name):
            tell(f"{name}: ready after {processes[name].await_ready(deadline):.0f} s")

        def measure(name):
            started = time.monotonic()
            rows, machine = processes[name].measure(options.patience / 3)
            results.add(rows, machine)
            results.save(options.out)
            tell(f"{name}: {len(rows)} rows in {time.monotonic() - started:.0f} s")

        for step in (get_ready, measure):
            for name in list(processes):
                try:
                    step(name)
                except BenchError as error:
                    tell(f"{name} failed: {error}")
                    processes.pop(name).end()
    return [name for name in names if name not in processes]


def main():
    parser = measuring_options(__doc__, GROUPS)
    parser.add_argument("--encoder", type=Path, metavar="DIR", help="for embed: all-MiniLM-L6-v2; it needs no weights")
    parser.add_argument("--patience", type=float, default=120, metavar="SECONDS",
                        help="for all groups to get ready; each then has a third of it to be timed")
    options = parser.parse_args()
    names = chosen_groups(parser, options, GROUPS)
    results = Results.resume(options.out)
    # Python would warn of the semaphores that it clears away after the groups' processes.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("error: told to stop"))
    failed = measure_groups(names, options, results)
    return f"error: these groups have no new rows: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    run_main(main)
