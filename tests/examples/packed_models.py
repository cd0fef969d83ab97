"""A tiny decoder as GGUF, MLX, GPTQ, AWQ and fp8 store one. Its matrices are multiples of STEP, which 4 bits hold exactly."""

import math
import struct

from tiny_models import BYTE_PAIRS, MERGES, SPECIAL, flattened, rows_of

STEP, GROUP = 1 / 32, 16


def coarse(tensor):
    if isinstance(tensor, list):
        return list(map(coarse, tensor))
    return min(max(round(tensor / STEP), -8), 7) * STEP


def transposed(rows):
    return list(map(list, zip(*rows)))


def words(fields, bits=4, order=(0, 1, 2, 3, 4, 5, 6, 7)):
    return [sum(run[at] << bits * place for place, at in enumerate(order[: 32 // bits])) for run in rows_of(fields, 32 // bits)]


def levels(rows, zero=8):
    return [[round(value / STEP) + zero for value in row] for row in rows]


def for_groups(rows, value):
    return [[value] * (len(rows[0]) // GROUP)] * len(rows)


def as_mlx(rows, bits):
    return {"weight": ("U32", [words(row, bits) for row in levels(rows)]),
            "scales": ("F16", for_groups(rows, STEP)), "biases": ("F16", for_groups(rows, -8 * STEP))}


def as_gptq(rows, stored_zero, groups):
    return {"qweight": ("I32", transposed([words(row) for row in levels(rows)])), "g_idx": ("I32", groups),
            "qzeros": ("I32", [words(row) for row in transposed(for_groups(rows, stored_zero))]),
            "scales": ("F16", transposed(for_groups(rows, STEP)))}


def as_awq(rows):
    return {"qweight": ("I32", [words(row, order=[0, 2, 4, 6, 1, 3, 5, 7]) for row in transposed(levels(rows))]),
            "qzeros": ("I32", [words(row) for row in transposed(for_groups(rows, 8))]),
            "scales": ("F16", transposed(for_groups(rows, STEP)))}


def as_fp8(rows, name, block_rows, block_columns):
    """Neighbouring blocks have different scales."""

    def scale(row, column):
        return STEP / (1 + (row // block_rows + column // block_columns) % 2)

    def e4m3(whole):
        fraction, exponent = math.frexp(abs(whole))
        return (whole < 0) << 7 | (exponent + 6) << 3 | int(16 * fraction) - 8 if whole else 0

    return {"weight": ("F8_E4M3", [[e4m3(value / scale(row, column)) for column, value in enumerate(values)]
                                   for row, values in enumerate(rows)]),
            name: [[scale(row, column) for column in range(0, len(rows[0]), block_columns)]
                   for row in range(0, len(rows), block_rows)]}


def gguf_value(value):
    """Its type's number, and its bytes."""
    if isinstance(value, list):
        items = list(map(gguf_value, value))
        return 9, struct.pack("<IQ", items[0][0], len(items)) + b"".join(data for _, data in items)
    if isinstance(value, str):
        data = value.encode(errors="surrogateescape")
        return 8, struct.pack("<Q", len(data)) + data
    number, code = {bool: (7, "?"), int: (4, "I"), float: (6, "f")}[type(value)]
    return number, struct.pack(f"<{code}", value)


def gguf_elements(kind, values):
    """The same for a tensor."""
    if kind in ("F32", "F16"):
        return int(kind == "F16"), struct.pack(f"<{len(values)}{'e' if kind == 'F16' else 'f'}", *values)
    if kind == "Q8_0":
        return 8, b"".join(struct.pack("<e32b", STEP, *block) for block in levels(rows_of(values, 32), zero=0))
    return 2, b"".join(struct.pack("<e16B", STEP, *(low | high << 4 for low, high in zip(block, block[16:])))
                       for block in levels(rows_of(values, 32)))


def write_gguf(file, metadata, tensors, kinds):
    """`kinds` gives the type of the tensors whose names have its key. The others are F32."""
    header, data = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata)), b""
    for key, value in metadata.items():
        number, stored = gguf_value(value)
        header += gguf_value(key)[1] + struct.pack("<I", number) + stored
    for name, rows in tensors.items():
        shape, values = flattened(rows)
        number, stored = gguf_elements(next((kind for part, kind in kinds.items() if part in name), "F32"), values)
        header += gguf_value(name)[1] + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape[::-1], number, len(data))
        data += stored + bytes(-len(stored) % 32)
    file.write_bytes(header + bytes(-len(header) % 32) + data)


GGUF_KEYS = {
    "num_hidden_layers": "block_count", "max_position_embeddings": "context_length", "hidden_size": "embedding_length",
    "intermediate_size": "feed_forward_length", "num_attention_heads": "attention.head_count", "rope_theta": "rope.freq_base",
    "num_key_value_heads": "attention.head_count_kv", "head_dim": "attention.key_length", "logits_scaling": "logit_scale",
    "rms_norm_eps": "attention.layer_norm_rms_epsilon", "attention_multiplier": "attention.scale",
    "embedding_multiplier": "embedding_scale", "residual_multiplier": "residual_scale", "num_local_experts": "expert_count",
    "num_experts_per_tok": "expert_used_count"}
GGUF_NAMES = {
    "embed_tokens": "token_embd", "lm_head": "output", "norm": "output_norm", "input_layernorm": "attn_norm",
    "q_proj": "attn_q", "k_proj": "attn_k", "v_proj": "attn_v", "o_proj": "attn_output", "q_norm": "attn_q_norm",
    "k_norm": "attn_k_norm", "post_attention_layernorm": "ffn_norm", "gate_proj": "ffn_gate", "up_proj": "ffn_up",
    "down_proj": "ffn_down", "layer": "ffn_gate_inp", "input_linear": "ffn_gate_exps", "output_linear": "ffn_down_exps"}


def converted(config, weights):
    """The metadata and the tensors that llama.cpp's converter makes."""
    family, depth = config["model_type"], config.get("head_dim", config["hidden_size"] // config["num_attention_heads"])
    metadata = {f"{family}.{theirs}": config[ours] for ours, theirs in GGUF_KEYS.items() if ours in config} | {
        f"tokenizer.ggml.{key}": value for key, value in {
            "model": "gpt2", "pre": "smollm", "tokens": BYTE_PAIRS, "merges": MERGES, "add_bos_token": True,
            "token_type": [3 if token in SPECIAL else 1 for token in BYTE_PAIRS], "bos_token_id": BYTE_PAIRS.index("<s>"),
        }.items()}
    turns = [64 * config["rope_theta"] ** (-element / depth) / (2 * math.pi) for element in range(0, depth, 2)]
    shares = [min(max((count - 1) / 3, 0), 1) for count in turns]
    tensors = {"rope_freqs.weight": [1 / ((1 - share) / 8 + share) for share in shares]}
    for name, stored in weights.items():
        parts, rows = name.split("."), stored
        name_there = (f"blk.{parts[2]}." if "layers" in parts else "") + f"{GGUF_NAMES[parts[-2]]}.{parts[-1]}"
        if parts[-2] in ("q_proj", "k_proj") and not family.startswith("qwen"):
            rows = [row for head in rows_of(stored, depth) for pair in zip(head, head[depth // 2 :]) for row in pair]
        if parts[-2] == "input_linear":
            rows, tensors[name_there.replace("gate", "up")] = transposed(rows_of(both, len(both) // 2) for both in stored)
        tensors[name_there] = rows
    return metadata | {"general.architecture": family}, tensors
