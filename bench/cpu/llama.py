"""Times generate on all cores beside a llama.cpp built for them, into one JSON file. It needs the package gguf."""

import json
import os
import tempfile
from pathlib import Path

from bench.llama import PEER, SCALES, Work, our_rate, their_rate, write_model
from bench.results import ROOT, Results, Row, chosen_groups, measuring_options, run_main, tell

TYPES = ["BF16", *SCALES]
WORKS = {"A prompt of 512": Work(1, 512, 1), "One sequence": Work(1, 8, 16), "Eight": Work(8, 8, 16)}
# llama.cpp always rounds what meets packed weights.
ACTIVATIONS = {"full": (), "8-bit": ("--round-activations",)}
CONFIG = ROOT / "examples/generate/llama-3.2-1b.json"


def main() -> None:
    parser = measuring_options(__doc__, TYPES)
    parser.add_argument("--llama-cpp", type=Path, required=True, metavar="DIR", help="where its llama-batched-bench is")
    options = parser.parse_args()
    kinds, cores = chosen_groups(parser, options, TYPES), str(len(os.sched_getaffinity(0)))
    results = Results.resume(options.out, {"cores": cores})
    for kind in kinds:
        with tempfile.TemporaryDirectory(prefix="gizgpu-llama-") as folder:
            model = Path(folder) / "model.gguf"
            write_model(model, json.loads(CONFIG.read_text()), kind)
            for label, work in WORKS.items():
                theirs = their_rate(options.llama_cpp, model, work, "-t", cores)
                for activations in ACTIVATIONS if kind in SCALES else ["full"]:
                    ours = our_rate(options.programs, model, work, "--device", "cpu", *ACTIVATIONS[activations])
                    results.rows[f"{kind}/{activations}/{label}"] = Row(1 / ours, items=1, peers={PEER: 1 / theirs})
                    tell(f"{kind}, {activations}, {label}: {ours:.1f} tokens/s, {ours / theirs:.2f} of {PEER}")
                results.save(options.out)


if __name__ == "__main__":
    run_main(main)
