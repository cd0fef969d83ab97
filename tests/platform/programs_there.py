"""The command and the examples, under the emulator of the system that they were built for."""

from programs import BUILD, ProgramTest, main


class Conformance(ProgramTest):
    def test_the_quick_level_on_compiled_kernels(self):
        result = self.gizgpu("check", "--device", "cpu", "--level", "quick")
        print(result.stdout)
        self.assertEqual(result.stderr, "")  # It warns if it interprets.
        self.assertRegex(result.stdout, r"\n[1-9]\d* passed, 0 failed")


class Examples(ProgramTest):
    def test_the_tour(self):
        result = self.run_program(BUILD / "bin/example_tour", GIZLANG_DEVICE="cpu", GIZLANG_TUNE="off")
        self.assertIn("All results are right", result.stdout)

    def test_a_product_on_the_check_device(self):
        said = self.run_program(BUILD / "bin/example_gathered_product", "136", GIZLANG_DEVICE="check:sm_90").stdout
        self.assertEqual(said, "The result is right.\n")


if __name__ == "__main__":
    main()
