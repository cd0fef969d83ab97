"""Prints the attention sweeps' figures as a table, or publishes them in the manual."""

from bench.cuda.attention_shapes import VARIANTS, Shape
from bench.cuda.attention_sweeps import COPY
from bench.cuda.sweep_report import summary
from bench.markdown import table, with_block
from bench.results import ROOT, BenchError, Results, reporting_options, run_main

PUBLISHED, PAGE = ROOT / "bench/cuda/published-attention.json", ROOT / "docs/performance.md"
BLOCK = "bench.cuda.attention_report"
LONG = 1024


def table_of(results: Results) -> str:
    speedups, decoding = {}, []
    for name, row in results.rows.items():
        try:
            shape = Shape.named(name)
        except (ValueError, TypeError) as error:
            raise BenchError(f"{name} is no row of an attention sweep") from error
        if COPY in row.peers:
            decoding.append(row.peers[COPY] / row.seconds)
        elif row.peers:
            speedups[shape] = min(row.peers.values()) / row.seconds
    selections = {"All": list(speedups.values()),
                  f"With {LONG:,} keys or more": [ratio for shape, ratio in speedups.items() if shape.keys >= LONG]}
    selections |= {f"`{variant}`": [ratio for shape, ratio in speedups.items() if shape.variant == variant]
                   for variant in VARIANTS}
    selections["Paged decoding, of a copy's bandwidth"] = decoding
    header = [f"Of the best peer, on an {results.machine.get('device')}", "Number", "Mean", "5th percentile", "Worst"]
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
