"""Prints the figures of the sweep of array operations as a table, or publishes them in the manual."""

from bench.cuda.operation_shapes import KINDS, VIEWS, Case
from bench.cuda.operation_sweeps import PEER
from bench.cuda.sweep_report import summary
from bench.markdown import table, with_block
from bench.results import ROOT, BenchError, Results, reporting_options, run_main

PUBLISHED, PAGE = ROOT / "bench/cuda/published-operations.json", ROOT / "docs/performance.md"
BLOCK = "bench.cuda.operation_report"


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


def main() -> None:
    options = reporting_options(__doc__, PUBLISHED).parse_args()
    results = Results.load(options.file)
    if not options.write:
        print(table_of(results))
        return
    page = with_block(PAGE.read_text(encoding="utf-8"), BLOCK, table_of(results))
    results.save(PUBLISHED)
    PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    run_main(main)
