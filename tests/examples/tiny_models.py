"""Models with a few random weights, in the files that real ones have, and running the examples on them.

As a program, it writes a decoder of each family into the folder that it is given, for bench/models/compare.py.
"""

import ast
import contextlib
import json
import math
import random
import struct
import sys
import tempfile
from pathlib import Path

from programs import BUILD, ProgramTest, built

KERNELS = tempfile.TemporaryDirectory(prefix="gizgpu-test-")
HUB_VARIABLES = ("HF_", "HUGGING", "TRANSFORMERS_")
WIDTH, INNER, HEADS, LAYERS = 32, 48, 4, 2

BERT = {"model_type": "bert", "hidden_size": WIDTH, "intermediate_size": INNER, "num_attention_heads": HEADS,
        "num_hidden_layers": LAYERS, "max_position_embeddings": 24, "type_vocab_size": 2, "hidden_act": "gelu",
        "layer_norm_eps": 1e-12}
WORD_PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "the", "cat", "##s", "sat", "on", "a", "mat", "cafe", "un", "##able",
               "##a", ",", "!", "$", "¿", "東", "京", "привет", "dog"]

LLAMA = {"model_type": "llama", "hidden_size": WIDTH, "intermediate_size": INNER, "num_attention_heads": HEADS,
         "num_key_value_heads": 2, "num_hidden_layers": LAYERS, "max_position_embeddings": 600, "rms_norm_eps": 1e-5,
         "rope_theta": 1000, "tie_word_embeddings": False, "eos_token_id": None,
         "rope_scaling": {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
                          "original_max_position_embeddings": 64}}
GRANITE = {"embedding_multiplier": 3.0, "residual_multiplier": 0.5, "attention_multiplier": 0.125, "logits_scaling": 0.75}
FAMILIES = {name: LLAMA | entries for name, entries in {
    "llama": {"attention_bias": True},
    "qwen2": {"model_type": "qwen2", "use_sliding_window": False, "sliding_window": 5},
    "qwen3": {"model_type": "qwen3", "head_dim": 16, "use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1},
    "granite": GRANITE | {"model_type": "granite"},
    "granitemoe": GRANITE | {"model_type": "granitemoe", "num_local_experts": 4, "num_experts_per_tok": 3},
}.items()}
MERGES = ["h e", "Ġ t", "Ġt he", "t h", "a a", "aa aa", "Ġ Ġ", "1 2", "' s", "Ã ©"]
SPECIAL = ["<s>", "<|im_start|>", "<|im_end|>"]
PRINTABLE = [byte for byte in range(256) if chr(byte).isprintable() and byte != 32]
HIDDEN = [byte for byte in range(256) if byte not in PRINTABLE]
# A byte's id is its value.
BYTE_PAIRS = [chr(byte if byte in PRINTABLE else 256 + HIDDEN.index(byte)) for byte in range(256)]
BYTE_PAIRS += [merge.replace(" ", "") for merge in MERGES] + SPECIAL


def tokenizer(tokens, special, before, after, model, **stages):
    def pieces(names):
        return [{"SpecialToken": {"id": name, "type_id": 0}} for name in names]

    template = [*pieces(before), {"Sequence": {"id": "A", "type_id": 0}}, *pieces(after)]
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return stages | {
        "added_tokens": [{"id": tokens.index(name), "content": name, "special": True} | flags for name in special],
        "post_processor": {"type": "TemplateProcessing", "single": template, "pair": template, "special_tokens": {
            name: {"id": name, "ids": [tokens.index(name)], "tokens": [name]} for name in before + after}},
        "model": model | {"vocab": {token: number for number, token in enumerate(tokens)}}}


def write_json(file, value):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(value))


def change_json(file, *path, to):
    entry = value = json.loads(file.read_text())
    for key in path[:-1]:
        entry = entry[key]
    entry[path[-1]] = to
    write_json(file, value)


def safetensors_start(header):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text


def flattened(rows):
    """The shape of nested lists, and their numbers."""
    shape = [len(rows)]
    while isinstance(rows[0], list):
        shape.append(len(rows[0]))
        rows = [value for row in rows for value in row]
    return shape, rows


def save_weights(file, weights):
    """Each is nested lists of f32, or a pair of another dtype's name and those."""
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, tensor in weights.items():
        dtype, rows = tensor if isinstance(tensor, tuple) else ("F32", tensor)
        shape, values = flattened(rows)
        code = {"F32": "f", "F16": "e", "U32": "I", "I32": "I", "F8_E4M3": "B"}[dtype]
        stored = struct.pack(f"<{len(values)}{code}", *values)
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [len(data), len(data) + len(stored)]}
        data += stored
    file.write_bytes(safetensors_start(header) + data)


def write_weights(file, shapes):
    """Gives them as lists of rows. They are multiples of 1/256, which every float dtype holds."""
    numbers, weights = random.Random(file.name), {}
    for name, shape in shapes.items():
        if name.lower().endswith("norm.weight"):
            values = [numbers.randint(64, 192) / 128 for _ in range(shape[0])]
        else:
            values = [numbers.randint(-80, 80) / 256 for _ in range(math.prod(shape))]
        for width in shape[:0:-1]:
            values = rows_of(values, width)
        weights[name] = values
    save_weights(file, weights)
    return weights


def rows_of(values, width):
    return [list(values[at : at + width]) for at in range(0, len(values), width)]


def read_npy(file):
    data = file.read_bytes()
    start = 10 + struct.unpack("<H", data[8:10])[0]
    header = ast.literal_eval(data[10:start].decode())
    assert header["descr"] == "<f4", header
    return rows_of(struct.unpack(f"<{math.prod(header['shape'])}f", data[start:]), header["shape"][1])


def write_bert(folder):
    write_json(folder / "config.json", BERT | {"vocab_size": len(WORD_PIECES)})
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "[PAD]",
                                                  "sep_token": "[SEP]"})
    write_json(folder / "sentence_bert_config.json", {"max_seq_length": 12})
    write_json(folder / "modules.json", [
        {"idx": number, "name": str(number), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for number, (kind, path) in enumerate([("Transformer", ""), ("Pooling", "1_Pooling"), ("Normalize", "2")])])
    write_json(folder / "1_Pooling/config.json", {"word_embedding_dimension": WIDTH, "pooling_mode_mean_tokens": True})
    write_json(folder / "tokenizer.json", tokenizer(
        WORD_PIECES, WORD_PIECES[:4], ["[CLS]"], ["[SEP]"],
        {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 8},
        normalizer={"type": "BertNormalizer", "clean_text": True, "handle_chinese_chars": True, "lowercase": True},
        pre_tokenizer={"type": "BertPreTokenizer"}))
    shapes = {f"embeddings.{name}_embeddings.weight": [rows, WIDTH]
              for name, rows in [("word", len(WORD_PIECES)), ("position", 24), ("token_type", 2)]}
    affine = {"embeddings.LayerNorm": [WIDTH]}
    for layer in range(LAYERS):
        parts = {f"attention.{name}": [WIDTH, WIDTH] for name in ["self.query", "self.key", "self.value", "output.dense"]}
        parts |= {"intermediate.dense": [INNER, WIDTH], "output.dense": [WIDTH, INNER],
                  "attention.output.LayerNorm": [WIDTH], "output.LayerNorm": [WIDTH]}
        affine |= {f"encoder.layer.{layer}.{name}": shape for name, shape in parts.items()}
    for name, shape in affine.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return write_weights(folder / "model.safetensors", shapes)


def llama_shapes(config):
    width, inner = config["hidden_size"], config["intermediate_size"]
    depth = config.get("head_dim", width // config["num_attention_heads"])
    queries, keys = depth * config["num_attention_heads"], depth * config["num_key_value_heads"]
    table = [config["vocab_size"], width]
    matrices = {"self_attn.q_proj": [queries, width], "self_attn.k_proj": [keys, width], "mlp.up_proj": [inner, width],
                "self_attn.o_proj": [width, queries], "self_attn.v_proj": [keys, width], "mlp.gate_proj": [inner, width],
                "mlp.down_proj": [width, inner], "input_layernorm": [width], "post_attention_layernorm": [width]}
    if config["model_type"] == "qwen3":
        matrices |= {"self_attn.q_norm": [depth], "self_attn.k_norm": [depth]}
    if experts := config.get("num_local_experts"):
        matrices = {name: shape for name, shape in matrices.items() if "mlp" not in name} | {
            "block_sparse_moe.router.layer": [experts, width], "block_sparse_moe.output_linear": [experts, width, inner],
            "block_sparse_moe.input_linear": [experts, 2 * inner, width]}
    parts = {f"{name}.weight": shape for name, shape in matrices.items()}
    for letter in "qkv" if config["model_type"] == "qwen2" else "qkvo" if config.get("attention_bias") else "":
        parts[f"self_attn.{letter}_proj.bias"] = matrices[f"self_attn.{letter}_proj"][:1]
    return {"model.embed_tokens.weight": table, "lm_head.weight": table, "model.norm.weight": [width]} | {
        f"model.layers.{layer}.{name}": shape
        for layer in range(config["num_hidden_layers"]) for name, shape in parts.items()}


def enlarge_llama(folder, config):
    """Its weights become bf16 zeros, in a file that takes no room on disk."""
    write_json(folder / "config.json", config)
    (folder / "model.safetensors.index.json").unlink()
    header, end = {}, 0
    for name, shape in llama_shapes(config).items():
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [end, end := end + 2 * math.prod(shape)]}
    with (folder / "model.safetensors").open("wb") as file:
        file.write(safetensors_start(header))
        file.truncate(file.tell() + end)


def write_llama(folder, config=LLAMA):
    """In two shards."""
    config = config | {"vocab_size": len(BYTE_PAIRS)}
    write_json(folder / "config.json", config)
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    write_json(folder / "tokenizer.json", tokenizer(
        BYTE_PAIRS, SPECIAL, ["<s>"], [], {"type": "BPE", "merges": MERGES}, decoder=byte_level,
        pre_tokenizer={"type": "Sequence", "pretokenizers": [{"type": "Digits", "individual_digits": True}, byte_level]}))
    shapes = llama_shapes(config)
    shards = {file: {name: shape for name, shape in shapes.items() if ("layers" in name) == ("layers" in file)}
              for file in ["ends.safetensors", "layers.safetensors"]}
    write_json(folder / "model.safetensors.index.json",
               {"metadata": {}, "weight_map": {name: shard for shard in shards for name in shards[shard]}})
    return {name: rows for shard in shards for name, rows in write_weights(folder / shard, shards[shard]).items()}


class ExampleTest(ProgramTest):
    """The tests of one file share a cache of kernels, since compiling takes most of their time."""

    name = None

    def setUp(self):
        super().setUp()
        self.program = BUILD / f"bin/example_{self.name}"
        self.need(built(self.program).exists(), "libcurl, utf8proc and Oniguruma")
        self.model = self.folder / "model"
        self.weights = {"embed": write_bert, "generate": write_llama}[self.name](self.model)
        self.environment = {name: value for name, value in self.environment.items() if not name.startswith(HUB_VARIABLES)}
        self.environment |= {"GIZLANG_DEVICE": "cpu", "GIZLANG_TUNE": "off", "GIZLANG_CACHE": KERNELS.name,
                             "HF_ENDPOINT": f"file://{self.folder}/no_hub", "HF_HOME": str(self.folder / "hub_home")}

    def example(self, *words, **options):
        return self.run_program(self.program, "--model", self.model, *map(str, words), **options)

    @contextlib.contextmanager
    def changed(self, name, **entries):
        """The model's file has these entries too for a while, and need not exist."""
        file = self.model / name
        before = file.read_bytes() if file.exists() else None
        write_json(file, json.loads(before or "{}") | entries)
        try:
            yield
        finally:
            file.unlink() if before is None else file.write_bytes(before)

    def use_a_gpu(self):
        self.environment |= {"GIZLANG_DEVICE": "gpu", "GIZLANG_TUNE": "on"}
        if not any(device.get("is_gpu") for plugin in self.report("devices")["plugins"] for device in plugin["devices"]):
            self.skipTest("needs a GPU")

    def assert_one_line(self, result, *parts):
        self.assertRegex(result.stderr, rf"\A{self.name}: [^\n]+\n\Z")
        for part in parts:
            self.assertIn(part, result.stderr)

    def assert_close(self, got, want, tolerance):
        self.assertEqual([len(row) for row in got], [len(row) for row in want])
        errors = [abs(a - b) for rows in zip(got, want) for a, b in zip(*rows)]
        self.assertTrue(all(error <= tolerance for error in errors), max(errors))


if __name__ == "__main__":
    for family, entries in FAMILIES.items():
        write_llama(Path(sys.argv[1]) / family, entries)
