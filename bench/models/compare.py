"""Compares the examples embed and generate with Hugging Face's own libraries, on the same files.

It needs torch, transformers and sentence-transformers, and exits with 1 if anything differs by more than its bound.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy
import torch
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

TEXTS = [
    "The quick brown fox jumps over the lazy dog.",
    "",
    "Ça déjà été naïve: Ångström, Straße, İstanbul, ΟΔΥΣΣΕΥΣ, Việt Nam, e\u0301 and ﬁne.",
    "東京は日本の首都です。我爱北京天安门。한국어 문장도 있습니다.",
    "Привет, мир! مرحبا بالعالم שלום עולם नमस्ते दुनिया สวัสดี",
    "Emoji 🙂🚀, a family 👨‍👩‍👧‍👦, a flag 🇯🇵, thumbs 👍🏽 and ❤️",
    "for (int i = 0; i < n; ++i) { total += a[i] * 0x1F; }  // $HOME/~user `x` ^_^",
    "   runs    of\t\tspaces \u00a0\u2003\u3000 and a tail   ",
    "It's 3.14159, isn't it? They'RE 1,000,000 or ²³ ½ ٣٤ — “quoted” … we'll see",
    "control\x01\x7f\u200b\u00ad\ufffd characters and a private one \ue000",
    "special [SEP] [MASK] <|im_start|>user<|im_end|> <|endoftext|> tokens",
    "a" * 300 + " pneumonoultramicroscopicsilicovolcanoconiosis",
    "A line that is longer than the model reads. " * 40,
]
PROMPTS = [
    "The capital of France is",
    "def fibonacci(n):\n    \"\"\"Returns the n-th number.\"\"\"\n\n",
    "Once upon a time, in a café in 東京,",
    "<|im_start|>user\nWhy is the sky blue?<|im_end|>\n<|im_start|>assistant\n",
    "1, 1, 2, 3, 5, 8, 13,\r\n\r\n  21,",
]
NEW_TOKENS = 64
GREEDY = ("--temperature", 0, "--repetition-penalty", 1, "--ignore-end", "--tokens", NEW_TOKENS)


class Comparison:
    def __init__(self, options, folder):
        self.options, self.folder, self.all_hold = options, folder, True

    def run(self, name, model, *words):
        """Gives the lines of ids that the example prints."""
        command = [self.options.bin / f"example_{name}", "--model", model, "--dtype", "f32", *map(str, words)]
        environment = os.environ | {"GIZLANG_DEVICE": self.options.device}
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        if result.returncode != 0:
            sys.exit(result.stderr.strip())
        return [list(map(int, line.split())) for line in result.stdout.splitlines()]

    def report(self, holds, text):
        print("ok    " if holds else "FAILS ", text, flush=True)
        self.all_hold &= bool(holds)

    def same_ids(self, what, texts, ours, theirs):
        differing = [text for text, a, b in zip(texts, ours, theirs, strict=True) if a != b]
        self.report(not differing, f"{what}: the same for {len(texts) - len(differing)} of {len(texts)} texts")
        for text in differing[:5]:
            print("       ", ascii(text[:200]))

    def within(self, what, ours, theirs, bound):
        error = numpy.abs(numpy.array(ours) - numpy.array(theirs)).max()
        self.report(error <= bound, f"{what}: the largest difference is {error:.1e}, of {bound:.0e} allowed")

    def embed(self, model):
        from sentence_transformers import SentenceTransformer

        peer = SentenceTransformer(model, device="cpu").float()
        lines, vectors = self.folder / "lines.txt", self.folder / "vectors.npy"
        lines.write_text("\n".join(TEXTS), encoding="utf-8")
        prompt = peer.prompts.get(peer.default_prompt_name, "")
        theirs = peer.tokenizer([prompt + text for text in TEXTS], truncation=True, max_length=peer.max_seq_length)["input_ids"]
        self.same_ids("embed's token ids", TEXTS, self.run("embed", model, "--ids", lines), theirs)
        self.run("embed", model, "--out", vectors, lines)
        self.within("embed's vectors", numpy.load(vectors), peer.encode(TEXTS), 1e-4)

    def generate(self, model):
        peer = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32).eval()
        # AutoTokenizer may replace the splitting that tokenizer.json has, and that the model was trained with.
        tokenizer = PreTrainedTokenizerFast.from_pretrained(model)
        texts = [text for text in TEXTS + PROMPTS if text and len(tokenizer.encode(text)) < peer.config.max_position_embeddings]
        ours = [self.run("generate", model, "--ids", "--tokens", 0, text)[0] for text in texts]
        self.same_ids("generate's token ids", texts, ours, [tokenizer.encode(text) for text in texts])
        if tokenizer.chat_template:
            ours = [self.run("generate", model, "--ids", "--tokens", 0, "--chat", text)[0] for text in texts]
            chats = [[{"role": "user", "content": text}] for text in texts]
            theirs = tokenizer.apply_chat_template(chats, add_generation_prompt=True, return_dict=False)
            self.same_ids("generate's token ids with --chat", texts, ours, theirs)

        file, our_tokens, their_tokens, our_logits, their_logits = self.folder / "logits.npy", [], [], [], []
        for text in PROMPTS:
            prompt, made = self.run("generate", model, *GREEDY, "--ids", "--logits", file, text)
            # Each of our tokens is their greedy choice after the ones before, so their own decoding gives the same.
            with torch.no_grad():
                logits = peer(torch.tensor([prompt + made[:-1]])).logits[0, len(prompt) - 1 :]
            our_tokens.append(made)
            their_tokens.append(logits.argmax(-1).tolist() if len(made) == NEW_TOKENS else None)
            our_logits.append(numpy.load(file)[0])
            their_logits.append(logits[0].numpy())
        self.within("generate's logits", our_logits, their_logits, 1e-3)
        self.same_ids(f"generate's {NEW_TOKENS} greedy tokens", PROMPTS, our_tokens, their_tokens)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path(__file__).resolve().parent / "../../build/bin")
    parser.add_argument("--device", default="auto", help="for our side; theirs is the processor")
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2", help='a folder, a name, or ""')
    parser.add_argument("--decoder", nargs="*", default=["HuggingFaceTB/SmolLM2-135M-Instruct"], help="folders or names")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        comparison = Comparison(options, Path(folder))
        if options.encoder:
            comparison.embed(options.encoder)
        for decoder in filter(None, options.decoder):
            print(decoder)
            comparison.generate(decoder)
    sys.exit(0 if comparison.all_hold else 1)


if __name__ == "__main__":
    main()
