"""Prints one file of bench.cpu.llama and the sweeps of bench.cpu.run as tables, or publishes them in the manual."""

from statistics import geometric_mean

from bench.block_report import print_or_publish
from bench.cpu import llama_report
from bench.cpu.goals import OPENBLAS, PYTORCH
from bench.markdown import as_ratio, table, three_digits
from bench.results import ROOT, BenchError, Results, run_main

PUBLISHED = ROOT / "bench/cpu/xeon.json"
SWEEPS = {"bf16_sweep": ("bf16 products", PYTORCH, 0.95),
          "f32_sweep": ("f32 products", f"the faster of {PYTORCH} and {OPENBLAS}", 1.05),
          "resnet": ("ResNet-50's convolutions, f32", PYTORCH, 0.90)}


def cells(results: Results, sweep: str) -> list[str]:
    work, peer, goal = SWEEPS[sweep]
    rows = [row for name, row in results.rows.items() if name.startswith(f"all/{sweep}/")]
    if not rows:
        raise BenchError(f"the file has no rows of {sweep} on all cores")
    ratios = [min(row.peers.values()) / row.seconds for row in rows]
    mean, fastest = geometric_mean(ratios), max((row.flops or 0) / row.seconds for row in rows)
    return [work, str(len(rows)), f"{three_digits(fastest / 1e12)} TFLOP/s", peer,
            as_ratio(mean) + ("" if mean >= goal else ", **short**"), as_ratio(min(ratios)), as_ratio(goal)]


def text_of(results: Results) -> str:
    sweeps = table(["Work", "Shapes", "Our fastest", "Peer", "Of the peer, mean", "Worst", "Goal"],
                   [cells(results, sweep) for sweep in SWEEPS])
    return f"{llama_report.text_of(results)}\n\n{sweeps}"


if __name__ == "__main__":
    run_main(lambda: print_or_publish(__doc__, PUBLISHED, "bench.cpu.peers_report", text_of))
