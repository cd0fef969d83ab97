"""PyTorch's side of the attention sweep: each back end that can do a shape's work.

None of them has pages or an 8-bit cache, so there they get the same keys ragged, or in 16 bits.
"""

import itertools
import warnings
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

from bench.cuda.attention_shapes import FOR_FLEX, Shape
from bench.cuda.peers import DTYPES, Peer, normal
from bench.cuda.timing import on_device_clock
from bench.results import BenchError, tell

SOFT_CAP, SINK = 50.0, 4.0
FOR_FLASH = ("plain", "causal", "window", "sinks", "lengths", "ragged", "paged", "float8")
FOR_CUDNN = ("plain", "causal", "bias", "lengths", "float8")

warnings.simplefilter("ignore", UserWarning)  # PyTorch gives six for each shape that a back end does not take.
torch._dynamo.config.cache_size_limit = 1000
compiled_flex = torch.compile(flex_attention, dynamic=False)


@torch.compile(dynamic=False)
def with_sink(result, log_sums):
    return result * torch.sigmoid(log_sums - SINK).unsqueeze(-1).to(result.dtype)


class Workload:
    def __init__(self, shape: Shape):
        self.shape = n = shape
        dtype = DTYPES[n.dtype]
        self.q = normal(dtype, n.batches, n.heads, n.queries, n.depth) * 3
        self.k = normal(dtype, n.batches, n.key_heads, n.keys, n.depth)
        self.v = normal(dtype, n.batches, n.key_heads, n.keys, n.value_depth).tanh()
        self.bias = normal(dtype, 1, n.heads, n.queries, n.keys) if n.variant == "bias" else None
        self.slopes = torch.exp2(-8 * torch.arange(1, n.heads + 1, device="cuda") / n.heads)
        self.documents = torch.arange(n.keys, device="cuda") // max(n.span, 1)

    def score_mod(self):
        ahead, slopes, bias = self.shape.keys - self.shape.queries, self.slopes, self.bias
        return {"soft_cap": lambda score, b, h, query, key: SOFT_CAP * torch.tanh(score / SOFT_CAP),
                "alibi": lambda score, b, h, query, key: score + slopes[h] * (key - query - ahead),
                "bias": lambda score, b, h, query, key: score + bias[0, h, query, key]}.get(self.shape.variant)

    def mask_mod(self):
        ahead, span, documents = self.shape.keys - self.shape.queries, self.shape.span, self.documents
        if self.shape.variant == "window":
            return lambda b, h, query, key: (key <= query + ahead) & (key > query + ahead - span)
        if self.shape.variant == "documents":
            return lambda b, h, query, key: (key <= query + ahead) & (documents[query + ahead] == documents[key])
        return (lambda b, h, query, key: key <= query + ahead) if self.shape.is_causal() else None

    def wanted(self) -> torch.Tensor:
        """The first batch's last row."""
        n, score_mod, mask_mod = self.shape, self.score_mod(), self.mask_mod()
        place = (0, n.heads - 1, n.queries - 1, torch.arange(n.keys, device="cuda"))
        scores = self.k[0, -1].float() @ self.q[0, -1, -1].float() / n.depth**0.5
        scores = score_mod(scores, *place) if score_mod else scores
        scores = scores.masked_fill(~mask_mod(*place), -torch.inf) if mask_mod else scores
        weights = F.pad(scores, (0, 1), value=SINK if n.variant == "sinks" else -torch.inf).softmax(-1)
        return weights[:-1] @ self.v[0, -1].float()

    def cudnn(self) -> Callable[[], torch.Tensor]:
        n, mask = self.shape, self.bias
        keys = torch.arange(n.keys, device="cuda")
        # Its own causal mask is aligned to the first key.
        is_causal = n.is_causal() and n.queries == n.keys
        if n.variant == "lengths":
            mask = keys < torch.tensor(n.lengths(n.keys), device="cuda").view(-1, 1, 1, 1)
        elif n.is_causal() and 1 < n.queries < n.keys:
            mask = keys <= keys[-n.queries:, None]
        if mask is not None and mask.dtype == torch.bool:
            mask = torch.where(mask, 0, -torch.inf).to(self.q.dtype)

        def work():
            with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
                return F.scaled_dot_product_attention(self.q, self.k, self.v, mask, is_causal=is_causal,
                                                      enable_gqa=n.heads != n.key_heads)[0, -1, -1]

        return work

    def flash(self) -> Callable[[], torch.Tensor]:
        n = self.shape
        operands = [each.transpose(1, 2) for each in (self.q, self.k, F.pad(self.v, (0, n.depth - n.value_depth)))]
        offsets = [None, None]
        if n.variant in ("lengths", "ragged", "paged"):
            lengths = [n.lengths(n.queries) if n.variant == "ragged" else [n.queries] * n.batches, *[n.lengths(n.keys)] * 2]
            operands = [torch.cat([rows[:length] for rows, length in zip(each, own)]) for each, own in zip(operands, lengths)]
            offsets = [torch.tensor([0, *itertools.accumulate(own)], device="cuda", dtype=torch.int32) for own in lengths[:2]]
        window = {"window_size_left": n.span - 1, "window_size_right": 0} if n.variant == "window" else {}

        def work():
            result, log_sums, *_ = torch.ops.aten._flash_attention_forward(*operands, *offsets, n.queries, n.keys, 0.0,
                                                                           n.is_causal(), False, **window)
            result = with_sink(result, log_sums.transpose(1, 2)) if n.variant == "sinks" else result
            return (result if result.dim() == 3 else result[0])[n.queries - 1, -1, :n.value_depth]

        return work

    def flex(self) -> Callable[[], torch.Tensor]:
        n, score_mod, mask_mod = self.shape, self.score_mod(), self.mask_mod()
        blocks = create_block_mask(mask_mod, None, None, n.queries, n.keys, device="cuda") if mask_mod else None

        def work():
            result = compiled_flex(self.q, self.k, self.v, score_mod, blocks, enable_gqa=n.heads != n.key_heads,
                                   return_lse=n.variant == "sinks")
            return (with_sink(*result) if n.variant == "sinks" else result)[0, -1, -1]

        return work


BACK_ENDS = {"cuDNN": (Workload.cudnn, FOR_CUDNN), "FlashAttention-2": (Workload.flash, FOR_FLASH),
             "FlexAttention": (Workload.flex, FOR_FLEX)}


def prepare(shape: Shape) -> list[str]:
    """Compiles and checks. Gives the back ends that take the shape, and get it right."""
    workload, able = Workload(shape), []
    for name, (make, variants) in BACK_ENDS.items():
        if shape.variant in variants:
            try:
                Peer(make(workload), workload.wanted()).check()
                able.append(name)
            except (RuntimeError, ValueError, BenchError) as error:
                tell(f"{name} does not take {shape.name()}: {str(error).strip()[:120]!r}")
    del workload
    torch.cuda.empty_cache()
    return able


def measure(shape: Shape, back_ends: list[str]) -> dict[str, float]:
    workload = Workload(shape)
    return {name: on_device_clock(BACK_ENDS[name][0](workload)) for name in back_ends}
