"""A vendor's way in: the example plugin passes the conformance cases, and does not once it is broken."""

import shutil
import subprocess

from programs import BUILD, SOURCE, ProgramTest, main

EXAMPLE = SOURCE / "examples/plugin"
BROKEN = BUILD / "lib/broken_plugin"


class BuiltOutside(ProgramTest):
    def test_it_passes_when_built_with_another_compiler_and_library(self):
        self.need_program("clang++-19")
        probe = ["clang++-19", "-stdlib=libc++", "-xc++", "-E", "-include", "version", "-"]
        self.need(subprocess.run(probe, input=b"", capture_output=True).returncode == 0, "libc++")

        prefix = self.install_and_move()
        project = shutil.copytree(EXAMPLE, self.folder / "vendor")
        build = self.build_project(project, f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_CXX_COMPILER=clang++-19",
                                   "-DCMAKE_CXX_FLAGS=-stdlib=libc++ -Wall -Wextra -Werror",
                                   "-DCMAKE_DISABLE_FIND_PACKAGE_yaml-cpp=ON")
        dynamic = self.run_program("readelf", "--dynamic", build / "libgiz_plugin_example.so").stdout
        self.assertIn("libc++.so", dynamic)
        self.assertNotIn("libstdc++", dynamic)

        installed = prefix / "bin/gizgpu"
        text = self.run_program(installed, "check", GIZLANG_PLUGIN_PATH=build, GIZLANG_DEVICE="example").stdout
        self.assertRegex(text, r"^example: Example device")
        self.assertRegex(text, r"\nproduct +[1-9]\d* passed")
        self.assertNotRegex(text, r" 0 passed in")
        source = self.run_program(installed, "emit", "--target", "example", "--filter", "op/scalars", "op/scalars",
                                  GIZLANG_PLUGIN_PATH=build)
        self.assertIn("scalar f32x1", source.stdout)

    def test_it_is_short(self):
        self.assertLess(sum(len(file.read_text().splitlines()) for file in EXAMPLE.iterdir() if file.is_file()), 400)


class Broken(ProgramTest):
    def test_a_constructor_that_throws_is_reported(self):
        result = self.gizgpu("check", "--device", "broken", status=1, GIZLANG_PLUGIN_PATH=BROKEN,
                             GIZLANG_BROKEN_FAULT="start")
        self.assertRegex(result.stderr, r"(?s)a planted fault.*it did not start")

    def test_each_fault_is_caught(self):
        for fault, (case, complaint) in {
            "rounding": ("op/arithmetic/f32x4", r"round of .* element \d+ is .* The operands there"),
            "comparison": ("op/arithmetic/i64x4", r"less_equal of "),
            "atomic": ("atomic/buffer/u32", r"element \d+ is "),
            "store_mask": ("memory/masked_ends", r"outside"),
            "view_offset": ("runtime/view/kernels", r"the whole buffer: element \d+ is "),
            "narrow_scalars": ("op/constants/i64", r"the scalar "),
            "short_grid": ("runtime/launch/many_blocks", r"element 0 is 65535 "),
            "copy_order": ("runtime/order/copies", r"a kernel, a write and a kernel: element 0 is 22 "),
            "whole_words": ("runtime/copy/partial", r"25 bytes were written at 0: element 25 is 0 "),
        }.items():
            with self.subTest(fault):
                text = self.gizgpu("check", "--device", "broken", "--filter", case, status=1,
                                   GIZLANG_PLUGIN_PATH=BROKEN, GIZLANG_BROKEN_FAULT=fault).stdout
                self.assertRegex(text, rf"FAILED {case}\n.*{complaint}")
                self.assertIn(f"gizgpu check --device broken --level quick --filter {case}\n", text)
                self.assertTrue(text.endswith("0 passed, 1 failed, 0 skipped\n"), text)

    def test_an_impossible_target_is_refused(self):
        for field in ("arch", "dtypes", "exact_f32", "subgroup_size", "matrix_unit_count", "matrix_units"):
            with self.subTest(field):
                result = self.gizgpu("check", "--device", "broken", status=1, GIZLANG_PLUGIN_PATH=BROKEN,
                                     GIZLANG_BROKEN_FAULT=f"target.{field}")
                self.assertIn(f"impossible `{field}`", result.stderr)


class OnlyWords(ProgramTest):
    def test_a_target_with_only_32_bit_types_passes(self):
        result = self.gizgpu("check", "--device", "broken", GIZLANG_PLUGIN_PATH=BROKEN, GIZLANG_BROKEN_FAULT="only_words")
        self.assertNotRegex(result.stdout, r" 0 passed in")


if __name__ == "__main__":
    main()
