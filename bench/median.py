"""Joins several runs on one machine into one file. Each row comes from the run in which it was of middle speed."""

import argparse
from pathlib import Path

from bench.results import BenchError, Results, run_main


def speed_of(row):
    """Over its first peer's, where it has one."""
    return next(iter(row.peers.values()), 1) / row.seconds


def median_of(runs):
    """Of two middle rows it takes the slower."""
    first, *others = runs
    for path in others:
        if runs[path].machine != runs[first].machine or runs[path].rows.keys() != runs[first].rows.keys():
            raise BenchError(f"{path} has another machine or other rows than {first}")
    middle = (len(runs) - 1) // 2
    return Results(runs[first].machine, {name: sorted((run.rows[name] for run in runs.values()), key=speed_of)[middle]
                                         for name in runs[first].rows})


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="a new one")
    options = parser.parse_args()
    if options.out.exists():
        raise BenchError(f"{options.out} exists. Name a new file.")
    median_of({path: Results.load(path) for path in options.runs}).save(options.out)


if __name__ == "__main__":
    run_main(main)
