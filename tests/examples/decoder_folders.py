"""What generate makes of the settings in a model's files. The right values are those of transformers 5.27."""

import json

import reference
from generate import NO_MORE_WORK, PROMPT, GenerateTest
from programs import main
from tiny_models import BYTE_PAIRS, LLAMA, WIDTH, change_json, llama_shapes, save_weights, write_json, write_weights

GENERATION, TOKENIZER = "generation_config.json", "tokenizer_config.json"
TABLE, HEAD = "model.embed_tokens.weight", "lm_head.weight"
# A template is known by its exact text. These are the plainest of ChatML and of Llama 3.
CHATML = ("{% for message in messages %}{{'<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>' + "
          "'\n'}}{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}")
LLAMA_3 = ("{% set loop_messages = messages %}{% for message in loop_messages %}{% set content = '<|start_header_id|>' + "
           "message['role'] + '<|end_header_id|>\n\n'+ message['content'] | trim + '<|eot_id|>' %}{% if loop.index0 == 0 %}"
           "{% set content = bos_token + content %}{% endif %}{{ content }}{% endfor %}{% if add_generation_prompt %}"
           "{{ '<|start_header_id|>assistant<|end_header_id|>\n\n' }}{% endif %}")


class DecoderFolders(GenerateTest):
    def spelling(self, text, *words):
        return [BYTE_PAIRS[number] for number in self.ids(text, "--tokens", 0, *words)[0]]

    def store(self, weights):
        (self.model / "model.safetensors.index.json").unlink(missing_ok=True)
        save_weights(self.model / "model.safetensors", weights)

    def make_it_say(self, token):
        """Its layers add nothing to embeddings that are all alike, and only that token's logit is not zero."""
        weights = {name: [[0] * len(rows[0])] * len(rows) if "_proj" in name else rows
                   for name, rows in self.weights.items()}
        self.store(weights | {TABLE: [[1] * WIDTH] * len(BYTE_PAIRS),
                              HEAD: [[int(other == token)] * WIDTH for other in BYTE_PAIRS]})

    def test_a_single_file_wins_over_an_old_index(self):
        shapes = llama_shapes(LLAMA | {"vocab_size": len(BYTE_PAIRS)})
        self.weights = write_weights(self.model / "model.safetensors", shapes)
        self.expect_the_reference(count=2)

    def test_a_stored_head_that_differs_is_not_tied(self):
        change_json(self.model / "config.json", "tie_word_embeddings", to=True)
        self.expect_the_reference(count=2)

    def test_either_of_a_tied_pair_stands_for_both(self):
        change_json(self.model / "config.json", "tie_word_embeddings", to=True)
        self.weights[HEAD] = self.weights[TABLE]
        for left_out in [None, TABLE, HEAD]:
            self.store({name: rows for name, rows in self.weights.items() if name != left_out})
            self.expect_the_reference(count=2)
        self.store({name.removeprefix("model."): rows for name, rows in self.weights.items() if name != HEAD})
        self.expect_the_reference(count=2)

    def test_the_ropes_entries_rank_as_in_transformers(self):
        scaling, original = LLAMA["rope_scaling"], "original_max_position_embeddings"
        for entries in [{"rope_parameters": {"rope_type": "default", "rope_theta": 5.0}},
                        {"rope_scaling": {}, "rope_theta": 5.0, "rope_parameters": scaling | {"rope_theta": 1000}},
                        {"rope_scaling": scaling | {"type": "default"}},
                        {"rope_scaling": scaling | {original: 8}, original: 64}]:
            with self.subTest(entries), self.changed("config.json", **entries):
                self.expect_the_reference(count=2)

    def test_a_split_pattern_is_onigurumas(self):
        for pattern, text, want in [("[a-z&&[^e]]+", "he", "h e"), (r"\h", "he", "h e"), ("(?=e)", "he", "h e"),
                                    ("^h", "he\nhe", "h e Ċ h e"), ("e{,1}+h", "hehe", "h e h e")]:
            change_json(self.model / "tokenizer.json", "pre_tokenizer", "pretokenizers", to=[
                {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False},
                {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False}])
            self.assertEqual(self.spelling(text)[1:], want.split(), pattern)

    def test_there_may_be_thousands_of_added_tokens(self):
        file, first = self.model / "tokenizer.json", len(BYTE_PAIRS)
        change_json(file, "added_tokens", to=json.loads(file.read_text())["added_tokens"] + [
            {"id": first + at, "content": f"<|reserved_special_token_{at}|>", "special": True} for at in range(2000)])
        change_json(self.model / "config.json", "vocab_size", to=first + 2000)
        self.assertEqual(self.ids("a<|reserved_special_token_1999|>", "--tokens", 0)[0][1:], [97, first + 1999])

    def test_an_added_token_may_take_the_spaces_beside_it(self):
        for side, want in [("lstrip", "a <|im_end|> Ġ b"), ("rstrip", "a Ġ Ċ <|im_end|> b")]:
            change_json(self.model / "tokenizer.json", "added_tokens", 2, to={
                "id": BYTE_PAIRS.index("<|im_end|>"), "content": "<|im_end|>", "special": True, side: True})
            self.assertEqual(self.spelling("a \n<|im_end|> b")[1:], want.split())

    def test_gpt2s_tokenizer_class_says_whether_a_space_goes_first(self):
        with self.changed(TOKENIZER, tokenizer_class="GPT2Tokenizer", add_prefix_space=True):
            self.assertEqual(self.spelling("the"), ["<s>", "Ġthe"])

    def test_a_chat_is_in_the_models_own_template(self):
        chatml = self.spelling("<|im_start|>user\n %d {{1}}<|im_end|>\n<|im_start|>assistant\n")[1:]
        with self.changed(TOKENIZER, chat_template=CHATML, bos_token="<s>"):
            self.assertEqual(self.spelling(" %d {{1}}", "--chat"), chatml)
        write_json(self.model / TOKENIZER, {"bos_token": "<s>", "chat_template": [
            {"name": "tool_use", "template": CHATML}, {"name": "default", "template": LLAMA_3}]})
        self.assertEqual(self.spelling("\x1f q\u3000\n", "--chat"), self.spelling(
            "<|start_header_id|>user<|end_header_id|>\n\nq<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n"))
        (self.model / "chat_template.jinja").write_bytes(f"{CHATML}\n".replace("\n", "\r\n").encode())
        self.assertEqual(self.spelling(" %d {{1}}", "--chat"), chatml)

    def test_a_template_that_differs_at_all_is_refused(self):
        for template in ["", "{{ messages[0].content }}", CHATML.replace("assistant", "Assistant"), CHATML + "\n\n", " " + CHATML]:
            with self.subTest(template), self.changed(TOKENIZER, chat_template=template):
                self.assert_one_line(self.example("q", "--chat", status=1), "chat_template", "Qwen 3", "into the prompt")
                self.assertEqual(self.spelling("q"), ["<s>", "q"])

    def test_a_chat_stops_at_the_end_of_its_turn(self):
        write_json(self.model / GENERATION, {"eos_token_id": BYTE_PAIRS.index("<s>")})
        self.make_it_say("<|im_end|>")
        self.assertEqual(len(self.ids("q", "--tokens", 5)[1]), 5)
        for entries in [{}, {"chat_template": CHATML}, {"chat_template": LLAMA_3, "eos_token": "<|im_end|>"}]:
            with self.subTest(entries), self.changed(TOKENIZER, **entries):
                self.assertEqual(self.example("q", "--chat", "--tokens", 5).stdout, "\n")

    def test_the_model_says_how_tokens_are_drawn_unless_a_flag_does(self):
        greedy = self.ids(PROMPT, "--tokens", 20)
        drawn = self.ids(PROMPT, "--tokens", 20, "--temperature", 2, "--top-k", 50)
        self.assertNotEqual(greedy, drawn)
        with self.changed(GENERATION, do_sample=True, temperature=2, max_new_tokens=20):
            self.assertEqual(self.ids(PROMPT), drawn)
            self.assertEqual(self.ids(PROMPT, "--temperature", 0), greedy)
            self.assertEqual(self.ids(PROMPT, "--top-p", 0), greedy)
            self.assertEqual(self.ids(PROMPT, "--min-p", 1), greedy)
        with self.changed(GENERATION, do_sample=True, temperature=2, min_p=1, max_new_tokens=20):
            self.assertEqual(self.ids(PROMPT), greedy)
        with self.changed(GENERATION, temperature=2, min_p=0.5, max_length=len(greedy[0]) + 20):
            self.assertEqual(self.ids(PROMPT), greedy)

    def test_draws_come_from_the_whole_nucleus_and_from_no_other_token(self):
        write_json(self.model / GENERATION, {"do_sample": True, "temperature": 0.5, "top_k": 0, "top_p": 0.4})
        prompt, made = self.ids(PROMPT, "--tokens", 60)
        model, were_last = reference.Decoder(self.weights), 0
        for last, token in zip([prompt, *([token] for token in made)], made):
            chances = reference.softmax([logit / 0.5 for logit in model.advance(last)])
            before = sum(chance for chance in chances if chance > chances[token])
            self.assertLess(before, 0.4 + 1e-4)
            were_last += before > 0 and before + chances[token] > 0.4
        self.assertGreater(were_last, 0)

    def test_a_repetition_penalty_counts_the_prompt_and_the_answer(self):
        prompt, plain = self.ids(PROMPT, "--tokens", 60)
        write_json(self.model / GENERATION, {"repetition_penalty": 1.5})
        model, text = reference.Decoder(self.weights), list(prompt)
        for step in range(60):
            logits = [min(logit * 1.5, logit / 1.5) if token in text else logit
                      for token, logit in enumerate(model.advance(text[-1:] if step else prompt))]
            text.append(logits.index(max(logits)))
        self.assertNotEqual(text, prompt + plain)
        self.assertEqual(sum(self.ids(PROMPT, "--tokens", 60), []), text)
        self.assertIn(NO_MORE_WORK, self.example(PROMPT, "--tokens", 4, "--profile").stderr)

    def test_overflow_is_an_error_whenever_it_comes(self):
        prompt, made = self.ids(PROMPT, "--tokens", 3, "--dtype", "f16")
        self.assertNotIn(made[1], prompt)
        for token, printed in [(prompt[1], []), (made[1], prompt + made[:2])]:
            table = [[1e5] * WIDTH if at == token else row for at, row in enumerate(self.weights[TABLE])]
            self.store(self.weights | {TABLE: table})
            for words in [[], ["--temperature", 0.001, "--top-p", 0.9]]:
                result = self.example(PROMPT, "--ids", "--tokens", 5, "--dtype", "f16", *words, status=1)
                self.assert_one_line(result, "NaN", "--dtype f32")
                self.assertEqual(list(map(int, result.stdout.split())), printed)

    def test_other_settings_are_refused_by_name(self):
        write_json(self.model / GENERATION, {"do_sample": True})
        for name, key, value in [
            ("config.json", "partial_rotary_factor", 0.5),
            ("config.json", "sliding_window", 4),
            ("config.json", "is_causal", False),
            ("config.json", "per_layer_config", {"0": {"rms_norm_eps": 1}}),
            (GENERATION, "num_beams", 4),
            (GENERATION, "typical_p", 0.1),
            (GENERATION, "min_p", 2),
            (GENERATION, "suppress_tokens", [0]),
            (GENERATION, "forced_eos_token_id", 0),
            (GENERATION, "stop_strings", "."),
            (GENERATION, "min_length", 9),
            (TOKENIZER, "fix_mistral_regex", True),
        ]:
            with self.subTest(key), self.changed(name, **{key: value}):
                self.assert_one_line(self.example("x", status=1), f"{name}: {key}")


if __name__ == "__main__":
    main()
