"""generate with many prompts at once."""

import json
import random

import reference
from decoder_families import FamilyTest
from generate import NO_MORE_WORK
from programs import main
from tiny_models import BYTE_PAIRS, FAMILIES, read_npy, write_json

DRAWING = ("--temperature", 1, "--top-k", 20, "--top-p", 0.9, "--repetition-penalty", 1.2)


def some_prompts(count, longest):
    numbers = random.Random(count)
    return ["".join(numbers.choices("bcdfg", k=numbers.randint(1, longest))) for _ in range(count)]


class BatchTest(FamilyTest):
    def answers(self, prompts, *words):
        """For each: its ids, its answer's, and the logits between them."""
        (self.folder / "prompts.txt").write_text("\n".join(prompts))
        lines = self.ids("--prompts", "prompts.txt", "--logits", "logits.npy", *words)
        return list(zip(lines[::2], lines[1::2], read_npy(self.folder / "logits.npy")))

    def expect_each_as_the_reference(self, prompts, *words, count=10, ends=(), tolerance=1e-4):
        answers = self.answers(prompts, "--tokens", count, *words)
        self.assertEqual([bytes(prompt[1:]).decode() for prompt, *_ in answers], prompts)
        for prompt, made, first_logits in answers:
            model = reference.Decoder(self.weights, self.config)
            logits = model.advance(prompt)
            self.assert_close([first_logits], [logits], tolerance)
            self.assertEqual(len(made), next((at + 1 for at, token in enumerate(made) if token in ends), count))
            for token in made:
                self.assertGreaterEqual(logits[token], max(logits) - 2 * tolerance)
                logits = model.advance([token])
        return answers

    def expect_the_same_alone_and_among_100_others(self, *words):
        prompts = list(dict.fromkeys(some_prompts(130, 40)))[:101]
        write_json(self.model / "generation_config.json", {"eos_token_id": list(range(0, 256, 16))})
        words = (*words, "--batch-invariant", "--tokens", 12, *DRAWING)
        together = self.answers(prompts, *words)
        self.assertEqual(len(together), 101)
        self.assertEqual(self.answers(prompts[::-1], *words, "--batch", 6)[::-1], together)
        for at in [0, 100]:
            self.assertEqual(self.answers([prompts[at]], *words), [together[at]])


class Batches(BatchTest):
    def test_prompts_start_as_others_end(self):
        ends = list(range(0, 256, 6))
        write_json(self.model / "generation_config.json", {"eos_token_id": ends})
        answers = self.expect_each_as_the_reference(some_prompts(9, 30), "--batch", 3, ends=ends)
        self.assertGreater(len({len(made) for _, made, _ in answers}), 2)

    def test_they_wait_for_pages_and_use_those_of_others(self):
        self.expect_each_as_the_reference(some_prompts(5, 35), "--cache-tokens", 80)
        self.assert_one_line(self.example("x" * 30, "--cache-tokens", 20, status=1), "--cache-tokens", "287")

    def test_a_prompt_may_lie_in_two_parts(self):
        prompts = some_prompts(40, 40)
        self.assertGreater(sum(map(len, prompts)), 600)
        together, apart = (self.answers(prompts, "--tokens", 2, "--batch", rows) for rows in [40, 1])
        for (_, made, logits), (_, alone, want) in zip(together, apart):
            self.assertEqual(made, alone)
            self.assert_close([logits], [want], 1e-4)

    def test_windows_and_experts_are_clean_on_the_check_device(self):
        for name in ["qwen3", "granitemoe"]:
            with self.subTest(name):
                self.become(FAMILIES[name])
                self.expect_each_as_the_reference(some_prompts(3, 20), "--device", "check:sm_90", count=3)

    def test_a_prompt_gives_the_same_alone_and_among_100_others(self):
        for name in ["qwen3", "granitemoe"]:
            with self.subTest(name):
                self.become(FAMILIES[name])
                self.expect_the_same_alone_and_among_100_others()

    def test_each_repetition_of_a_prompt_draws_anew(self):
        answers = self.answers(["b"] * 3, "--tokens", 8, *DRAWING)
        self.assertEqual(len({tuple(made) for _, made, _ in answers}), 3)

    def test_steps_compile_tune_and_allocate_nothing(self):
        (self.folder / "prompts.txt").write_text("b\nc\nd")
        self.assertIn(NO_MORE_WORK, self.example("--prompts", "prompts.txt", "--tokens", 5, "--profile").stderr)

    def test_each_answer_is_a_line_of_json(self):
        (_, first, _), (_, second, _) = self.answers(["b", "c"], "--tokens", 40)
        end = next(token for token in first[5:] if token not in second)
        write_json(self.model / "generation_config.json", {"eos_token_id": end})
        (self.folder / "saved.txt").write_bytes("\ufeffb\r\n \r\nc\r\n\r\n".encode())
        printed = self.example("--prompts", "saved.txt", "--tokens", 40).stdout.split("\n")
        texts = [bytes(BYTE_PAIRS.index(letter) for token in made for letter in BYTE_PAIRS[token]).decode(errors="replace")
                 for made in [first[: first.index(end)], second]]
        self.assertEqual(list(map(json.loads, printed[:-1])), [{"line": 1, "text": texts[0], "ended": True},
                                                               {"line": 3, "text": texts[1], "ended": False}])

    def test_bad_input_is_named(self):
        for text, parts in [(b"\n", ["no prompt"]), (b"b\n" + b"x" * 700, ["line 2 of prompts.txt", "Shorten"]),
                            (b"b\ncaf\xe9", ["prompts.txt", "UTF-8"])]:
            (self.folder / "prompts.txt").write_bytes(text)
            self.assert_one_line(self.example("--prompts", "prompts.txt", status=1), *parts)
        self.assert_one_line(self.example("--prompts", "prompts.txt", "--logits", "prompts.txt", status=1), "destroy")
        self.assert_one_line(self.example("x", "--prompts", "prompts.txt", status=2), "not both")
        self.assert_one_line(self.example(status=2), "the prompt is missing")


class OnGpu(BatchTest):
    def setUp(self):
        super().setUp()
        self.use_a_gpu()

    def test_each_family_is_right_and_invariant(self):
        for name in ["qwen3", "granitemoe"]:
            with self.subTest(name):
                self.become(FAMILIES[name])
                self.expect_each_as_the_reference(some_prompts(5, 30), "--batch", 3, "--ignore-end")
                self.expect_the_same_alone_and_among_100_others("--dtype", "bf16")


if __name__ == "__main__":
    main()
