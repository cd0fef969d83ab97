"""The example embed, on a tiny model."""

import reference
from lavapipe import use_lavapipe
from programs import main
from tiny_models import WORD_PIECES, ExampleTest, change_json, read_npy, write_json

LINES = ["The cat sat on a mat!", "", "dog", "東京, привет", "cats " * 20, "a dog sat", "the cat"]


class EmbedTest(ExampleTest):
    name = "embed"

    def setUp(self):
        super().setUp()
        self.file = self.folder / "lines.txt"
        self.file.write_text("\n".join(LINES), encoding="utf-8")

    def ids(self):
        return [list(map(int, line.split())) for line in self.example("--ids", self.file).stdout.splitlines()]

    def vectors(self, *words):
        self.example("--out", "vectors.npy", self.file, *words)
        return read_npy(self.folder / "vectors.npy")

    def expected_vectors(self):
        return [reference.unit(reference.add(*reference.bert(self.weights, ids))) for ids in self.ids()]


class Embed(EmbedTest):
    def refusal(self, *parts):
        self.assert_one_line(self.example("--query", "cat", self.file, status=1), *parts)

    def test_text_becomes_word_pieces(self):
        cases = {
            "The CATS,sat!": "the cat ##s , sat !",
            "Café CAFE\u0301": "cafe cafe",
            "¿$a\t\u00a0  mat": "¿ $ a mat",
            "a東京a 大": "a 東 京 a [UNK]",
            "ПРИВЕТ 🙂": "привет [UNK]",
            "c\0a\u200bt\ufffd": "cat",
            "unable unablex": "un ##able [UNK]",
            "aaaaaaaa": "a" + " ##a" * 7,
            "aaaaaaaaa": "[UNK]",
            "cat[SEP]dog": "cat [SEP] dog",
            "a " * 30: "a " * 10,
        }
        self.file.write_text("\n".join(cases), encoding="utf-8")
        pieces = [[WORD_PIECES[number] for number in ids] for ids in self.ids()]
        self.assertEqual(pieces, [["[CLS]", *text.split(), "[SEP]"] for text in cases.values()])

    def test_vectors_are_right_in_any_batch(self):
        want = self.expected_vectors()
        for batch_tokens in [16384, 14, 1]:
            self.assert_close(self.vectors("--batch-tokens", batch_tokens), want, 1e-5)

    def test_vectors_are_near_in_16_bits_and_clean_on_the_check_device(self):
        self.assert_close(self.vectors("--dtype", "f16", "--device", "check:sm_90"), self.expected_vectors(), 3e-3)

    def test_the_model_says_how_tokens_are_pooled(self):
        write_json(self.model / "1_Pooling/config.json", {"pooling_mode_cls_token": True})
        self.assert_close(self.vectors(), [reference.unit(reference.bert(self.weights, ids)[0]) for ids in self.ids()], 1e-5)
        (self.model / "modules.json").unlink()
        means = [[total / len(ids) for total in reference.add(*reference.bert(self.weights, ids))] for ids in self.ids()]
        self.assert_close(self.vectors(), means, 1e-5)

    def test_lines_are_ranked_by_similarity_without_the_blank_ones(self):
        vectors = self.expected_vectors()
        want = sorted((-reference.dot(vector, vectors[2]), at) for at, vector in enumerate(vectors) if LINES[at])
        result = self.example("--query", "DOG", self.file)
        got = [line.split("\t") for line in result.stdout.splitlines()]
        self.assertEqual([row[1:] for row in got], [[str(at + 1), LINES[at]] for _, at in want])
        self.assert_close([[float(row[0]) for row in got]], [[-score for score, _ in want]], 1e-4)
        self.assertIn("only the first 12 tokens", result.stderr)
        self.assertEqual(self.example("--query", "dog", "--top", 1, self.file).stdout, "1.0000\t3\tdog\n")

    def test_line_ends_and_a_byte_order_mark_change_nothing(self):
        want = self.example("--query", "dog", self.file).stdout
        for end in ["\r\n", "\r"]:
            self.file.write_bytes(("\ufeff" + f"{end}\ufeff".join(LINES) + end).encode())
            self.assertEqual(self.example("--query", "dog", self.file).stdout, want)
            self.assertEqual(len(self.vectors()), len(LINES))

    def test_saving_destroys_no_other_kind_of_file(self):
        (self.folder / "link.npy").symlink_to(self.file)
        for target in [self.file, self.folder / "link.npy", self.model / "model.safetensors"]:
            before = target.read_bytes()
            self.assert_one_line(self.example("--out", target, self.file, status=1), target.name, "destroy")
            self.assertEqual(target.read_bytes(), before)
        (self.folder / "vectors.npy").touch()
        self.assertEqual(self.vectors(), self.vectors())

    def test_an_empty_file_has_no_vectors(self):
        self.file.write_text("")
        self.assertEqual(self.example("--query", "dog", self.file).stdout, "")
        self.assertEqual(self.vectors(), [])

    def test_a_bad_text_file_is_named(self):
        self.file.write_bytes(b"fine\ncaf\xe9\n")
        self.refusal("lines.txt: line 2", "UTF-8", "Convert")
        self.file.write_text("a cat\n", encoding="utf-16-le")
        self.refusal("lines.txt", "UTF-16", "Convert")
        self.file.unlink()
        self.refusal("lines.txt", "No such file")
        self.file.mkdir()
        self.refusal("lines.txt", "directory")

    def test_each_file_of_the_model_is_named_when_it_is_cut_off_or_missing(self):
        for name in ["config.json", "tokenizer.json", "model.safetensors", "1_Pooling/config.json"]:
            file = self.model / name
            whole = file.read_bytes()
            file.write_bytes(whole[:-9])
            self.refusal(name, "Restore")
            file.unlink()
            self.refusal("no .safetensors file" if name == "model.safetensors" else f"has no {name}")
            file.write_bytes(whole)

    def test_what_we_lack_and_what_does_not_agree_is_named(self):
        for name, path, value, parts in [
            ("config.json", ["model_type"], "mpnet", ['model_type is "mpnet"', 'with "bert"']),
            ("config.json", ["hidden_size"], -1, ["hidden_size is -1", "whole number"]),
            ("config.json", ["num_attention_heads"], 5, ["num_attention_heads is 5", "divisor"]),
            ("config.json", ["num_hidden_layers"], 3, ["has no tensor", "encoder.layer.2"]),
            ("config.json", ["intermediate_size"], 64, ["[48, 32], not [64, 32]"]),
            ("config.json", ["vocab_size"], 5, ["tokenizer.json", "vocab_size is 5"]),
            ("tokenizer.json", ["model", "type"], "Unigram", ['model.type is "Unigram"', "lacks"]),
            ("tokenizer.json", ["normalizer", "type"], "Precompiled", ['normalizer.type is "Precompiled"']),
            ("tokenizer.json", ["model", "vocab"], [], ["model.vocab is a list"]),
            ("modules.json", [2, "type"], "sentence_transformers.models.Dense", ["Dense", "lacks"]),
            ("1_Pooling/config.json", ["pooling_mode_max_tokens"], True, ["pooling_mode_max_tokens is true"]),
        ]:
            with self.subTest(path):
                whole = (self.model / name).read_bytes()
                change_json(self.model / name, *path, to=value)
                result = self.example("--query", "cat", self.file, status=1)
                (self.model / name).write_bytes(whole)
                self.assert_one_line(result, *parts)

    def test_a_model_that_does_not_fit_gets_advice(self):
        self.assert_one_line(self.example("--query", "cat", self.file, status=1, GIZLANG_MEMORY_LIMIT="32K"), "no room", "--dtype")

    def test_a_wrong_command_line_is_named(self):
        for words, part in [([], "the file is missing"), ([self.file, "--dtype", "i8"], "f32, f16 or bf16"),
                            ([self.file, "--top=-1"], "--top is -1"), ([self.file, "--colour"], "--colour")]:
            self.assert_one_line(self.example(*words, status=2), part, "--help")
        self.assert_one_line(self.example(self.file, status=1), "--query")
        self.assertIn("--out", self.example("--help").stdout)


class OnWebGpu(EmbedTest):
    def test_vectors_are_right(self):
        use_lavapipe(self)
        self.assert_close(self.vectors("--device", "webgpu"), self.expected_vectors(), 1e-5)


class OnGpu(EmbedTest):
    def test_vectors_are_right(self):
        self.use_a_gpu()
        self.assert_close(self.vectors(), self.expected_vectors(), 1e-5)
        self.assert_close(self.vectors("--dtype", "f16"), self.expected_vectors(), 3e-3)


if __name__ == "__main__":
    main()
