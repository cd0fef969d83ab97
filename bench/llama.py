"""One GGUF file of random weights, and the speed of generate and of llama.cpp on it. It needs the package gguf."""

import functools
import json
import re
import statistics
from pathlib import Path
from typing import NamedTuple

from bench.results import run_program

PEER = "llama.cpp"
# The f16 scales at the start of a block, for weights of about 0.02.
SCALES = {"Q4_0": [4e-3], "Q4_K": [8e-5, 6e-4], "Q8_0": [2.7e-4]}
ROUNDS = 3


class Work(NamedTuple):
    """With an answer of one token it is the prompt that is timed."""

    sequences: int
    prompt: int
    answer: int


def write_model(file: Path, config: dict, kind: str) -> None:
    """Each letter is a token of its own."""
    import gguf
    import numpy

    packing = gguf.GGMLQuantizationType[kind]
    block, block_bytes = gguf.GGML_QUANT_SIZES[packing]

    @functools.cache
    def matrix(rows: int, columns: int) -> numpy.ndarray:
        random = numpy.random.default_rng(0)
        if kind not in SCALES:
            some = gguf.quantize(random.standard_normal((251, columns), numpy.float32) * 0.02, packing)
            return numpy.resize(some, (rows, some.shape[1]))
        blocks = random.integers(256, size=(rows * columns // block, block_bytes), dtype=numpy.uint8)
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
    if config.get("tie_word_embeddings"):
        del shapes["output"]
    for name, shape in shapes.items():
        tensor = matrix(*shape) if shape else numpy.ones(width, numpy.float32)
        writer.add_tensor(f"{name}.weight", tensor, raw_dtype=packing if shape else None)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def our_rate(programs: Path, model: Path, work: Work, *flags: str) -> float:
    """In tokens a second: of the prompt, or of the answers after their first."""
    count, prompt, answer = work
    prompts = model.with_name("prompts.txt")
    prompts.write_text(("x" * prompt + "\n") * count)
    log = run_program(programs / "example_generate", "--model", model, "--prompts", prompts, "--batch", count, "--tokens",
                      answer, "--ignore-end", "--ids", "--repeat", 1 + ROUNDS, *flags).stderr
    if answer == 1:
        return prompt / statistics.median(map(float, re.findall(r"prompt in ([\d.]+) s", log)[1:]))
    return statistics.median(map(float, re.findall(r"([\d.]+) tokens/s", log)[1:]))


def their_rate(folder: Path, model: Path, work: Work, *flags: str) -> float:
    """It chooses no tokens, and so does a little less."""
    count, prompt, answer = work
    printed = run_program(folder / "llama-batched-bench", "-m", model, *flags, "-c", count * (prompt + answer),
                          "-npp", prompt, "-ntg", answer, "-npl", ",".join([str(count)] * (1 + ROUNDS)),
                          "--output-format", "jsonl").stdout
    rounds = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    return statistics.median(measured["speed_pp" if answer == 1 else "speed_tg"] for measured in rounds[1:])
