"""The cpu device's kernels compile for 64-bit Arm, and call only what its linker defines."""

import re

from programs import SOURCE, ProgramTest, main

DEFINED = set(re.findall(r'symbol\("(\w+)"', (SOURCE / "plugins/cpu/src/jit/linker.cpp").read_text()))
# Each system's processor, and what it puts before a C name.
TRIPLES = {"arm64-apple-macos13": ("apple-m1", "_"), "aarch64-linux-gnu": ("generic", "")}
TOPICS = ["control/barriers/", "subgroup/f32", "memory/masked_ends", "atomic/buffer/f32", "quantized/bf16/",
          "sdpa/f32/", "axis/softmax/f32"]


class Compiling(ProgramTest):
    def undefined_in(self, source, triple):
        processor, prefix = TRIPLES[triple]
        code = self.folder / f"{source}.{triple}.o"
        self.run_program("llc-19", f"-mtriple={triple}", f"-mcpu={processor}", "-O1", "-relocation-model=pic",
                         "-filetype=obj", source, "-o", code)
        names = self.run_program("llvm-nm-19", "--undefined-only", "--just-symbol-name", code).stdout.split()
        return {name.removeprefix(prefix) for name in names}

    def test_a_kernel_of_each_topic(self):
        self.need_program("llc-19")
        for topic in TOPICS:
            emitted = self.report("emit", "--target", "cpu:neon", "--all", "--filter", topic, "--out", self.folder)
            for triple in TRIPLES:
                with self.subTest(topic, triple=triple):
                    self.assertEqual(self.undefined_in(emitted["kernels"][-1]["file"], triple) - DEFINED, set())


if __name__ == "__main__":
    main()
