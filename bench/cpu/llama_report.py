"""Prints the figures of bench.cpu.llama as a table, or publishes them in the manual."""

from bench.cpu.llama import ACTIVATIONS, TYPES, WORKS
from bench.llama import PEER
from bench.markdown import as_ratio, table, three_digits, with_block
from bench.results import ROOT, Results, reporting_options, run_main

PUBLISHED, PAGE = ROOT / "bench/cpu/epyc-llama.json", ROOT / "docs/performance.md"


def text_of(results: Results) -> str:
    def cell(name: str) -> str:
        row = results.rows.get(name)
        return f"{three_digits(1 / row.seconds)}/s, {as_ratio(row.speedup(PEER))}" if row else ""

    rows = [[kind, activations, *(cell(f"{kind}/{activations}/{work}") for work in WORKS)]
            for activations in ACTIVATIONS for kind in TYPES]
    return table(["Weights", "Activations", *WORKS], [row for row in rows if any(row[2:])])


def main() -> None:
    options = reporting_options(__doc__, PUBLISHED).parse_args()
    results = Results.load(options.file)
    if not options.write:
        print(text_of(results))
        return
    text = with_block(PAGE.read_text(encoding="utf-8"), "bench.cpu.llama_report", text_of(results))
    results.save(PUBLISHED)
    PAGE.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    run_main(main)
