"""Copies a model with fewer bytes, for a machine that cannot download it. It needs torch and safetensors."""

import argparse
import json
import re
import shutil
from pathlib import Path

from safetensors.torch import load_file, save_file


def rewrite(file, change):
    value = json.loads(file.read_text(encoding="utf-8"))
    change(value)
    file.write_text(json.dumps(value))


def keep_tokens(tokenizer, count):
    model = tokenizer["model"]
    vocabulary = model["vocab"] = {token: number for token, number in model["vocab"].items() if number < count}
    tokenizer["added_tokens"] = [token for token in tokenizer["added_tokens"] if token["id"] < count]
    if "merges" in model:
        pairs = [merge.split(" ") if isinstance(merge, str) else merge for merge in model["merges"]]
        model["merges"] = [[a, b] for a, b in pairs if a in vocabulary and b in vocabulary and a + b in vocabulary]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a folder with one model.safetensors")
    parser.add_argument("target", type=Path, help="a new folder")
    parser.add_argument("--layers", type=int, required=True, help="keep the first so many")
    parser.add_argument("--vocabulary", type=int, required=True, help="keep the first so many tokens")
    parser.add_argument("--half", action="store_true", help="store f16")
    options = parser.parse_args()

    shutil.copytree(options.source, options.target, ignore=shutil.ignore_patterns("*.safetensors"))
    weights = {}
    for name, tensor in load_file(options.source / "model.safetensors").items():
        layer = re.search(r"layers?\.(\d+)\.", name)
        if (layer and int(layer[1]) >= options.layers) or not tensor.is_floating_point():
            continue
        if re.search("embed_tokens|lm_head|word_embeddings", name):
            tensor = tensor[: options.vocabulary].clone()
        weights[name] = tensor.half() if options.half else tensor
    save_file(weights, options.target / "model.safetensors", {"format": "pt"})
    rewrite(options.target / "config.json",
            lambda config: config.update(num_hidden_layers=options.layers, vocab_size=options.vocabulary))
    rewrite(options.target / "tokenizer.json", lambda tokenizer: keep_tokens(tokenizer, options.vocabulary))


if __name__ == "__main__":
    main()
