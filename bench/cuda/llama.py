"""Times generate on Llama 3.1 8B's shape in 4 bits, beside llama.cpp, into one JSON file. It needs the package gguf.

Both run one GGUF file of random weights, which takes 5 GB of the folder for temporary files.
"""

import functools
import json
import re
import statistics
import tempfile
from pathlib import Path

from bench.results import ROOT, Results, Row, chosen_groups, measuring_options, run_main, run_program, tell

PEER, DEFAULT = "llama.cpp", "our default"
# The sequences, and the tokens of each one's prompt and answer.
GROUPS = {"prompt": (1, 512, 1)} | {f"batch{count}": (count, 128, 128) for count in (1, 8, 32, 128)}
# The f16 scales at the start of a block, for weights of about 0.02.
SCALES = {"Q4_0": [4e-3], "Q4_K": [8e-5, 6e-4]}
ROUNDS = 3


def write_model(file: Path, config: dict, kind: str) -> None:
    """Each letter is a token of its own."""
    import gguf
    import numpy

    packing = gguf.GGMLQuantizationType[kind]
    block, block_bytes = gguf.GGML_QUANT_SIZES[packing]

    @functools.cache
    def matrix(rows: int, columns: int):
        blocks = numpy.random.default_rng(0).integers(256, size=(rows * columns // block, block_bytes), dtype=numpy.uint8)
        blocks[:, : 2 * len(SCALES[kind])] = numpy.array(SCALES[kind], numpy.float16).view(numpy.uint8)
        return blocks.reshape(rows, -1)

    width, inner, vocabulary = config["hidden_size"], config["intermediate_size"], config["vocab_size"]
    keys = width // config["num_attention_heads"] * config["num_key_value_heads"]
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(inner)
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    letters = [chr(code) for code in range(33, 324)]  # They spell every byte.
    writer.add_token_list([*letters, "ab", *(f"t{number}" for number in range(len(letters) + 1, vocabulary))])
    writer.add_token_types([gguf.TokenType.NORMAL] * vocabulary)
    writer.add_token_merges(["a b"])
    layer = {"attn_q": (width, width), "attn_k": (keys, width), "attn_v": (keys, width), "attn_output": (width, width),
             "ffn_gate": (inner, width), "ffn_up": (inner, width), "ffn_down": (width, inner), "attn_norm": (), "ffn_norm": ()}
    shapes = {"token_embd": (vocabulary, width), "output": (vocabulary, width), "output_norm": ()} | {
        f"blk.{number}.{name}": shape for number in range(config["num_hidden_layers"]) for name, shape in layer.items()}
    for name, shape in shapes.items():
        tensor = matrix(*shape) if shape else numpy.ones(width, numpy.float32)
        writer.add_tensor(f"{name}.weight", tensor, raw_dtype=packing if shape else None)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def our_rate(programs: Path, model: Path, group: str, *flags: str) -> float:
    """In tokens a second: of the prompt, or of the answers after their first."""
    count, prompt, answer = GROUPS[group]
    prompts = model.with_name("prompts.txt")
    prompts.write_text(("x" * prompt + "\n") * count)
    log = run_program(programs / "example_generate", "--model", model, "--prompts", prompts, "--batch", count, "--tokens",
                      answer, "--ignore-end", "--ids", "--repeat", 1 + ROUNDS, *flags).stderr
    if group == "prompt":
        return prompt / statistics.median(map(float, re.findall(r"prompt in ([\d.]+) s", log)[1:]))
    return statistics.median(map(float, re.findall(r"([\d.]+) tokens/s", log)[1:]))


def their_rate(folder: Path, model: Path, group: str) -> float:
    """It chooses no tokens, and so does a little less."""
    count, prompt, answer = GROUPS[group]
    printed = run_program(folder / "llama-batched-bench", "-m", model, "-ngl", 999, "-fa", "on", "-c", count * (prompt + answer),
                          "-npp", prompt, "-ntg", answer, "-npl", ",".join([str(count)] * (1 + ROUNDS)),
                          "--output-format", "jsonl").stdout
    rounds = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    return statistics.median(measured["speed_pp" if group == "prompt" else "speed_tg"] for measured in rounds[1:])


def main() -> None:
    parser = measuring_options(__doc__, GROUPS)
    parser.add_argument("--llama-cpp", type=Path, metavar="DIR", help="where its llama-batched-bench is; else it is left out")
    parser.add_argument("--type", choices=SCALES, default="Q4_0", help="of the weights")
    parser.add_argument("--config", type=Path, default=ROOT / "examples/generate/llama-3.1-8b.json", help="another shape")
    options = parser.parse_args()
    groups = chosen_groups(parser, options, GROUPS)
    query = run_program("nvidia-smi", "--id=0", "--query-gpu=name,driver_version", "--format=csv,noheader")
    machine = dict(zip(["device", "driver"], query.stdout.strip().split(", ")))
    results = Results.load(options.out) if options.out.exists() else Results()
    results.add({}, machine)
    results.save(options.out)  # So that a file that cannot be written shows now.
    with tempfile.TemporaryDirectory(prefix="gizgpu-llama-") as folder:
        model = Path(folder) / "model.gguf"
        write_model(model, json.loads(options.config.read_text()), options.type)
        for group in groups:
            name = f"generate/{options.config.stem}/{options.type}/{group}"
            ours, invariant = (our_rate(options.programs, model, group, *flags) for flags in [(), ("--batch-invariant",)])
            peers = {PEER: 1 / their_rate(options.llama_cpp, model, group)} if options.llama_cpp else {}
            results.add({name: Row(1 / ours, items=1, peers=peers),
                         f"{name} invariant": Row(1 / invariant, items=1, peers={DEFAULT: 1 / ours})}, machine)
            results.save(options.out)
            beside = f", {ours * peers[PEER]:.2f} of {PEER}" if peers else ""
            tell(f"{group}: {ours:,.0f} tokens/s{beside}; batch-invariant, {invariant / ours:.2f} of that")


if __name__ == "__main__":
    run_main(main)
