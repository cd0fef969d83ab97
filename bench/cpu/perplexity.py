"""What rounding the activations to 8 bits costs: a model's perplexity on a text, with our products in its layers.

It needs the packages gizgpu, torch and transformers.
"""

import argparse
import math
from collections.abc import Callable
from pathlib import Path

import torch
import transformers

import gizgpu
from bench.markdown import table
from bench.results import BenchError, run_main

WINDOW, GROUP = 512, 32


def our_layer(weight: torch.Tensor, bits: int, rounds: bool) -> Callable[[torch.Tensor], torch.Tensor]:
    packed = gizgpu.Quantized.from_(gizgpu.asarray(weight.detach().bfloat16(), device="cpu"), bits=bits, group=GROUP)

    def forward(given: torch.Tensor) -> torch.Tensor:
        x = gizgpu.asarray(given[0].bfloat16(), device="cpu")
        left = gizgpu.Scaled.from_(x, gizgpu.int8, (1, GROUP)) if rounds else x
        return torch.from_dlpack(gizgpu.linear(left, packed, dtype=gizgpu.float32))[None]

    return forward


def perplexity(model: torch.nn.Module, windows: torch.Tensor) -> str:
    losses = [model(window[None], labels=window[None]).loss.item() for window in windows]
    return f"{math.exp(sum(losses) / len(losses)):.2f}"


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("model", help="a folder or a name on the hub, of a model whose layers have no bias")
    parser.add_argument("text", type=Path)
    options = parser.parse_args()
    tokens = transformers.AutoTokenizer.from_pretrained(options.model).encode(options.text.read_text(encoding="utf-8"))
    if len(tokens) < WINDOW:
        raise BenchError(f"{options.text} has {len(tokens)} tokens, but a window takes {WINDOW}")
    windows = torch.tensor(tokens[: len(tokens) // WINDOW * WINDOW]).view(-1, WINDOW)
    model = transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
    layers = [module for module in model.modules() if isinstance(module, torch.nn.Linear)]
    if any(layer.bias is not None for layer in layers):
        raise BenchError(f"{options.model} has a layer with a bias")
    rows = [["f32, in PyTorch", perplexity(model, windows), ""]]
    for bits in (8, 4):
        rows.append([f"{bits}-bit"])
        for rounds in (False, True):
            for layer in layers:
                layer.forward = our_layer(layer.weight, bits, rounds)
            rows[-1].append(perplexity(model, windows))
    print(table([f"Perplexity on {windows.numel():,} tokens", "Full activations", "8-bit"], rows))


if __name__ == "__main__":
    run_main(main)
