"""The examples resnet and whisper against transformers, on tiny random models."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest

import gizgpu

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
EXAMPLES = Path(__file__).resolve().parents[2] / "examples/python"


@pytest.fixture(autouse=True)
def on_a_fast_device(gpu, cpu):
    gizgpu.set_default_device(cpu if gpu.kind == "check" else gpu)
    torch.manual_seed(0)
    with torch.no_grad():
        yield
    gizgpu.set_default_device(gpu)


def test_resnet(tmp_path):
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16, 32], depths=[1, 2], num_labels=5)
    theirs = transformers.ResNetForImageClassification(config)
    for name, value in theirs.state_dict().items():
        if "normalization" in name and value.is_floating_point():
            value.uniform_(0.5, 1.5)
    theirs.eval().save_pretrained(tmp_path)
    pixels = torch.randn(2, 3, 20, 24)
    ours = runpy.run_path(EXAMPLES / "resnet.py")["ResNet"](tmp_path)
    np.testing.assert_allclose(ours(gizgpu.asarray(pixels.movedim(1, -1))).to_numpy(), theirs(pixels).logits, rtol=1e-4)


def test_whisper(tmp_path):
    sizes = {f"{part}_{name}": size for part in ("encoder", "decoder")
             for name, size in (("layers", 2), ("attention_heads", 2), ("ffn_dim", 32))}
    config = transformers.WhisperConfig(vocab_size=30, d_model=16, max_source_positions=50, max_target_positions=8, pad_token_id=0,
                                        bos_token_id=0, eos_token_id=0, decoder_start_token_id=1, init_std=0.2, **sizes)
    theirs, listener = transformers.WhisperForConditionalGeneration(config), transformers.WhisperFeatureExtractor(chunk_length=1)
    theirs.eval().save_pretrained(tmp_path)
    settings = listener.to_dict() | {"mel_filters": listener.mel_filters.T.tolist()}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    ours = runpy.run_path(EXAMPLES / "whisper.py")["Whisper"](tmp_path)

    samples, tokens = torch.randn(12000).numpy(), [1, 7, 3, 9]
    features = listener(samples, sampling_rate=16000, return_tensors="pt").input_features
    np.testing.assert_allclose(ours.log_mel(samples).to_numpy(), features.mT, atol=1e-3)
    logits_after = ours.decoder(ours.encode(ours.log_mel(samples)))
    wanted = theirs(features, decoder_input_ids=torch.tensor([tokens])).logits[0]
    np.testing.assert_allclose([logits_after(token)[0].to_numpy() for token in tokens], wanted, atol=1e-3)
