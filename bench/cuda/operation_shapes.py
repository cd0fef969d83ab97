"""The cases of the sweep of array operations: which one, on what view of what shape, and along which axis."""

import math
from typing import NamedTuple

from bench.cuda.attention_shapes import Draws

KINDS = {
    "elementwise": ("add", "add_broadcast", "scale", "greater", "where", "exp", "gelu", "cast"),
    "reductions": ("sum", "mean", "max", "argmax", "var", "sum_of_all"),
    "scans and norms": ("cumsum", "softmax", "log_softmax", "layer_norm", "rms_norm"),
    "sorting": ("sort", "argsort", "top_k"),
    "moving": ("copy", "concat", "flip", "roll", "pad", "take", "take_along_axis", "repeat"),
}
OPERATIONS = tuple(name for names in KINDS.values() for name in names)
# Dense; with its last two axes swapped; less the first element of each row; every other element of each row.
VIEWS = ("dense", "dense", "dense", "turned", "sliced", "stepped")
FEWEST, MOST = 1 << 14, 1 << 26


class Case(NamedTuple):
    operation: str
    dtype: str
    view: str
    axis: int
    shape: tuple[int, ...]

    @classmethod
    def named(cls, name: str) -> "Case":
        operation, dtype, view, axis, sizes = name.split("/")
        return cls(operation, dtype, view, int(axis), tuple(map(int, sizes.split("x"))))

    def name(self) -> str:
        return f"{self.operation}/{self.dtype}/{self.view}/{self.axis}/{'x'.join(map(str, self.shape))}"


def draw_shape(draws: Draws, rank: int) -> tuple[int, ...]:
    """The sides divide the logarithm of the size at random, so that many are short. Half are rounded to 8."""
    elements = draws.log_uniform(FEWEST, MOST)
    cuts = [0, *sorted(draws.random() for _ in range(rank - 1)), 1]
    sides = [max(2, int(elements ** (high - low))) for low, high in zip(cuts, cuts[1:])]
    shape = tuple(side - side % 8 if side > 8 and draws.random() < 0.5 else side for side in sides)
    return shape if FEWEST <= math.prod(shape) <= MOST else draw_shape(draws, rank)


def draw_cases(seed: int, count: int) -> list[Case]:
    draws, cases = Draws(seed), []
    for turn in range(count):
        view = draws.one_of(VIEWS)
        shape = draw_shape(draws, draws.one_of((2, 2, 3, 4) if view == "turned" else (1, 2, 2, 3, 4)))
        cases.append(Case(OPERATIONS[turn % len(OPERATIONS)], draws.one_of(("float32", "bfloat16", "float16")), view,
                          draws.one_of(range(len(shape))), shape))
    return cases
