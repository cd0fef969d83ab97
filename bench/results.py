"""Measured times beside their peers', the JSON file that keeps them, and the scripts' common options."""

import argparse
import json
import subprocess
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Optional

ROOT = Path(__file__).resolve().parents[1]


class BenchError(Exception):
    """Something that could not be measured or read, in words for the user."""


@dataclass
class Row:
    """One piece of work. Every time is the seconds of one call."""

    seconds: float
    flops: Optional[float] = None
    bytes: Optional[float] = None
    # Tokens, sentences or whatever else one call gives.
    items: Optional[float] = None
    limit_seconds: Optional[float] = None
    peers: dict[str, float] = field(default_factory=dict)

    def speedup(self, peer):
        """Above 1 we are the faster. None where that peer was not measured."""
        return self.peers[peer] / self.seconds if peer in self.peers else None


@dataclass
class Results:
    # The device, and the versions of the peers.
    machine: dict[str, str] = field(default_factory=dict)
    rows: dict[str, Row] = field(default_factory=dict)

    @classmethod
    def load(cls, path):
        try:
            stored = json.loads(Path(path).read_text())
            return cls(stored["machine"], {name: Row(**row) for name, row in stored["rows"].items()})
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise BenchError(f"{path} is no readable file of results: {error!r}") from error

    @classmethod
    def resume(cls, path, machine=None):
        """The file's rows, if it is there. It is saved at once, so that one that cannot be written shows now."""
        results = cls.load(path) if path.exists() else cls()
        results.add({}, machine or {})
        results.save(path)
        return results

    def save(self, path):
        """One row a line, so that a diff shows which have changed. The file is replaced whole or not at all."""
        rows = ",\n".join(f"  {json.dumps(name)}: {json.dumps(_compact(asdict(row)))}"
                          for name, row in self.rows.items())
        partial = Path(f"{path}.partial")
        partial.write_text(f'{{\n "machine": {json.dumps(self.machine)},\n "rows": {{\n{rows}\n }}\n}}\n')
        partial.replace(path)

    def add(self, rows, machine):
        """Takes these rows in place of any of the same names."""
        differences = [f"{key} is {machine[key]}, not {value}" for key, value in self.machine.items()
                       if machine.get(key, value) != value]
        if differences:
            raise BenchError(f"the file has rows of another machine: here {'; '.join(differences)}. Name a new file.")
        self.machine |= machine
        self.rows |= rows


def _compact(fields):
    """Without what is missing, and with no more digits than a measurement has."""
    return {key: _compact(value) if isinstance(value, dict) else float(f"{value:.6g}")
            for key, value in fields.items() if value}


def tell(news):
    print(news, file=sys.stderr, flush=True)


def run_program(*command, statuses=(0,), **options):
    """Gives the finished process, with both of its outputs."""
    words = [str(word) for word in command]
    try:
        finished = subprocess.run(words, capture_output=True, text=True, **options)
    except OSError as error:
        raise BenchError(f"cannot run {words[0]}: {error.strerror}. "
                         "Build it, or name its folder with --programs.") from error
    if finished.returncode not in statuses:
        raise BenchError(f"{' '.join(words)} ended with status {finished.returncode}: "
                         f"{finished.stderr.strip()[-2000:]}")
    return finished


def run_cases(programs, device, filters, **options):
    """Runs `gizgpu bench`. Gives its rows, named "CASE" or "CASE LABEL", and the device's name.

    A case that fails is told of, and has no row."""
    finished = run_program(programs / "gizgpu", "bench", "--json", "--device", device,
                           *(f"--filter={text}" for text in filters), statuses=(0, 1), **options)
    if not finished.stdout:
        raise BenchError(finished.stderr.strip())
    report = json.loads(finished.stdout)
    rows = {}
    for case in report["cases"]:
        if case["verdict"] == "failed":
            tell(f"{case['name']} failed: {case['reason']}")
            continue
        for measured in case["measurements"]:
            peers = {measured["peer"]: measured["peer_seconds"]} if measured["peer_seconds"] else {}
            rows[" ".join(filter(None, (case["name"], measured["label"])))] = Row(
                measured["seconds"], measured["flops"], measured["bytes"], None, measured["limit_seconds"], peers)
    if not rows:
        raise BenchError(f"no case with {' or '.join(filters)} in its name has given a time")
    return rows, report["device"]["name"]


def measuring_options(description, groups):
    """A parser for GROUP..., --programs and --out. See `chosen_groups`."""
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"some of {', '.join(groups)}; else all")
    parser.add_argument("--programs", type=Path, default=ROOT / "build/bin", metavar="DIR", help="where gizgpu is")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="its other rows are kept")
    return parser


def reporting_options(description, published):
    """A parser for FILE and --write."""
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    parser.add_argument("file", nargs="?", type=Path, default=published, help="else the published one")
    parser.add_argument("--write", action="store_true", help="publish it")
    return parser


def chosen_groups(parser, options, groups):
    for name in options.groups:
        if name not in groups:
            parser.error(f"there is no group {name}. There are: {', '.join(groups)}")
    return [name for name in groups if name in options.groups or not options.groups]


def run_main(main):
    """Ends with a message, and no traceback, where the cause is not in the script."""
    try:
        sys.exit(main())
    except (BenchError, OSError) as error:
        sys.exit(f"error: {error}")
