"""The examples `embed` and `generate`, beside Hugging Face's libraries on the same device."""

import json
import random
import re
import shutil
import statistics
import time

import numpy
import torch

from bench.results import BenchError, Row, run_program

DTYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32}
ROUNDS = 3


def _rates(finished, unit):
    rates = [float(rate) for rate in re.findall(rf"([\d.]+) {unit}/s", finished.stderr)]
    if not rates:
        raise BenchError(f"{finished.args[0]} told no {unit}/s: {finished.stderr.strip()}")
    return rates


def made_up_sentences(model, count):
    """Of 5 to 30 common words of the model's vocabulary; the same on every run."""
    vocabulary = json.loads((model / "tokenizer.json").read_text(encoding="utf-8"))["model"]["vocab"]
    words = [word for word in sorted(vocabulary, key=vocabulary.get) if re.fullmatch("[a-z]{2,}", word)][:10_000]
    draws = random.Random(0)
    return [" ".join(draws.choices(words, k=draws.randint(5, 30))).capitalize() + "." for _ in range(count)]


def with_random_weights(model, folder):
    """A copy of a model's folder that has its settings and tokenizer. No speed depends on what the weights are."""
    from transformers import AutoConfig, AutoModel

    shutil.copytree(model, folder, ignore=shutil.ignore_patterns("*.safetensors", "*.bin"))
    AutoModel.from_config(AutoConfig.from_pretrained(model)).save_pretrained(folder)
    return folder


class Embedding:
    """From text on the host to vectors on the host, tokenizing included. The peer has its best batch size."""

    BATCH_SIZES = (32, 128, 512)

    def __init__(self, programs, device, dtype, model, count, scratch):
        from sentence_transformers import SentenceTransformer

        self.sentences, self.vectors = made_up_sentences(model, count), scratch / "vectors.npy"
        (scratch / "sentences.txt").write_text("\n".join(self.sentences) + "\n")
        self.command = (programs / "example_embed", scratch / "sentences.txt", "--model", model, "--device", device,
                        "--dtype", dtype, "--out", self.vectors, "--repeat", 1 + ROUNDS)
        self.peer = SentenceTransformer(str(model), device=device).to(DTYPES[dtype])
        self.peer_vectors = self.peer.encode(self.sentences).astype(numpy.float32)

    def _peer_seconds(self, batch_size):
        started = time.perf_counter()
        self.peer.encode(self.sentences, batch_size=batch_size)
        return time.perf_counter() - started

    def measure(self, **options):
        rate = statistics.median(_rates(run_program(*self.command, **options), "lines")[1:])
        error = numpy.linalg.norm(numpy.load(self.vectors) - self.peer_vectors) / numpy.linalg.norm(self.peer_vectors)
        if not error < 0.02:
            raise BenchError(f"our vectors and the peer's differ by {error:.3g} of their norm")
        peer = min(statistics.median(self._peer_seconds(size) for _ in range(ROUNDS)) for size in self.BATCH_SIZES)
        count = len(self.sentences)
        return Row(count / rate, items=count, peers={"sentence-transformers": peer})


class _Stopwatch:
    """A streamer for transformers, which gives it the prompt and then each token."""

    def __init__(self):
        self.times = []

    def put(self, _tokens):
        self.times.append(time.perf_counter())

    def end(self):
        pass


class Generation:
    """Greedy tokens after the first, with random weights. The peer has a static cache, and so compiles its step."""

    PROMPT, TOKENS = "x" * 32, 256

    def __init__(self, programs, device, dtype, config):
        from transformers import AutoModelForCausalLM, LlamaConfig

        self.command = (programs / "example_generate", self.PROMPT, "--random-weights", config, "--device", device,
                        "--dtype", dtype, "--tokens", self.TOKENS, "--ignore-end")
        with torch.device(device):
            self.peer = AutoModelForCausalLM.from_config(LlamaConfig.from_json_file(config), dtype=DTYPES[dtype]).eval()
            self.prompt = torch.tensor([list(self.PROMPT.encode())])
        for _ in range(2):  # The first compiles, and the second records.
            self._peer_seconds()

    def _peer_seconds(self):
        stopwatch = _Stopwatch()
        self.peer.generate(self.prompt, min_new_tokens=self.TOKENS, max_new_tokens=self.TOKENS, do_sample=False,
                           pad_token_id=0, cache_implementation="static", streamer=stopwatch)
        if len(stopwatch.times) != 1 + self.TOKENS:
            raise BenchError(f"transformers made {len(stopwatch.times) - 1} tokens, not {self.TOKENS}")
        return stopwatch.times[-1] - stopwatch.times[1]

    def measure(self, **options):
        rate = statistics.median(_rates(run_program(*self.command, **options), "tokens")[0] for _ in range(ROUNDS))
        peer = statistics.median(self._peer_seconds() for _ in range(ROUNDS))
        return Row((self.TOKENS - 1) / rate, items=self.TOKENS - 1, peers={"transformers, compiled": peer})
