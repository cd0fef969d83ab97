"""The examples `generate` and `embed`, beside llama.cpp and sentence-transformers."""

import json
import re
import statistics

from bench.cpu import goals
from bench.results import BenchError, Row, run_program

PROMPT_TOKENS, NEW_TOKENS, SENTENCES, ROUNDS, EMBED_TURNS = 512, 32, 128, 3, 5


def _write_gguf(model, file):
    """The model in llama.cpp's format, with bf16 matrices and no tokenizer, which llama-bench does not need."""
    import gguf
    import torch
    from safetensors.torch import load_file

    config = json.loads((model / "config.json").read_text())
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_tokenizer_model("no_vocab")
    for add, key in ((writer.add_vocab_size, "vocab_size"), (writer.add_context_length, "max_position_embeddings"),
                     (writer.add_embedding_length, "hidden_size"), (writer.add_block_count, "num_hidden_layers"),
                     (writer.add_feed_forward_length, "intermediate_size"), (writer.add_head_count, "num_attention_heads"),
                     (writer.add_head_count_kv, "num_key_value_heads"), (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
                     (writer.add_rope_freq_base, "rope_theta")):
        add(config[key])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, tensor in load_file(model / "model.safetensors").items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp rotates neighbours, and not halves.
            tensor = tensor.unflatten(0, (-1, 2, half_head)).transpose(1, 2).flatten(0, 2)
        renamed = names.get_name(name, try_suffixes=[".weight"])
        if tensor.ndim == 1:
            writer.add_tensor(renamed, tensor.float().numpy())
        else:
            writer.add_tensor(renamed, tensor.bfloat16().view(torch.int16).numpy(), raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _figure(pattern, finished):
    if found := re.search(pattern, finished.stderr):
        return float(found[1])
    raise BenchError(f"{finished.args[0]} did not tell '{pattern}': {finished.stderr.strip()}")


def generate(bench, model, llama_bench):
    """Decoding starts from an empty cache, on both sides."""
    converted = bench.scratch / "model.gguf"
    if not converted.exists():
        _write_gguf(model, converted)

    def ours(prompt_tokens, new_tokens):
        return run_program(bench.programs / "example_generate", " the" * prompt_tokens, "--model", model, "--device", "cpu",
                           "--dtype", "bf16", "--tokens", new_tokens, "--ignore-end", env=bench.environment)

    def prefill():
        return _figure(rf"\b{PROMPT_TOKENS} tokens of prompt in ([\d.]+) s", ours(PROMPT_TOKENS, 1))

    def decode():
        return NEW_TOKENS / _figure(r"([\d.]+) tokens/s", ours(1, 1 + NEW_TOKENS))

    def peer(prompt_tokens, new_tokens):
        (report,) = json.loads(run_program(llama_bench, "-m", converted, "-t", bench.threads, "-p", prompt_tokens, "-n",
                                           new_tokens, "-r", 1, "--no-warmup", "-o", "json").stdout)
        bench.machine[goals.LLAMA] = report["build_commit"]
        return report["avg_ns"] * 1e-9

    for name, seconds_of, tokens in (("prefill", prefill, (PROMPT_TOKENS, 0)), ("decode", decode, (0, NEW_TOKENS))):
        # The median leaves out a first run that compiles and tunes. The peer takes several seconds, and runs once.
        seconds = statistics.median(seconds_of() for _ in range(ROUNDS))
        yield name, Row(seconds, items=max(tokens), peers={goals.LLAMA: peer(*tokens)})


def embed(bench, model):
    import sentence_transformers
    import torch

    from bench.examples import Embedding

    torch.set_num_threads(bench.threads)
    bench.machine[goals.SENTENCE_TRANSFORMERS] = sentence_transformers.__version__
    embedding = Embedding(bench.programs, "cpu", "f32", model, SENTENCES, bench.scratch)
    embedding.BATCH_SIZES = (16, 32)
    rows = [embedding.measure(env=bench.environment) for _ in range(EMBED_TURNS)]
    yield "embed", sorted(rows, key=lambda row: row.speedup(goals.SENTENCE_TRANSFORMERS))[EMBED_TURNS // 2]
