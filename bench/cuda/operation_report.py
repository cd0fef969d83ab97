"""Prints the figures of the sweep of array operations as a table, or publishes them in the manual."""

from bench.block_report import print_or_publish
from bench.cuda.operation_shapes import KINDS, VIEWS, Case
from bench.cuda.operation_sweeps import PEER
from bench.cuda.sweep_report import summary
from bench.markdown import table
from bench.results import ROOT, BenchError, Results, run_main

PUBLISHED = ROOT / "bench/cuda/published-operations.json"


def table_of(results: Results) -> str:
    speedups = {}
    for name, row in results.rows.items():
        try:
            speedups[Case.named(name)] = row.peers[PEER] / row.seconds
        except (ValueError, KeyError) as error:
            raise BenchError(f"{name} is no row of a sweep of operations") from error
    selections = {"All": list(speedups.values())}
    selections |= {kind.capitalize(): [ratio for case, ratio in speedups.items() if case.operation in operations]
                   for kind, operations in KINDS.items()}
    selections |= {f"All, {view}": [ratio for case, ratio in speedups.items() if case.view == view] for view in VIEWS}
    header = [f"Of PyTorch, on an {results.machine.get('device')}", "Number", "Mean", "5th percentile", "Worst"]
    return table(header, [[label, *summary(ratios)] for label, ratios in selections.items()])


if __name__ == "__main__":
    run_main(lambda: print_or_publish(__doc__, PUBLISHED, "bench.cuda.operation_report", table_of))
