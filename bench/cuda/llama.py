"""Times generate on Llama 3.1 8B's shape in 4 bits, beside llama.cpp, into one JSON file. It needs the package gguf.

Both run one GGUF file of random weights, which takes 5 GB of the folder for temporary files.
"""

import json
import tempfile
from pathlib import Path

from bench.cuda.groups import describe_first_gpu
from bench.llama import PEER, SCALES, Work, our_rate, their_rate, write_model
from bench.results import ROOT, Results, Row, chosen_groups, measuring_options, run_main, tell

DEFAULT = "our default"
GROUPS = {"prompt": Work(1, 512, 1)} | {f"batch{count}": Work(count, 128, 128) for count in (1, 8, 32, 128)}
ON_GPU = ("-ngl", "999", "-fa", "on")


def main() -> None:
    parser = measuring_options(__doc__, GROUPS)
    parser.add_argument("--llama-cpp", type=Path, metavar="DIR", help="where its llama-batched-bench is; else it is left out")
    parser.add_argument("--type", choices=SCALES, default="Q4_0", help="of the weights")
    parser.add_argument("--config", type=Path, default=ROOT / "examples/generate/llama-3.1-8b.json", help="another shape")
    options = parser.parse_args()
    groups = chosen_groups(parser, options, GROUPS)
    machine = describe_first_gpu()
    results = Results.resume(options.out, machine)
    with tempfile.TemporaryDirectory(prefix="gizgpu-llama-") as folder:
        model = Path(folder) / "model.gguf"
        write_model(model, json.loads(options.config.read_text()), options.type)
        for group in groups:
            name, work = f"generate/{options.config.stem}/{options.type}/{group}", GROUPS[group]
            ours, invariant = (our_rate(options.programs, model, work, *flags) for flags in [(), ("--batch-invariant",)])
            peers = {PEER: 1 / their_rate(options.llama_cpp, model, work, *ON_GPU)} if options.llama_cpp else {}
            results.add({name: Row(1 / ours, items=1, peers=peers),
                         f"{name} invariant": Row(1 / invariant, items=1, peers={DEFAULT: 1 / ours})}, machine)
            results.save(options.out)
            beside = f", {ours * peers[PEER]:.2f} of {PEER}" if peers else ""
            tell(f"{group}: {ours:,.0f} tokens/s{beside}; batch-invariant, {invariant / ours:.2f} of that")


if __name__ == "__main__":
    run_main(main)
