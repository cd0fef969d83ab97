"""The examples of one file, which check their own results."""

from lavapipe import use_lavapipe
from programs import BUILD, ProgramTest, main
from tiny_models import write_bert


class Tour(ProgramTest):
    def assert_right(self, device):
        said = self.run_program(BUILD / "bin/example_tour", GIZLANG_DEVICE=device, GIZLANG_TUNE="off").stdout
        self.assertRegex(said, rf"(?s)\({device.split(':')[0]}, .*All results are right")

    def test_on_the_cpu_device(self):
        self.assert_right("cpu")

    def test_within_the_limits_that_every_webgpu_adapter_has(self):
        use_lavapipe(self)
        self.assert_right("webgpu:wgsl")


class FeedForward(ProgramTest):
    def test_a_tiny_model(self):
        write_bert(self.folder)
        said = self.run_program(BUILD / "bin/example_feed_forward", self.folder, "--tokens", "5", "--device", "cpu",
                                GIZLANG_TUNE="off").stdout
        self.assertRegex(said, r"(?s)f32 .*the bits are the cpu.*bf16 .*of one rounding.*f16 .*of one rounding")


if __name__ == "__main__":
    main()
