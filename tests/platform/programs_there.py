"""The command and the examples, under the emulator of the system that they were built for."""

from programs import BUILD, ProgramTest, main


class Conformance(ProgramTest):
    def test_the_quick_level_on_compiled_kernels(self):
        result = self.gizgpu("check", "--device", "cpu", "--level", "quick")
        print(result.stdout)
        self.assertEqual(result.stderr, "")  # It warns if it interprets.
        self.assertRegex(result.stdout, r"\n[1-9]\d* passed, 0 failed")


class ArmDots(ProgramTest):
    def test_each_processor_gets_its_best_architecture_and_multiplies_rightly(self):
        cases = ["--filter", "op/chains_of_dots", "--filter", "scaled/i8/with_Q4_K", "--filter", "scaled/i8/with_Q8_0",
                 "--filter", "matrix/in_memory", "--filter", "product/bf16/gated"]
        for processor, arch in (("cortex-a72", "neon"), ("neoverse-n1", "dotprod"), ("max", "bfdot")):
            with self.subTest(processor):
                self.environment["QEMU_CPU"] = processor
                report = self.report("check", "--device", "cpu", "--level", "full", *cases)
                self.assertEqual(report["device"]["arch"], arch)


class Examples(ProgramTest):
    def test_the_tour(self):
        result = self.run_program(BUILD / "bin/example_tour", GIZLANG_DEVICE="cpu", GIZLANG_TUNE="off")
        self.assertIn("All results are right", result.stdout)

    def test_a_product_on_the_check_device(self):
        said = self.run_program(BUILD / "bin/example_gathered_product", "136", GIZLANG_DEVICE="check:sm_90").stdout
        self.assertEqual(said, "The result is right.\n")


if __name__ == "__main__":
    main()
