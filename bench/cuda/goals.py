"""The speeds that gizgpu aims for on an H100, and how each follows from the measured rows."""

from statistics import fmean, geometric_mean
from typing import Callable, NamedTuple

from bench.results import Row

CUBLAS, DRIVER, COPY, BEST = "vendor BLAS", "bare driver", "a copy", "the best peer"

LINEAR_SHAPES = [*((side,) * 3 for side in (1024, 2048, 4096, 8192)),
                 *((m, n, k) for m in (1, 16, 128, 2048) for n, k in ((4096, 4096), (14336, 4096), (4096, 14336))),
                 (1000, 3001, 777)]
LINEAR = [f"linear/{dtype}/{m}x{n}x{k}" for m, n, k in LINEAR_SHAPES for dtype in ("bf16", "f16")]
ATTENTION = [f"sdpa/bf16/{sizes}{mask}"
             for sizes in ("4x32:32x4096x4096x64", "4x32:32x4096x4096x128", "1x32:32x1024x1024x128")
             for mask in ("", "/causal")]
STREAMING = [*(f"axis/bandwidth/bf16 {label}"
               for label in ("softmax", "layer_norm", "rms_norm", "sum", "column sum", "argmax", "cumsum",
                             "column cumsum")),
             *(f"array/bandwidth/bf16 {label}" for label in ("gelu(a*b+1)", "transpose"))]
CONVOLUTIONS = [f"conv/bf16/{name}/{batch}x{sizes}" for batch in (1, 64) for name, sizes in {
    "resnet/stem": "224x224x3:64x7:2", "resnet/56": "56x56x64:64x3:1", "resnet/expand": "56x56x64:256x1:1",
    "resnet/down": "56x56x128:128x3:2", "resnet/28": "28x28x128:128x3:1", "resnet/shortcut": "28x28x512:1024x1:2",
    "resnet/14": "14x14x256:256x3:1", "resnet/7": "7x7x512:512x3:1", "unet/64": "64x64x320:320x3:1",
    "unet/32": "32x32x640:640x3:1", "unet/16": "16x16x1280:1280x3:1", "whisper/first": "0x3000x80:384x3:1",
    "whisper/second": "0x3000x384:384x3:2"}.items()]
EXPERTS = {tokens: [f"experts/bf16/{tokens}x{layer}"
                    for layer in ("8:128x1536x2048", "8:128x2048x768", "8:32x1024x1024", "2:8x14336x4096")]
           for tokens in (1, 512, 4096)}
SORTS = [f"{operation}/f32/{shape}" for operation in ("sort", "argsort") for shape in ("1x16777216", "64x150000")]
# After the colon: how many are kept, or the axis.
TOP_K = ["top_k/f32/1x16777216:100", "top_k/f32/64x150000:50", "top_k/bf16/1x151936:50"]
CONCAT = ["concat/f32/64x1024x256:0", "concat/bf16/64x4096x64:1", "concat/f32/64x16x64:1"]
CHAINS = ["chain/f32/8192x4096:1", "chain/bf16/8192x4096:1", "chain/f32/8192x4096:0"]
MODELS = [f"{part}/f16/{batch}" for part in ("resnet-50", "whisper/encoder", "whisper/decoder") for batch in (1, 64)]
F32 = "linear/f32/4096x4096x4096"
GELU = "linear_bias_gelu/bf16/4096x4096x4096"
SMALL, LOAD = "array/small_operation", "driver/load"
GENERATE, EMBED = "generate/Llama-3.2-1B/bf16", "embed/all-MiniLM-L6-v2/f16"


def speedup(row, peer):
    """None where the peer was not measured."""
    if peer == COPY:
        return row.limit_seconds and row.limit_seconds / row.seconds
    return min(map(row.speedup, row.peers), default=None) if peer == BEST else row.speedup(peer)


def combined(results, names, peer, combine):
    """None unless every one of the rows was measured beside that peer."""
    speedups = [speedup(results.rows[name], peer) if name in results.rows else None for name in names]
    return None if None in speedups else combine(speedups)


class Relative(NamedTuple):
    """Our speed over a peer's must be at least `least`."""

    work: str
    rows: list[str]
    peer: str
    least: float
    combine: Callable[[list[float]], float] = min

    def holds(self, results):
        reached = combined(results, self.rows, self.peer, self.combine)
        return None if reached is None else reached >= self.least


class Absolute(NamedTuple):
    """A bound on one row alone. A peer is shown beside it."""

    work: str
    rows: list[str]
    peer: str
    bound: str
    test: Callable[[Row], bool]

    def holds(self, results):
        return self.test(results.rows[self.rows[0]]) if self.rows[0] in results.rows else None


GOALS = [
    Relative("16-bit `linear`, geometric mean", LINEAR, CUBLAS, 1.00, geometric_mean),
    Relative("16-bit `linear`, the slowest", LINEAR, CUBLAS, 0.85),
    *(Relative(f"bf16 `matmul`, 4096 cubed, {transposed} transposed", [f"matmul/bf16/{layout}/4096x4096x4096"],
               CUBLAS, 0.90)
      for layout, transposed in (("nn", "neither"), ("tn", "left"), ("tt", "both"))),
    Relative("bf16 `matmul`, 64 of 1024 cubed", ["matmul/bf16/batched/64x1024x1024x1024"], "PyTorch", 0.90),
    Relative("bf16 `linear` + bias + gelu, 4096 cubed", [GELU], "PyTorch", 1.10),
    Relative("f32 `linear`, 4096 cubed", [F32], CUBLAS, 0.85),
    Relative("4-bit `linear`, 1 x 14336 x 4096", ["linear/q4/1x14336x4096"], "our own bf16", 2.5),
    Relative("8-bit `linear`, 1 x 14336 x 4096", ["linear/q8/1x14336x4096"], "our own bf16", 1.6),
    Relative("bf16 experts, 512 and 4,096 tokens, geometric mean", EXPERTS[512] + EXPERTS[4096], "PyTorch", 1.00,
             geometric_mean),
    Relative("bf16 experts, one token, geometric mean", EXPERTS[1], COPY, 0.80, geometric_mean),
    Relative("bf16 `conv` of three models, geometric mean", CONVOLUTIONS, "cuDNN", 0.95, geometric_mean),
    Relative("bf16 `conv` of three models, the slowest", CONVOLUTIONS, "cuDNN", 0.70),
    Relative("bf16 `sdpa`, geometric mean", ATTENTION, "cuDNN", 0.90, geometric_mean),
    Relative("bf16 `sdpa`, the slowest", ATTENTION, "FlashAttention-2", 1.00),
    Relative("bf16 `sdpa`, one query, 32,768 keys, 32 heads over 8", ["sdpa/bf16/1x32:8x1x32768x128"], COPY, 0.75),
    Relative("Streaming operations, mean", STREAMING, COPY, 0.90, fmean),
    Relative("Streaming operations, the slowest", STREAMING, COPY, 0.80),
    Relative("`sort` and `argsort`, the slowest", SORTS, BEST, 1.10),
    Relative("`top_k` of long rows, the slowest", TOP_K, "PyTorch", 1.30),
    Relative("`concat` of 64 parts, the slowest", CONCAT, "PyTorch", 1.00),
    Relative("A fused chain and its sum, the slowest", CHAINS, "torch.compile", 1.00),
    *(Relative(f"`{name}`, from Python", [name], "torch.compile", 1.00) for name in MODELS),
    Relative("`run` of an empty kernel", ["driver/launch"], DRIVER, 1 / 1.05),
    Relative("A kernel in a replay", ["driver/replay"], DRIVER, 1 / 1.05),
    Relative("A small array operation", [SMALL], "PyTorch", 1 / 0.65),
    Relative("A pooled allocation and its drop", ["driver/allocation"], DRIVER, 1 / 0.15),
    Relative("4 GiB of safetensors to the device", [LOAD], DRIVER, 0.85),
    Relative("Process start to first product, caches warm", ["driver/start/warm"], DRIVER, 1 / 1.2),
    Absolute("The same, caches cold", ["driver/start/cold"], "", "3 s", lambda row: row.seconds < 3),
    Absolute("`generate`, Llama-3.2-1B's shape, bf16", [GENERATE], "transformers, compiled", "800/s",
             lambda row: row.items / row.seconds >= 800),
    Relative("`embed`, 4,096 sentences, f16", [EMBED], "sentence-transformers", 2.0),
]

# What the README's chart shows: the work, its rows and the peer. Several rows give their geometric mean.
HEADLINES = [
    ("16-bit products, 34 shapes and types", LINEAR, CUBLAS),
    ("f32 product, 4096 cubed", [F32], CUBLAS),
    ("Product + bias + gelu", [GELU], "PyTorch"),
    ("Attention, 6 shapes", ATTENTION, "cuDNN"),
    ("Attention, 6 shapes", ATTENTION, "FlashAttention-2"),
    # The peer is so slow at a cumsum of columns that it would flatter the mean.
    ("9 streaming operations", [name for name in STREAMING if "column cumsum" not in name], "torch.compile"),
    ("A small array operation", [SMALL], "PyTorch"),
    ("Loading 4 GiB of weights", [LOAD], "safetensors"),
    ("Generating text, Llama 1B", [GENERATE], "transformers, compiled"),
    ("Embedding sentences", [EMBED], "sentence-transformers"),
]
