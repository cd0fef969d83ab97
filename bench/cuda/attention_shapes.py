"""The shapes and variants of the attention sweep. bench_attention reads the same names."""

import random
from typing import NamedTuple

# They take turns. All but "plain", "bias" and "lengths" are causal.
VARIANTS = ("plain", "causal", "window", "soft_cap", "sinks", "alibi", "bias", "documents", "lengths", "ragged", "paged",
            "float8")
# FlexAttention takes ten seconds to compile, so it is a peer only for these, which cuDNN lacks or is slow at.
FOR_FLEX = ("window", "soft_cap", "sinks", "alibi", "bias", "documents")
DEPTHS = ((32, 32), (64, 64), (64, 64), (80, 80), (96, 96), (128, 128), (128, 128), (128, 128), (192, 128), (256, 256))
LONGEST, MOST_BATCHES, MOST_FLOPS, MOST_BYTES = 32768, 64, 2e12, 1 << 29


class Shape(NamedTuple):
    dtype: str
    variant: str
    # The keys of a window or of a document.
    span: int
    batches: int
    heads: int
    key_heads: int
    queries: int
    keys: int
    depth: int
    value_depth: int

    @classmethod
    def named(cls, name: str) -> "Shape":
        dtype, variant, span, sizes = name.split("/")
        return cls(dtype, variant, int(span), *map(int, sizes.split("x")))

    def name(self) -> str:
        return f"{self.dtype}/{self.variant}/{self.span}/{'x'.join(map(str, self[3:]))}"

    def is_causal(self) -> bool:
        return self.variant not in ("plain", "bias", "lengths")

    def lengths(self, most: int) -> list[int]:
        """For "lengths", "ragged" and "paged": from all of `most` for batch 0, down to a tenth."""
        return [most - most * (batch * 618 % 1000) * 9 // 10000 for batch in range(self.batches)]

    def cache_bytes(self) -> int:
        return 2 * self.key_heads * sum(self.lengths(self.keys)) * (self.depth + self.value_depth)

    def is_moderate(self) -> bool:
        scores, columns = self.heads * self.queries * self.keys, self.depth + self.value_depth
        stored = self.batches * (self.heads * self.queries + self.key_heads * self.keys) * columns
        return (2 * self.batches * scores * columns <= MOST_FLOPS
                and 2 * max(stored, scores if self.variant == "bias" else 0) <= MOST_BYTES)


class Draws(random.Random):
    """Only `random` gives the same numbers in every version of Python."""

    def one_of(self, choices):
        return choices[int(self.random() * len(choices))]

    def log_uniform(self, low: int, high: int) -> int:
        return int(low * ((high + 1) / low) ** self.random())


def draw_variant(draws: Draws, turn: int) -> Shape:
    variant, key_heads = VARIANTS[turn % len(VARIANTS)], draws.one_of((1, 2, 4, 8, 8, 12, 16, 32))
    keys = draws.log_uniform(1, LONGEST)
    queries = draws.one_of((keys, keys, 1, draws.log_uniform(1, keys)))
    span = draws.log_uniform(64, 4096) if variant in ("window", "documents") else 0
    shape = Shape(draws.one_of(("bf16", "bf16", "f16")), variant, span, draws.log_uniform(1, MOST_BATCHES),
                  key_heads * draws.one_of((1, 1, 2, 4, 8)), key_heads, queries, keys, *draws.one_of(DEPTHS))
    while shape.batches > 1 and not shape.is_moderate():
        shape = shape._replace(batches=shape.batches // 2)
    return shape if 8 <= shape.heads <= 64 and shape.is_moderate() else draw_variant(draws, turn)


def draw_decoding(draws: Draws, turn: int) -> Shape:
    """One query for each batch, on pages of 16 that hold from 256 MiB to 1 GiB."""
    key_heads, depth = draws.one_of((2, 4, 8, 8, 16)), draws.one_of((64, 128, 128, 256))
    shape = Shape("bf16", "paged", 0, draws.log_uniform(4, 256), key_heads * draws.one_of((1, 4, 4, 8)), key_heads, 1,
                  draws.log_uniform(512, LONGEST), depth, depth)
    return shape if 1 << 28 <= shape.cache_bytes() <= 1 << 30 else draw_decoding(draws, turn)


SWEEPS = {"variants": draw_variant, "decoding": draw_decoding}


def draw_shapes(sweep: str, seed: int, count: int) -> list[Shape]:
    draws = Draws(seed)
    return [SWEEPS[sweep](draws, turn) for turn in range(count)]
