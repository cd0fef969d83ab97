"""Prints the figures of bench.cuda.llama as a table, or publishes them in the manual."""

from statistics import geometric_mean

from bench.block_report import print_or_publish
from bench.cuda.llama import DEFAULT, GROUPS
from bench.llama import PEER
from bench.markdown import as_ratio, table
from bench.results import ROOT, BenchError, Results, run_main

PUBLISHED = ROOT / "bench/cuda/published-llama.json"


def text_of(results: Results) -> str:
    rows = {name.rpartition("/")[2]: row for name, row in results.rows.items()}
    try:
        rates = [f"{1 / rows[group].seconds:,.0f}" for group in GROUPS]
        ratios = {f"Of {PEER}": [rows[group].peers[PEER] / rows[group].seconds for group in GROUPS],
                  "Batch-invariant, of our default": [rows[f"{group} invariant"].speedup(DEFAULT) for group in GROUPS]}
    except KeyError as error:
        raise BenchError(f"the file has no figure for {error}") from error
    works = [f"A prompt of {work.prompt}" if work.answer == 1 else f"Batch of {work.sequences}" for work in GROUPS.values()]
    return table([f"On an {results.machine.get('device')}", *works, "Mean"],
                 [["Our tokens a second", *rates, ""],
                  *([label, *map(as_ratio, [*each, geometric_mean(each)])] for label, each in ratios.items())])


if __name__ == "__main__":
    run_main(lambda: print_or_publish(__doc__, PUBLISHED, "bench.cuda.llama_report", text_of))
