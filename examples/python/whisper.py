"""Writes down the speech in a sound file, with openai/whisper-tiny.

It needs: pip install huggingface_hub "tokenizers<1" soundfile soxr
"""

import argparse
import json
from pathlib import Path

import numpy as np

import gizgpu

gelu = gizgpu.fuse(gizgpu.gelu)
add = gizgpu.fuse(lambda x, residual: x + residual)


class Whisper:
    def __init__(self, folder, dtype=gizgpu.float32):
        self.config, self.decoding, self.sound = (json.loads((folder / f"{name}.json").read_text(encoding="utf-8"))
                                                  for name in ("config", "generation_config", "preprocessor_config"))
        self.dtype = dtype
        self.weights = {name.removeprefix("model."): x.cast(dtype) for name, x in gizgpu.SafeTensors(folder).load().items()}

    def parameters(self, layer):
        return self.weights[f"{layer}.weight"], self.weights.get(f"{layer}.bias")

    def linear(self, x, layer, **options):
        return gizgpu.linear(x, *self.parameters(layer), **options)

    def norm(self, x, layer):
        return x.layer_norm(*self.parameters(layer))

    def heads(self, x, layer):
        """[B, L, D] is projected to [B, heads, L, D / heads]."""
        shape = (*x.shape[:2], self.config["encoder_attention_heads"], -1)
        return self.linear(x, layer).reshape(shape).transpose((0, 2, 1, 3))

    def attend(self, x, layer, q, k, v, **options):
        mixed = gizgpu.sdpa(q, k, v, **options).transpose((0, 2, 1, 3)).reshape(x.shape)
        return self.linear(mixed, f"{layer}.out_proj", then=add, with_=[x])

    def self_heads(self, x, layer):
        normed = self.norm(x, f"{layer}.self_attn_layer_norm")
        return (self.heads(normed, f"{layer}.self_attn.{part}_proj") for part in "qkv")

    def feed_forward(self, x, layer):
        hidden = self.linear(self.norm(x, f"{layer}.final_layer_norm"), f"{layer}.fc1", then=gelu)
        return self.linear(hidden, f"{layer}.fc2", then=add, with_=[x])

    def log_mel(self, samples):
        """[1, frames, bands] of at most 30 seconds. The Fourier transform of so short a window is a product."""
        size, hop = self.sound["n_fft"], self.sound["hop_length"]
        angles = 2 * np.pi / size * np.outer(np.arange(size // 2 + 1), np.arange(size))
        waves = gizgpu.asarray(np.stack([np.cos(angles), np.sin(angles)]) * np.hanning(size + 1)[:-1], gizgpu.float32)
        padded = gizgpu.pad(gizgpu.asarray(samples), [(0, self.sound["n_samples"] - len(samples))])
        frames = gizgpu.sliding_window_view(gizgpu.pad(padded, [(size // 2,) * 2], mode="reflect"), size)[:-1:hop]
        power = gizgpu.square(frames @ waves.mT).sum(0)
        bands = gizgpu.linear(power, gizgpu.asarray(self.sound["mel_filters"])).clip(1e-10).log10()
        return (gizgpu.maximum(bands, bands.max() - 8)[None] + 4) / 4

    def encode(self, log_mel):
        x = log_mel.cast(self.dtype)
        for number in (1, 2):
            weight, bias = self.parameters(f"encoder.conv{number}")
            x = gizgpu.conv(x, weight.mT, bias, stride=number, padding=1, then=gelu)
        x += self.weights["encoder.embed_positions.weight"]
        for number in range(self.config["encoder_layers"]):
            layer = f"encoder.layers.{number}"
            x = self.feed_forward(self.attend(x, f"{layer}.self_attn", *self.self_heads(x, layer)), layer)
        return self.norm(x, "encoder.layer_norm")

    def decoder(self, encoded):
        """Gives a function from each clip's next token to the logits of the one after it. All steps replay the first."""
        layers = [f"decoder.layers.{number}" for number in range(self.config["decoder_layers"])]
        heard = {layer: [self.heads(encoded, f"{layer}.encoder_attn.{part}_proj") for part in "kv"] for layer in layers}
        clips, heads, _, width = heard[layers[0]][0].shape
        cache_shape = (2, clips, heads, self.config["max_target_positions"], width)
        caches = {layer: gizgpu.zeros(cache_shape, self.dtype) for layer in layers}
        token, position = gizgpu.zeros((clips, 1), gizgpu.int32), gizgpu.zeros(1, gizgpu.int32)
        table, recording = self.weights["decoder.embed_tokens.weight"], None

        def step():
            x, length = table[token] + self.weights["decoder.embed_positions.weight"][position], position + 1
            for layer in layers:
                q, *new = self.self_heads(x, layer)
                caches[layer][:, :, :, position] = gizgpu.stack(new)
                x = self.attend(x, f"{layer}.self_attn", q, *caches[layer], key_lengths=gizgpu.broadcast_to(length, (clips,)))
                q = self.heads(self.norm(x, f"{layer}.encoder_attn_layer_norm"), f"{layer}.encoder_attn.q_proj")
                x = self.feed_forward(self.attend(x, f"{layer}.encoder_attn", q, *heard[layer]), layer)
            position.assign(length)
            return gizgpu.linear(self.norm(x, "decoder.layer_norm")[:, 0], table, dtype=gizgpu.float32)

        def logits_after(latest):
            nonlocal recording
            token[...] = latest
            if recording is None:
                recording = token.device.record(step)
            else:
                token.device.replay(recording)
            return recording.result

        return logits_after

    def transcribe(self, samples):
        """The likeliest token at each step, in the likeliest language."""
        logits_after, rules = self.decoder(self.encode(self.log_mel(samples))), self.decoding
        languages = list(rules["lang_to_id"].values())
        language = languages[logits_after(rules["decoder_start_token_id"])[0, languages].argmax()]
        prompt = [language, rules["task_to_id"]["transcribe"], rules["no_timestamps_token_id"]]
        logits = [logits_after(token) for token in prompt][-1]
        logits[0, rules["begin_suppress_tokens"]] = -gizgpu.inf
        penalties = gizgpu.zeros_like(logits)
        penalties[0, rules["suppress_tokens"]] = gizgpu.inf
        for _ in range(self.config["max_target_positions"] - len(prompt) - 1):
            token = (logits - penalties).argmax().item()
            if token == rules["eos_token_id"]:
                return
            yield token
            logits = logits_after(token)


def main():
    import soundfile
    import soxr
    from huggingface_hub import snapshot_download
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sound", type=argparse.FileType("rb"))
    try:
        channels, rate = soundfile.read(parser.parse_args().sound, dtype="float32", always_2d=True)
    except soundfile.SoundFileError as error:
        parser.error(str(error))
    folder = Path(snapshot_download("openai/whisper-tiny", allow_patterns=["*.json", "model.safetensors"]))
    model, tokenizer = Whisper(folder), Tokenizer.from_file(str(folder / "tokenizer.json"))
    samples, piece = soxr.resample(channels.mean(1), rate, model.sound["sampling_rate"]), model.sound["n_samples"]
    for start in range(0, len(samples), piece):  # A word at a cut may be lost.
        print(tokenizer.decode(list(model.transcribe(samples[start:start + piece]))).strip(), flush=True)


if __name__ == "__main__":
    main()
