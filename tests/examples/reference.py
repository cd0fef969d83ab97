"""The tiny models' arithmetic in float64, one token at a time."""

import math

from tiny_models import HEADS, LAYERS, LLAMA, WIDTH, rows_of

DEPTH = WIDTH // HEADS


def dot(a, b):
    return sum(x * y for x, y in zip(a, b))


def add(*vectors):
    return [sum(elements) for elements in zip(*vectors)]


def softmax(scores):
    weights = [math.exp(score) for score in scores]
    total = sum(weights)
    return [weight / total for weight in weights]


def attend(query, keys, values):
    """Each is a list of heads, and `keys` and `values` have such a list for each token."""
    result = []
    for number, head in enumerate(query):
        shared = number * len(keys[0]) // HEADS
        weights = softmax([dot(head, key[shared]) / math.sqrt(DEPTH) for key in keys])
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
    half = DEPTH // 2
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


class Llama:
    def __init__(self, weights):
        self.weights = weights
        self.caches = [([], []) for _ in range(LAYERS)]

    def product(self, name, x):
        return [dot(row, x) for row in self.weights[f"{name}.weight"]]

    def norm(self, name, x):
        return scaled(x, self.weights[f"{name}.weight"], LLAMA["rms_norm_eps"])

    def advance(self, ids):
        """The logits after these further tokens."""
        for token in ids:
            x = self.weights["model.embed_tokens.weight"][token]
            for number, (keys, values) in enumerate(self.caches):
                layer, position = f"model.layers.{number}", len(keys)
                y = self.norm(f"{layer}.input_layernorm", x)
                q, k, v = (rows_of(self.product(f"{layer}.self_attn.{name}_proj", y), DEPTH) for name in "qkv")
                keys.append([rotated(head, position) for head in k])
                values.append(v)
                attended = attend([rotated(head, position) for head in q], keys, values)
                x = add(x, self.product(f"{layer}.self_attn.o_proj", attended))
                y = self.norm(f"{layer}.post_attention_layernorm", x)
                gate, up = (self.product(f"{layer}.mlp.{name}_proj", y) for name in ["gate", "up"])
                x = add(x, self.product(f"{layer}.mlp.down_proj", [a / (1 + math.exp(-a)) * b for a, b in zip(gate, up)]))
        return self.product("lm_head", self.norm("model.norm", x))
