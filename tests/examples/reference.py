"""The tiny models' arithmetic in float64, one token at a time."""

import math

from tiny_models import HEADS, LAYERS, LLAMA, WIDTH, rows_of

DEPTH = WIDTH // HEADS


def dot(a, b):
    return sum(x * y for x, y in zip(a, b))


def add(*vectors):
    return [sum(elements) for elements in zip(*vectors)]


def times(factor, x):
    return [factor * value for value in x]


def swiglu(gate, up):
    return [a / (1 + math.exp(-a)) * b for a, b in zip(gate, up)]


def softmax(scores):
    weights = [math.exp(score) for score in scores]
    total = sum(weights)
    return [weight / total for weight in weights]


def attend(query, keys, values, scale=None):
    """Each is a list of heads, and `keys` and `values` have such a list for each token."""
    result = []
    for number, head in enumerate(query):
        shared = number * len(keys[0]) // HEADS
        weights = softmax([dot(head, key[shared]) * (scale or len(head) ** -0.5) for key in keys])
        result += [dot(weights, column) for column in zip(*(value[shared] for value in values))]
    return result


def scaled(x, gains, epsilon):
    root = math.sqrt(dot(x, x) / len(x) + epsilon)
    return [value / root * gain for value, gain in zip(x, gains)]


def unit(x):
    return [value / math.sqrt(dot(x, x)) for value in x]


def bert(weights, ids):
    """A vector for each token."""

    def dense(name, x):
        return add([dot(row, x) for row in weights[f"{name}.weight"]], weights[f"{name}.bias"])

    def norm(name, x):
        centred = [value - sum(x) / len(x) for value in x]
        return add(scaled(centred, weights[f"{name}.LayerNorm.weight"], 1e-12), weights[f"{name}.LayerNorm.bias"])

    words, positions, types = (weights[f"embeddings.{name}_embeddings.weight"] for name in ["word", "position", "token_type"])
    tokens = [norm("embeddings", add(words[token], positions[at], types[0])) for at, token in enumerate(ids)]
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        q, k, v = ([rows_of(dense(f"{layer}.attention.self.{name}", x), DEPTH) for x in tokens]
                   for name in ["query", "key", "value"])
        for at, x in enumerate(tokens):
            x = norm(f"{layer}.attention.output", add(x, dense(f"{layer}.attention.output.dense", attend(q[at], k, v))))
            inner = [value * math.erfc(-value / math.sqrt(2)) / 2 for value in dense(f"{layer}.intermediate.dense", x)]
            tokens[at] = norm(f"{layer}.output", add(x, dense(f"{layer}.output.dense", inner)))
    return tokens


def rotated(head, position):
    half = len(head) // 2
    turned = []
    for pair in range(half):
        frequency = LLAMA["rope_theta"] ** (-pair / half)
        wavelength = 2 * math.pi / frequency  # The tiny model has pairs of all three kinds.
        if wavelength > 64:
            frequency /= 8
        elif wavelength > 16:
            share = (64 / wavelength - 1) / 3
            frequency *= (1 - share) / 8 + share
        angle = position * frequency
        turned.append(complex(head[pair], head[pair + half]) * complex(math.cos(angle), math.sin(angle)))
    return [pair.real for pair in turned] + [pair.imag for pair in turned]


class Decoder:
    """Any of tiny_models.FAMILIES."""

    def __init__(self, weights, config=LLAMA):
        self.weights, self.config = weights, config
        self.caches = [([], []) for _ in range(LAYERS)]

    def product(self, name, x):
        sums = [dot(row, x) for row in self.weights[f"{name}.weight"]]
        return add(sums, self.weights[f"{name}.bias"]) if f"{name}.bias" in self.weights else sums

    def norm(self, name, x):
        return scaled(x, self.weights[f"{name}.weight"], LLAMA["rms_norm_eps"])

    def attention(self, number, x):
        prefix, (keys, values) = f"model.layers.{number}.self_attn", self.caches[number]
        q, k, v = (rows_of(self.product(f"{prefix}.{name}_proj", x), self.config.get("head_dim", DEPTH)) for name in "qkv")
        if self.config["model_type"] == "qwen3":
            q, k = ([self.norm(f"{prefix}.{name}_norm", head) for head in heads] for name, heads in [("q", q), ("k", k)])
        q, k = ([rotated(head, len(keys)) for head in heads] for heads in [q, k])
        keys.append(k)
        values.append(v)
        slides = self.config.get("use_sliding_window") and number >= self.config["max_window_layers"]
        first = -self.config["sliding_window"] if slides else 0
        return self.product(f"{prefix}.o_proj", attend(q, keys[first:], values[first:], self.config.get("attention_multiplier")))

    def feed_forward(self, layer, x):
        if "num_local_experts" not in self.config:
            gate, up = (self.product(f"{layer}.mlp.{name}_proj", x) for name in ["gate", "up"])
            return self.product(f"{layer}.mlp.down_proj", swiglu(gate, up))
        scores = self.product(f"{layer}.block_sparse_moe.router.layer", x)
        chosen = sorted(range(len(scores)), key=scores.__getitem__)[-self.config["num_experts_per_tok"] :]
        inputs, outputs = (self.weights[f"{layer}.block_sparse_moe.{name}_linear.weight"] for name in ["input", "output"])
        parts = []
        for expert, share in zip(chosen, softmax([scores[expert] for expert in chosen])):
            inner = swiglu(*rows_of([dot(row, x) for row in inputs[expert]], self.config["intermediate_size"]))
            parts.append([share * dot(row, inner) for row in outputs[expert]])
        return add(*parts)

    def advance(self, ids):
        """The logits after these further tokens."""
        share = self.config.get("residual_multiplier", 1)
        for token in ids:
            x = times(self.config.get("embedding_multiplier", 1), self.weights["model.embed_tokens.weight"][token])
            for number in range(LAYERS):
                layer = f"model.layers.{number}"
                x = add(x, times(share, self.attention(number, self.norm(f"{layer}.input_layernorm", x))))
                x = add(x, times(share, self.feed_forward(layer, self.norm(f"{layer}.post_attention_layernorm", x))))
        return times(1 / self.config.get("logits_scaling", 1), self.product("lm_head", self.norm("model.norm", x)))
