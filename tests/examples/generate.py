"""The example generate, on a tiny model."""

import json
import os
import re
import subprocess
import sys

import reference
from lavapipe import use_lavapipe
from programs import SOURCE, main
from tiny_models import BYTE_PAIRS, LLAMA, ExampleTest, change_json, enlarge_llama, read_npy, write_json

PROMPT = "then the cat's café"
BILLION = SOURCE / "examples/generate/llama-3.2-1b.json"
NO_MORE_WORK = "after the first token: 0 kernels compiled or loaded, 0 tuned, 0 buffers allocated"


class GenerateTest(ExampleTest):
    name = "generate"
    config = LLAMA

    def ids(self, *words, **options):
        """The prompt's, and then the new ones."""
        return [list(map(int, line.split())) for line in self.example("--ids", *words, **options).stdout.splitlines()]

    def expect_the_reference(self, *words, text=PROMPT, count=12, tolerance=1e-4):
        prompt, made = self.ids(text, "--tokens", count, "--logits", "logits.npy", *words)
        model = reference.Decoder(self.weights, self.config)
        logits = model.advance(prompt)
        self.assert_close(read_npy(self.folder / "logits.npy"), [logits], tolerance)
        self.assertEqual(len(made), count)
        for token in made:  # Rounding may decide between two that are nearly as likely.
            self.assertGreaterEqual(logits[token], max(logits) - 2 * tolerance)
            logits = model.advance([token])

    def memory(self, *words):
        """In MiB: the weights and the cache, the most taken from the device, and the most that the process held."""
        command = [self.program, "--model", self.model, "x", "--ids", "--tokens", "3", *words]
        with subprocess.Popen(command, env=self.environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
            log = run.stderr.read()
            _, status, usage = os.wait4(run.pid, 0)
        self.assertEqual(status, 0, log)
        peak, model = map(float, re.search(r"peak memory ([\d.]+) MiB, for ([\d.]+)", log).groups())
        return model, peak, usage.ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10)


class Generate(GenerateTest):
    def tokens(self, text, *words):
        return " ".join(BYTE_PAIRS[number] for number in self.ids(text, "--tokens", 0, *words)[0])

    def test_text_becomes_byte_pairs(self):
        for text, tokens in {
            "the the": "t he Ġthe",
            "aaaaaaa": "aaaa aa a",
            "a    the\n": "a ĠĠ Ġ Ġthe Ċ",
            "it's 12 é": "i t 's Ġ 1 2 Ġ Ã©",
            "🙂": "ð Ł Ļ Ĥ",
            "a<|im_end|>a<|im": "a <|im_end|> a < | i m",
        }.items():
            self.assertEqual(self.tokens(text), "<s> " + tokens)
        self.assertEqual(self.tokens("a" * 1024), "<s>" + " aaaa" * 256)
        self.assertRegex(self.tokens("x", "--chat"), r"^<s> <\|im_start\|> u s e r Ċ x <\|im_end\|> Ċ <\|im_start\|> a s")

    def test_a_tokenizer_may_split_by_its_own_pattern_and_keep_whole_words(self):
        file = self.model / "tokenizer.json"
        change_json(file, "pre_tokenizer", "pretokenizers", to=[
            {"type": "Split", "pattern": {"Regex": r"\p{N}{1,2}"}, "behavior": "Isolated", "invert": False},
            {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False}])
        change_json(file, "model", "merges", to=[["1", "2"]])
        change_json(file, "model", "ignore_merges", to=True)
        change_json(file, "normalizer", to={"type": "NFC"})
        self.assertEqual(self.tokens("he1212hehe1e\u0301"), "<s> he 12 12 h e h e 1 Ã©")

    def test_greedy_tokens_and_logits_are_right(self):
        self.expect_the_reference(count=40)

    def test_a_long_prompt_goes_in_parts(self):
        self.expect_the_reference(text="".join(chr(98 + at * at % 23) for at in range(540)), count=3)

    def test_16_bits_are_near_and_clean_on_the_check_device(self):
        self.expect_the_reference("--dtype", "f16", "--device", "check:sm_90", count=3, tolerance=0.02)

    def test_quantized_weights_are_near(self):
        self.expect_the_reference("--quantize", 8, tolerance=0.1)
        self.expect_the_reference("--quantize", 4, tolerance=1.5)
        self.expect_the_reference("--quantize", 8, "--round-activations", tolerance=0.2)

    def test_text_is_streamed_up_to_the_end_token(self):
        _, made = self.ids(PROMPT, "--tokens", 12)
        end = next(at for at in range(5, 12) if made[at] not in made[:at])
        write_json(self.model / "generation_config.json", {"eos_token_id": [made[end]]})
        spelling = "".join(BYTE_PAIRS[number] for number in made[:end])
        text = bytes(BYTE_PAIRS.index(letter) for letter in spelling).decode(errors="surrogateescape")
        result = self.example(PROMPT)
        self.assertEqual(result.stdout.splitlines(), (PROMPT + text + "\n").splitlines())
        self.assertRegex(result.stderr, rf"loaded in [\d.]+ s.*\n.*peak memory [\d.]+ MiB.*\n{end + 1} tokens at [\d.]+ tokens/s")
        self.assertEqual(self.ids(PROMPT, "--tokens", 12, "--ignore-end")[1], made)

    def test_a_seed_decides_the_draws(self):
        first, again, other = (self.ids(PROMPT, "--tokens", 20, "--temperature", 1, "--seed", seed) for seed in [5, 5, 6])
        self.assertEqual(first, again)
        self.assertNotEqual(first, other)
        self.assertEqual(self.ids(PROMPT, "--temperature", 9, "--top-k", 1), self.ids(PROMPT))

    def test_draws_follow_the_tempered_softmax_of_the_likeliest(self):
        prompt, made = self.ids(PROMPT, "--tokens", 300, "--temperature", 0.25, "--top-k", 4)
        model, ranks, expected = reference.Decoder(self.weights), [], []
        for last, token in zip([prompt, *([token] for token in made)], made):
            logits = model.advance(last)
            likeliest = sorted(logits, reverse=True)[:4]
            ranks.append(likeliest.index(logits[token]))
            expected.append(reference.softmax([logit / 0.25 for logit in likeliest]))
        for rank, chances in enumerate(zip(*expected)):
            deviation = sum(chance * (1 - chance) for chance in chances) ** 0.5
            self.assertLess(abs(ranks.count(rank) - sum(chances)), 4 * deviation, rank)

    def test_steps_compile_tune_and_allocate_nothing(self):
        log = self.example(PROMPT, "--tokens", 9, "--profile", "--temperature", 1, GIZLANG_TUNE="on").stderr
        self.assertIn(NO_MORE_WORK, log)
        self.assertRegex(log, r" 16 +\d+  giz\.sdpa")

    def test_converting_and_joining_weights_takes_no_second_copy(self):
        *_, when_tiny = self.memory()
        enlarge_llama(self.model, LLAMA | {"vocab_size": len(BYTE_PAIRS), "intermediate_size": 400_000})
        model, peak, held = self.memory()
        self.assertGreater(model, 290)
        self.assertLess(peak, 1.1 * model)
        self.assertLess(held - when_tiny, 1.2 * model)

    def test_random_weights_need_only_a_configuration(self):
        config = (self.model / "config.json").rename(self.folder / "any.json")
        prompt, made = self.ids("ab", "--random-weights", config, "--tokens", 8)
        self.assertEqual((prompt, len(made)), ([97, 98], 8))
        self.assertGreater(len(set(made)), 1)

    def test_the_context_bounds_the_prompt_and_the_answer(self):
        change_json(self.model / "config.json", "max_position_embeddings", to=10)
        self.assert_one_line(self.example("x" * 9, status=1), "10 tokens", "Shorten")
        result = self.example("x" * 6, "--ids")
        self.assertEqual(len(result.stdout.split()), 10)
        self.assertIn("is full", result.stderr)

    def test_a_model_that_does_not_fit_is_refused_before_it_loads(self):
        result = self.example("x", "--random-weights", BILLION, status=1, GIZLANG_MEMORY_LIMIT="100M")
        self.assert_one_line(result, "need 2365 MiB", "room for 100", "--quantize 4")

    def test_what_we_lack_is_named(self):
        for name, path, value in [
            ("config.json", ["model_type"], "gpt2"),
            ("config.json", ["mlp_bias"], True),
            ("config.json", ["rope_scaling", "rope_type"], "yarn"),
            ("config.json", ["num_key_value_heads"], 3),
            ("tokenizer.json", ["model", "byte_fallback"], True),
            ("tokenizer.json", ["pre_tokenizer", "type"], "Metaspace"),
            ("tokenizer.json", ["model", "merges"], ["x y"]),
        ]:
            with self.subTest(path):
                whole = (self.model / name).read_bytes()
                change_json(self.model / name, *path, to=value)
                result = self.example("x", status=1)
                (self.model / name).write_bytes(whole)
                self.assert_one_line(result, f"{name}: {'.'.join(path)}")

    def test_bad_input_is_named(self):
        self.assert_one_line(self.example("caf\udce9", status=1), "the prompt is not UTF-8")
        self.assert_one_line(self.example("x", "--quantize", 3, status=1), "8 or 4")
        self.assert_one_line(self.example("x", "--temperature=nan", status=2), "--temperature")
        self.assert_one_line(self.example("", "--random-weights", self.model / "config.json", status=1), "no tokens")
        self.assert_one_line(self.example("x", "--logits", self.model / "config.json", status=1), "destroy")
        self.assert_one_line(self.example("x", "--logits", "absent/x.npy", status=1), "no folder absent")
        self.assert_one_line(self.example("x", "--logits", "x.npy", "--tokens", 0, status=1), "--tokens 1")
        self.assert_one_line(self.example("- x", status=2), "after --")
        (self.model / "layers.safetensors").unlink()
        self.assert_one_line(self.example("x", status=1), "layers.safetensors", "No such file")


class OnWebGpu(GenerateTest):
    def test_greedy_tokens_and_logits_are_right(self):
        use_lavapipe(self)
        self.expect_the_reference("--device", "webgpu")


class OnGpu(GenerateTest):
    def setUp(self):
        super().setUp()
        self.use_a_gpu()

    def test_greedy_tokens_and_logits_are_right(self):
        self.expect_the_reference()
        self.expect_the_reference("--dtype", "f16", tolerance=0.02)

    def test_steps_of_a_billion_weights_compile_tune_and_allocate_nothing(self):
        self.assertIn(NO_MORE_WORK, self.example("x", "--random-weights", BILLION, "--tokens", 9, "--profile").stderr)

    def test_a_billion_weights_take_little_more_than_their_own_room(self):
        *_, when_tiny = self.memory()
        enlarge_llama(self.model, json.loads(BILLION.read_text()))
        model, peak, held = self.memory()
        self.assertGreater(model, 2350)
        self.assertLess(peak, 1.1 * model)
        self.assertLess(held - when_tiny, 0.2 * model)


if __name__ == "__main__":
    main()
