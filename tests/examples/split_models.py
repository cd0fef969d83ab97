"""generate with one model on several ranks."""

import sys

from batches import DRAWING, some_prompts
from decoder_families import FamilyTest
from generate import PROMPT
from packed_models import GROUP, as_fp8, as_gptq, converted, write_gguf
from programs import SOURCE, main
from tiny_models import FAMILIES, read_npy, write_json

sys.path.append(str(SOURCE / "tests/ranks"))
from launchers import MPICH, OPEN_MPI, Launching

# Two ranks get one and two key heads. Of four, two share a key head, and get one and two of its queries.
UNEVEN = {"num_attention_heads": 9, "num_key_value_heads": 3, "head_dim": 32, "intermediate_size": 160}
ONE_PROMPT = (PROMPT, "--tokens", 8)


class SplitTest(FamilyTest, Launching):
    """A job is a launcher and a number of ranks. With None, the test starts them as torchrun would."""

    def on_ranks(self, launcher, ranks, *words, each=""):
        """Whether it failed, what all ranks wrote to standard output, and their messages. Each first runs `each`."""
        printed = self.folder / "printed.txt"
        printed.write_text("")
        command = ("sh", "-c", f'{each}\nexec "$@" >> printed.txt', "sh", self.program, "--model", self.model, *map(str, words))
        endings = [self.launch(launcher, ranks, command)] if launcher else self.start(ranks, command)
        return any(status for status, _ in endings), printed.read_text(), "".join(log for _, log in endings)

    def expect_as_alone(self, *words, jobs=None, tolerance=1e-4):
        alone = self.example("--ids", "--logits", "alone.npy", *words).stdout
        for launcher, ranks in jobs or self.jobs:
            with self.subTest(launcher=launcher, ranks=ranks):
                failed, printed, log = self.on_ranks(launcher, ranks, "--ids", "--logits", "split.npy", *words)
                self.assertEqual((failed, printed, log.count("peak memory")), (False, alone, 1), log)
                self.assert_close(read_npy(self.folder / "split.npy"), read_npy(self.folder / "alone.npy"), tolerance)
                (self.folder / "split.npy").unlink()

    def expect_refusal(self, job, message, *words, **options):
        failed, printed, log = self.on_ranks(*job, *words, **options)
        self.assertEqual((failed, printed), (True, ""), log)
        self.assertRegex(log, f"generate: .*{message}")


class EachKind:
    def test_heads_that_do_not_divide(self):
        self.become(FAMILIES["llama"] | UNEVEN)
        self.expect_as_alone(*ONE_PROMPT, jobs=self.jobs + self.other_jobs)

    def test_experts(self):
        self.become(FAMILIES["granitemoe"] | UNEVEN)
        self.expect_as_alone(*ONE_PROMPT)

    def test_packed_and_plain_tensors_of_a_gguf_file(self):
        self.become(FAMILIES["qwen2"] | UNEVEN, is_coarse=True)
        self.model = self.folder / "model.gguf"
        kinds = {"attn_q.w": "Q8_0", "attn_output": "Q8_0", "0.ffn_down": "F16", "ffn_down": "Q4_0", "ffn_up": "Q4_0"}
        write_gguf(self.model, *converted(self.config, self.weights), kinds)
        self.expect_as_alone(*ONE_PROMPT, "--dtype", "f32", jobs=self.other_jobs or self.jobs)

    def test_prompts_that_draw_and_end_at_different_times(self):
        self.become(FAMILIES["qwen3"] | UNEVEN)
        write_json(self.model / "generation_config.json", {"eos_token_id": list(range(0, 256, 6))})
        (self.folder / "prompts.txt").write_text("\n".join(some_prompts(5, 20)))
        self.expect_as_alone("--prompts", "prompts.txt", "--tokens", 6, "--batch", 2, *DRAWING)


class Mpi(EachKind, SplitTest):
    jobs, other_jobs = ((MPICH, 2), (OPEN_MPI, 4)), ((OPEN_MPI, 2), (MPICH, 4))

    def test_gptq_unless_it_is_out_of_order(self):
        config = FAMILIES["qwen2"] | UNEVEN
        entry = {"quant_method": "gptq", "bits": 4, "group_size": GROUP}
        self.pack(lambda _, rows: as_gptq(rows, 7, [at // GROUP for at in range(len(rows[0]))]), config=config)
        with self.changed("config.json", quantization_config=entry):
            self.expect_as_alone(*ONE_PROMPT, jobs=[(MPICH, 2)])
        self.pack(lambda _, rows: as_gptq(rows, 7, [at % (len(rows[0]) // GROUP) for at in range(len(rows[0]))]), config=config)
        with self.changed("config.json", quantization_config=entry):
            self.expect_refusal((MPICH, 2), "o_proj.*desc_act", *ONE_PROMPT)

    def test_fp8(self):
        self.pack(lambda _, rows: as_fp8(rows, "weight_scale_inv", 16, 16), config=FAMILIES["qwen2"] | UNEVEN)
        with self.changed("config.json", quantization_config={"quant_method": "fp8", "weight_block_size": [16, 16]}):
            self.expect_as_alone(*ONE_PROMPT, jobs=[(MPICH, 2)])

    def test_random_experts_that_are_quantized_in_bf16(self):
        write_json(self.folder / "shape.json", FAMILIES["granitemoe"] | UNEVEN | {"head_dim": 64, "vocab_size": 99})
        words = ("x", "--tokens", 1, "--random-weights", "shape.json", "--quantize", 8, "--dtype", "bf16")
        self.expect_as_alone(*words, jobs=[(MPICH, 2)], tolerance=4e-3)

    def test_a_prompt_has_the_same_bits_alone_and_among_others(self):
        self.become(FAMILIES["llama"] | UNEVEN)
        logits = []
        for prompts in (["bcd"], [*some_prompts(4, 20), "bcd"]):
            (self.folder / "prompts.txt").write_text("\n".join(prompts))
            words = ("--prompts", "prompts.txt", "--tokens", 1, "--batch-invariant", "--logits", "split.npy")
            failed, _, log = self.on_ranks(MPICH, 3, *words)
            self.assertFalse(failed, log)
            logits.append(read_npy(self.folder / "split.npy")[-1])
        self.assertEqual(*logits)
        self.expect_as_alone(*ONE_PROMPT, "--batch-invariant", jobs=[(MPICH, 3)])

    def test_what_cannot_be_split_is_refused(self):
        self.expect_refusal((MPICH, 5), "Run at most 4", "x")
        self.expect_refusal((MPICH, 2), "--quantize packs groups of 64", "x", "--quantize", 4)

    def test_an_error_on_one_rank_ends_all(self):
        for rank, text in enumerate(["b", "c", ""]):
            (self.folder / f"{rank}.txt").write_text(text)
        own = 'set -- "$@" --prompts $(({} * ${{PMI_RANK:-$OMPI_COMM_WORLD_RANK}})).txt'
        for launcher in (MPICH, OPEN_MPI):
            self.expect_refusal((launcher, 2), "2.txt has no prompt", each=own.format(2))
        self.expect_refusal((MPICH, 2), "different prompts", each=own.format(1))


class Nccl(EachKind, SplitTest):
    jobs, other_jobs = ((None, 2), (None, 4)), ()

    def setUp(self):
        super().setUp()
        self.environment |= {"GIZLANG_DEVICE": "cuda", "NCCL_IB_DISABLE": "1"}
        if "cuda:0" not in self.gizgpu("devices").stdout:
            self.skipTest("needs an NVIDIA GPU")


if __name__ == "__main__":
    main()
