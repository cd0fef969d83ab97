"""generate on each family of models, and on each kind of file."""

from decoder_folders import CHATML
from generate import PROMPT, GenerateTest
from packed_models import GROUP, as_awq, as_fp8, as_gptq, as_mlx, coarse, converted, write_gguf
from programs import main
from tiny_models import BYTE_PAIRS, FAMILIES, LLAMA, change_json, save_weights, write_llama


class FamilyTest(GenerateTest):
    def become(self, config, is_coarse=False):
        self.config, self.model = config, self.folder / "model"
        self.weights = write_llama(self.model, config)
        if is_coarse:
            self.weights |= {name: coarse(rows) for name, rows in self.weights.items() if isinstance(rows[0], list)}

    def pack(self, form, is_packed=lambda layer: layer.endswith("_proj"), config=FAMILIES["qwen2"]):
        """`form(layer, rows)` gives the tensors that stand for a matrix."""
        self.become(config, is_coarse=True)
        tensors = {}
        for name, rows in self.weights.items():
            layer = name.removesuffix(".weight")
            packed = form(layer, rows) if is_packed(layer) else {}
            tensors |= {f"{layer}.{part}": tensor for part, tensor in packed.items()} or {name: rows}
        save_weights(self.model / "model.safetensors", tensors)


class Families(FamilyTest):
    def test_each_has_the_references_logits_and_tokens(self):
        for name, config in FAMILIES.items():
            with self.subTest(name):
                self.become(config)
                self.expect_the_reference()

    def test_heads_of_any_size_leave_unwritten_pages_unread(self):
        self.become(FAMILIES["qwen3"] | {"head_dim": 6})
        self.expect_the_reference("--device", "check", count=2)

    def test_layer_types_say_which_layers_have_the_window(self):
        self.become(FAMILIES["qwen3"])
        with self.changed("config.json", max_window_layers=0, layer_types=["full_attention", "sliding_attention"]):
            self.expect_the_reference(count=2)
        with self.changed("config.json", use_sliding_window=False, layer_types=["full_attention", "sliding_attention"]):
            self.assert_one_line(self.example("x", status=1), "layer_types[1]")
        self.config = self.config | {"use_sliding_window": False}
        with self.changed("config.json", sliding_window=None):
            self.expect_the_reference(count=2)

    def test_experts_may_be_quantized(self):
        self.become(FAMILIES["granitemoe"])
        self.expect_the_reference("--quantize", 8, count=2, tolerance=0.1)


class PackedFolders(FamilyTest):
    def test_mlx_may_pack_each_layer_in_its_own_way_or_not_at_all(self):
        wide = "model.layers.1.mlp.up_proj"
        self.pack(lambda layer, rows: as_mlx(rows, 8 if layer == wide else 4),
                  lambda layer: layer.endswith(("_proj", "embed_tokens", "lm_head")) and "0.self_attn.k" not in layer)
        with self.changed("config.json", quantization={"bits": 4, "group_size": GROUP, wide: {"bits": 8, "group_size": GROUP}}):
            self.expect_the_reference(count=3)

    def test_gptq_in_both_versions_and_any_order(self):
        entry = {"quant_method": "gptq", "bits": 4, "group_size": GROUP}
        self.pack(lambda _, rows: as_gptq(rows, 7, [at // GROUP for at in range(len(rows[0]))]))
        with self.changed("config.json", quantization_config=entry):
            self.expect_the_reference(count=3)
        self.pack(lambda layer, rows: as_gptq(
            rows, 8, [(at + ("v_" in layer)) % (len(rows[0]) // GROUP) for at in range(len(rows[0]))]))
        with self.changed("config.json", quantization_config=entry | {"checkpoint_format": "gptq_v2", "desc_act": True}):
            self.expect_the_reference(count=3)

    def test_awq(self):
        self.pack(lambda _, rows: as_awq(rows))
        with self.changed("config.json", quantization_config={"quant_method": "awq", "group_size": GROUP, "version": "GEMM"}):
            self.expect_the_reference(count=3)
            change_json(self.model / "config.json", "intermediate_size", to=64)
            self.assert_one_line(self.example("x", status=1), "gate_proj", "[48, 32], not [64, 32]")

    def test_fp8_with_scales_for_blocks_or_rows(self):
        for entry, name, block in [({"quant_method": "fp8", "weight_block_size": [16, 16]}, "weight_scale_inv", (16, 16)),
                                   ({"quant_method": "compressed-tensors", "format": "float-quantized"}, "weight_scale", (1, 99))]:
            self.pack(lambda _, rows, name=name, block=block: as_fp8(rows, name, *block))
            with self.subTest(entry), self.changed("config.json", quantization_config=entry):
                self.expect_the_reference(count=3)

    def test_other_ways_are_refused_by_name(self):
        for entry, key in [({"quant_method": "bitsandbytes"}, "quant_method"), ({"quant_method": "gptq", "bits": 3}, "bits"),
                           ({"quant_method": "gptq", "checkpoint_format": "marlin"}, "checkpoint_format"),
                           ({"quant_method": "gptq", "dynamic": {".*up_proj": {"bits": 8}}}, "dynamic"),
                           ({"quant_method": "awq", "version": "gemv"}, "version"),
                           ({"quant_method": "compressed-tensors", "format": "pack-quantized"}, "format")]:
            with self.subTest(entry), self.changed("config.json", quantization_config=entry):
                self.assert_one_line(self.example("x", status=1), f"config.json: quantization_config.{key}")
        with self.changed("config.json", quantization={"bits": 4, "mode": "mxfp4"}):
            self.assert_one_line(self.example("x", status=1), "config.json: quantization.mode")


class Gguf(FamilyTest):
    def convert(self, config=LLAMA, metadata=None, tensors=None, kinds=None):
        """An entry of None is left out."""
        self.become(config, is_coarse=True)
        self.model = self.folder / "model.gguf"
        parts = [{key: value for key, value in (usual | (changes or {})).items() if value is not None}
                 for usual, changes in zip(converted(config, self.weights), [metadata, tensors])]
        write_gguf(self.model, *parts, kinds or {})

    def spelling(self, text, *words):
        return " ".join(BYTE_PAIRS[number] for number in self.ids(text, "--tokens", 0, *words)[0])

    def test_each_family_with_tensors_of_mixed_types(self):
        kinds = {"_embd": "Q4_0", "attn_q.w": "Q8_0", "attn_k.w": "Q8_0", "attn_v.w": "Q4_0", "ffn_down": "F16",
                 "0.ffn_gate.": "Q8_0", "ffn_up": "Q4_0", "gate_exps": "Q4_0"}
        for name, config in FAMILIES.items():
            with self.subTest(name):
                self.convert(config | {"use_sliding_window": False}, kinds=kinds)  # The converter drops the window.
                self.expect_the_reference(count=3)

    def test_without_a_head_it_is_tied(self):
        self.convert(tensors={"output.weight": None})
        self.weights["lm_head.weight"] = self.weights["model.embed_tokens.weight"]
        self.expect_the_reference(count=2)

    def test_the_tokenizer_splits_as_it_is_named(self):
        for name, tokens in {"smollm": "t he Ġ 1 2 e Ì ģ", "gpt-2": "t he Ġ 12 e Ì ģ", "qwen2": "t he Ġ 1 2 Ã©",
                             "llama-bpe": "<s> t he Ġ 12 e Ì ģ"}.items():
            self.convert(metadata={"tokenizer.ggml.pre": name, "tokenizer.ggml.add_bos_token": None})
            self.assertEqual(self.spelling("the 12e\u0301<|im_end|>"), tokens + " <|im_end|>", name)

    def test_it_has_a_template_an_end_and_a_way_to_draw(self):
        self.convert(metadata={"tokenizer.chat_template": CHATML})
        self.assertRegex(self.spelling("x", "--chat"), r"^<\|im_start\|> u s e r Ċ x <\|im_end\|>")
        _, drawn = self.ids(PROMPT, "--tokens", 9, "--temperature", 3, "--top-k", 7)
        self.convert(metadata={"general.sampling.temp": 3.0, "general.sampling.top_k": 7, "tokenizer.ggml.eot_token_id": drawn[5]})
        self.assertEqual(self.ids(PROMPT)[1], drawn[: drawn.index(drawn[5]) + 1])

    def test_what_we_lack_or_is_damaged_is_named(self):
        for key, value in [("general.architecture", "gemma"), ("llama.rope.scaling.type", "yarn"), ("llama.expert_count", 8),
                           ("llama.rope.dimension_count", 4), ("llama.block_count", None), ("tokenizer.ggml.model", "llama"),
                           ("tokenizer.ggml.pre", "tekken"), ("tokenizer.ggml.pre", None), ("tokenizer.ggml.token_type", [1]),
                           ("tokenizer.ggml.bos_token_id", 999), ("tokenizer.ggml.tokens", ["\udcff", *BYTE_PAIRS[1:]])]:
            with self.subTest(key):
                self.convert(metadata={key: value})
                self.assert_one_line(self.example("x", status=1), f"model.gguf: {key}")
        for name, rows in [("blk.0.attn_sinks.weight", [0.0] * 4), ("blk.1.ffn_up.weight", None), ("output_norm.weight", [1.0])]:
            self.convert(tensors={name: rows})
            self.assert_one_line(self.example("x", status=1), "model.gguf", name)
        self.model.write_bytes(self.model.read_bytes()[:-99])
        self.assert_one_line(self.example("x", status=1), "model.gguf", "cut off")
        self.model.unlink()
        self.assert_one_line(self.example("x", status=1), "model.gguf", "No such file")


if __name__ == "__main__":
    main()
