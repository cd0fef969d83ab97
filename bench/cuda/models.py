"""The Python examples ResNet-50 and Whisper beside transformers' models, in f16 and with random weights.

The peer is compiled by torch.compile and replayed as a CUDA graph, and ours is replayed as a recording.
"""

import functools
import runpy
import statistics
from pathlib import Path
from typing import Any

import torch
import transformers

import gizgpu
from bench.cuda.contest import Contest, Work
from bench.cuda.peers import normal
from bench.cuda.timing import seconds_of
from bench.results import ROOT

PEER = "torch.compile"


def as_graph(work: Work) -> Work:
    compiled, graph = torch.compile(work, dynamic=False), torch.cuda.CUDAGraph()
    for _ in range(2):
        compiled()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        result = compiled()

    def replay() -> Any:
        graph.replay()
        return result

    replay.__wrapped__ = work  # The graph reads the tensors that this holds.
    return replay


def as_recording(work: Work) -> Work:
    gpu = gizgpu.default_device()
    recorded = functools.cache(lambda: gpu.record(work))

    def replay() -> Any:
        gpu.replay(recorded())
        return recorded().result

    return replay


def example(name: str, theirs: transformers.PreTrainedModel, folder: Path) -> Any:
    theirs.eval().save_pretrained(folder)
    theirs.to("cuda", torch.float16)
    return runpy.run_path(str(ROOT / f"examples/python/{name.lower()}.py"))[name](folder, gizgpu.float16)


def resnet(batch: int, folder: Path) -> dict[str, Contest]:
    torch.backends.cudnn.benchmark = True
    theirs = transformers.ResNetForImageClassification(transformers.ResNetConfig(num_labels=1000))
    ours, pixels = example("ResNet", theirs, folder), normal(torch.float16, batch, 224, 224, 3)
    theirs.to(memory_format=torch.channels_last)
    shared = gizgpu.from_dlpack(pixels)
    peer = as_graph(lambda: theirs(pixels.movedim(-1, 1)).logits)
    return {f"resnet-50/f16/{batch}": Contest(as_recording(lambda: ours(shared)), {PEER: peer})}


def of_a_step(step: Work) -> float:
    """On the host's clock, over most of the 448 positions that a cache has."""
    rounds, steps = 8, 50
    return statistics.median(seconds_of(lambda: [step() for _ in range(steps)]) / steps for _ in range(rounds))


def whisper(batch: int, folder: Path) -> dict[str, Contest]:
    config = transformers.WhisperConfig()  # the sizes of whisper-tiny
    theirs = transformers.WhisperForConditionalGeneration(config)
    transformers.WhisperFeatureExtractor().save_pretrained(folder)
    ours, bands = example("Whisper", theirs, folder), normal(torch.float16, batch, config.num_mel_bins, 3000)
    frames = gizgpu.from_dlpack(bands.mT.contiguous())
    encode = as_graph(lambda: theirs.model.encoder(bands).last_hidden_state)
    encoded, token = encode().clone(), torch.full((batch, 1), 7, device="cuda")

    cache = transformers.EncoderDecoderCache(*(transformers.StaticCache(config, length) for length in
                                               (config.max_target_positions, config.max_source_positions)))

    def step() -> torch.Tensor:
        return theirs(encoder_outputs=(encoded,), decoder_input_ids=token, past_key_values=cache).logits[:, 0]

    step()  # It fills the cache of what was heard.
    decode = as_graph(step)
    cache.self_attention_cache.reset()
    decoder = functools.cache(lambda: ours.decoder(gizgpu.from_dlpack(encoded)))
    return {f"whisper/encoder/f16/{batch}": Contest(as_recording(lambda: ours.encode(frames)), {PEER: encode}),
            f"whisper/decoder/f16/{batch}": Contest(lambda: decoder()(7), {PEER: decode}, of_a_step)}
