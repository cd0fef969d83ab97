"""Prints the figures of bench.cpu.llama as a table, or publishes them in the manual."""

from bench.block_report import print_or_publish
from bench.cpu.llama import ACTIVATIONS, TYPES, WORKS
from bench.llama import PEER
from bench.markdown import as_ratio, table, three_digits
from bench.results import ROOT, Results, run_main

PUBLISHED = ROOT / "bench/cpu/epyc-llama.json"


def text_of(results: Results) -> str:
    def cell(name: str) -> str:
        row = results.rows.get(name)
        return f"{three_digits(1 / row.seconds)}/s, {as_ratio(row.speedup(PEER))}" if row else ""

    rows = [[kind, activations, *(cell(f"{kind}/{activations}/{work}") for work in WORKS)]
            for activations in ACTIVATIONS for kind in TYPES]
    return table(["Weights", "Activations", *WORKS], [row for row in rows if any(row[2:])])


if __name__ == "__main__":
    run_main(lambda: print_or_publish(__doc__, PUBLISHED, "bench.cpu.llama_report", text_of))
