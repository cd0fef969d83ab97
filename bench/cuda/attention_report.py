"""Prints the attention sweeps' figures as a table, or publishes them in the manual."""

from bench.block_report import print_or_publish
from bench.cuda.attention_shapes import VARIANTS, Shape
from bench.cuda.attention_sweeps import COPY
from bench.cuda.sweep_report import summary
from bench.markdown import table
from bench.results import ROOT, BenchError, Results, run_main

PUBLISHED = ROOT / "bench/cuda/published-attention.json"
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
    return table(header, [[label, *summary(ratios)] for label, ratios in selections.items() if ratios])


if __name__ == "__main__":
    run_main(lambda: print_or_publish(__doc__, PUBLISHED, "bench.cuda.attention_report", table_of))
