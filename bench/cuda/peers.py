"""PyTorch's side of the kernels that `gizgpu bench` times.

Each function takes the name of one of our rows, and gives the same work by each peer as {name: Peer}.
Inputs are drawn as ours are, since a GPU's clock speed depends on its data.
"""

import re
from functools import partial
from typing import Callable, NamedTuple

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from bench.results import BenchError

DTYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32}
STREAMED_SHAPE = (32768, 4096)
LAST_ROW = (..., slice(-1, None), slice(None))


def uniform(dtype, *shape):
    return torch.empty(shape, device="cuda", dtype=dtype).uniform_(-1, 1)


def normal(dtype, *shape):
    return torch.randn(shape, device="cuda", dtype=dtype)


class Peer(NamedTuple):
    work: Callable[[], torch.Tensor]
    # What `part` of the result should be.
    want: torch.Tensor
    part: tuple = (...,)

    def check(self):
        """Within what 16-bit floats lose, by the norm."""
        error = torch.dist(self.work()[self.part].float(), self.want.float()) / self.want.float().norm()
        if not error < 0.02:
            raise BenchError(f"its result is off by {error:.3g} of its norm")


def dtype_and_sizes(name):
    words = name.split("/")
    sizes = next(word for word in words if re.fullmatch(r"\d+([x:]\d+)+", word))
    dtype = next((DTYPES[word] for word in words if word in DTYPES), None)
    return dtype, [int(size) for size in re.split("[x:]", sizes)]


def product(name):
    dtype, (*batch, m, n, k) = dtype_and_sizes(name)
    if dtype is None:  # Quantized weights, whose peer is our own bf16.
        return {}
    # "t" is an operand that is stored transposed.
    layout = next(iter(re.findall("/([nt]{2})/", name)), "nn" if batch else "nt")
    left = uniform(dtype, *batch, k, m).mT if layout[0] == "t" else uniform(dtype, *batch, m, k)
    right = uniform(dtype, *batch, n, k).mT if layout[1] == "t" else uniform(dtype, *batch, k, n)
    bias = uniform(dtype, n)
    last_row = left[LAST_ROW].float() @ right.float()
    if "gelu" in name:
        weights = right.mT
        return {"PyTorch": Peer(lambda: F.gelu(F.linear(left, weights, bias)), F.gelu(last_row + bias), LAST_ROW)}
    return {"PyTorch": Peer(lambda: left @ right, last_row, LAST_ROW)}


def eight_bits(name):
    """For the rows of the sweeps in fp8 and int8."""
    _, (_, m, n, k) = dtype_and_sizes(name)
    if name.startswith("int8"):
        x, w = (uniform(torch.float32, rows, k).mul(127).to(torch.int8) for rows in (m, n))
        return {"PyTorch": Peer(lambda: torch._int_mm(x, w.T), x[-1:].float() @ w.T.float(), LAST_ROW)}
    x, w = (uniform(torch.float32, rows, k).mul(448).to(torch.float8_e4m3fn) for rows in (m, n))
    scales = [torch.full(shape if name.startswith("fp8_rows") else (), 1 / 448, device="cuda") for shape in ((m, 1), (1, n))]
    work = partial(torch._scaled_mm, x, w.T, *scales, out_dtype=torch.bfloat16, use_fast_accum=False)
    return {"PyTorch": Peer(work, x[-1:].float() @ w.T.float() / 448**2, LAST_ROW)}


def experts(name):
    """The peer gets its rows sorted by expert, and leaves its results so."""
    dtype, (tokens, picks, count, n, k) = dtype_and_sizes(name)
    ids = torch.rand(tokens, count, device="cuda").topk(picks).indices.flatten()
    ends = ids.bincount(minlength=count).cumsum(0).int()
    rows, weights = uniform(dtype, tokens * picks, k), uniform(dtype, count, n, k).mT
    want = rows[-1:].float() @ weights[ids.max()].float()
    return {"PyTorch": Peer(lambda: torch._grouped_mm(rows, weights, offs=ends), want, LAST_ROW)}


def convolution(name):
    """With channels last. One axis is an image of one row."""
    dtype, (batch, height, width, channels, out, taps, stride) = dtype_and_sizes(name)
    torch.backends.cudnn.benchmark = True
    x = uniform(dtype, batch, max(height, 1), width, channels).permute(0, 3, 1, 2)
    w = uniform(dtype, out, taps if height else 1, taps, channels).permute(0, 3, 1, 2)
    options = {"stride": stride, "padding": (taps // 2 if height else 0, taps // 2)}
    return {"cuDNN": Peer(lambda: F.conv2d(x, w, **options), F.conv2d(x[-1:].float(), w.float(), **options)[0], (-1,))}


def attention(name):
    dtype, (batch, heads, key_heads, queries, keys, depth) = dtype_and_sizes(name)
    q, k = normal(dtype, batch, heads, queries, depth) * 3, normal(dtype, batch, key_heads, keys, depth)
    v = normal(dtype, batch, key_heads, keys, depth).tanh()
    # The last query sees every key, causal or not.
    want = (q[-1, -1, -1].float() @ k[-1, -1].float().T / depth**0.5).softmax(-1) @ v[-1, -1].float()

    def by(backend):
        def work():
            with sdpa_kernel(backend):
                return F.scaled_dot_product_attention(q, k, v, is_causal="causal" in name,
                                                      enable_gqa=heads != key_heads)

        return Peer(work, want, (-1, -1, -1))

    if dtype == torch.float32:
        return {"PyTorch": by(SDPBackend.EFFICIENT_ATTENTION)}
    return {"cuDNN": by(SDPBackend.CUDNN_ATTENTION), "FlashAttention-2": by(SDPBackend.FLASH_ATTENTION)}


# By the labels of our rows. Each takes two arrays and a row of weights.
STREAMED = {
    "sub": lambda x, y, w: x - y,
    "gelu(a*b+1)": lambda x, y, w: F.gelu(x * y + 1),
    "transpose": lambda x, y, w: x.T.contiguous(),
    "softmax": lambda x, y, w: x.softmax(-1),
    "sum": lambda x, y, w: x.sum(-1),
    "argmax": lambda x, y, w: x.argmax(-1),
    "cumsum": lambda x, y, w: x.cumsum(-1),
    "layer_norm": lambda x, y, w: F.layer_norm(x, w.shape, w, w),
    "rms_norm": lambda x, y, w: F.rms_norm(x, w.shape, w),
    "column sum": lambda x, y, w: x.sum(0),
    "column cumsum": lambda x, y, w: x.cumsum(0),
}


def streaming(name):
    operation = STREAMED[name.split(" ", 1)[1]]
    inputs = [uniform(torch.bfloat16, *shape) for shape in (STREAMED_SHAPE, STREAMED_SHAPE, STREAMED_SHAPE[1:])]
    compiled = torch.compile(operation, dynamic=False)
    return {"torch.compile": Peer(lambda: compiled(*inputs), operation(*(each.float() for each in inputs)))}


def small_operation(_name):
    x, y = uniform(torch.float32, 1024), uniform(torch.float32, 1024)
    return {"PyTorch": Peer(lambda: x - y, (x.cpu() - y.cpu()).cuda())}
