"""What may depend on what, in the sources and in the built files."""

import re
import sys
import unittest
from pathlib import Path

from programs import BUILD, PLUGINS, SOURCE, ProgramTest, main

LAYERS = ["codegen", "core", "tile", "tensor", "conformance"]
PUBLIC = {path.relative_to(SOURCE / layer / "include").as_posix(): layer
          for layer in LAYERS for path in (SOURCE / layer / "include").rglob("*.hpp")}
INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)


def objection(file, header):
    """Why a file, named from the root, may not include that header; None if it may."""
    part, *rest = file.split("/")
    owner = PUBLIC.get(header) or header.split("/")[0]
    if ".." in header.split("/"):
        return "a header is named from the root"
    if rest[0] == "include":
        if header not in PUBLIC and not re.fullmatch(r"[a-z_]+", header):
            return "a public header includes only its kind and the standard library"
    if part == "tests" or (part == "bench" and header.startswith("tests/support/")):
        return None
    if owner == "plugins":
        is_own = header.startswith((f"plugins/{rest[0]}/", "plugins/common/"))
        return None if is_own and part == owner else "nothing includes a plugin"
    if owner not in (*LAYERS, "cli", "python", "web", "bench", "tests", "examples") or owner == part:
        return None
    if part == "plugins":
        return None if owner == "codegen" or header.startswith("giz/plugin") else "a plugin does not link the core"
    if part == "examples":
        return None if header in PUBLIC else "an example uses the public interface"
    if part == "tile" and owner == "core":
        return "the tile layer knows no device"
    below = LAYERS[: LAYERS.index(part)] if part in LAYERS else LAYERS
    return None if owner in below else f"{part} lies below {owner}"


class Includes(unittest.TestCase):
    def test_they_point_one_way(self):
        parts = (*LAYERS, "plugins", "cli", "python", "web", "bench", "examples", "tests")
        files = [path for part in parts for path in (SOURCE / part).rglob("*.[ch]pp")]
        self.assertGreater(len(files), 100)
        for path in files:
            file = path.relative_to(SOURCE).as_posix()
            for header in INCLUDE.findall(path.read_text()):
                with self.subTest(file=file, header=header):
                    self.assertIsNone(objection(file, header))

    def test_the_rules_refuse_what_they_should(self):
        for file, header in [
            ("codegen/src/a.cpp", "giz/gpu.hpp"),
            ("core/src/a.cpp", "tensor/src/b.hpp"),
            ("tile/src/a.cpp", "giz/gpu.hpp"),
            ("core/src/a.cpp", "../../tensor/src/b.hpp"),
            ("core/include/giz/a.hpp", "boost/dll.hpp"),
            ("core/include/giz/a.hpp", "core/src/b.hpp"),
            ("conformance/src/a.cpp", "cli/src/b.hpp"),
            ("cli/src/a.cpp", "plugins/cuda/src/b.hpp"),
            ("tensor/src/a.cpp", "web/src/b.hpp"),
            ("plugins/cpu/src/a.cpp", "plugins/cuda/src/b.hpp"),
            ("plugins/common/src/a.cpp", "plugins/cuda/src/b.hpp"),
            ("core/src/a.cpp", "plugins/common/src/b.hpp"),
            ("plugins/cpu/src/a.cpp", "giz/gpu.hpp"),
            ("examples/a.cpp", "codegen/src/b.hpp"),
        ]:
            self.assertIsNotNone(objection(file, header), (file, header))


@unittest.skipUnless(sys.platform == "linux", "reads ELF files")
class Binaries(ProgramTest):
    SYSTEM = r"ld-linux.*|lib(c|m|dl|pthread|rt|gcc_s|stdc\+\+|c\+\+|c\+\+abi|unwind|[atl]san|ubsan)\.so.*"

    def setUp(self):
        super().setUp()
        self.need_program("readelf")
        self.plugins = sorted(PLUGINS.glob("*.so"))
        self.assertEqual(len(self.plugins), len(list((SOURCE / "plugins").glob("*/entry.cpp"))))

    def foreign_libraries(self, file, allowed):
        needed = re.findall(r"\(NEEDED\).*\[(.+)\]", self.run_program("readelf", "--dynamic", file, LC_ALL="C").stdout)
        self.assertTrue(needed, file)
        return [name for name in needed if not re.fullmatch(allowed, name)]

    def test_each_plugin_exports_one_symbol(self):
        for plugin in self.plugins:
            table = self.run_program("readelf", "--dyn-syms", "--wide", plugin, LC_ALL="C").stdout
            rows = [line.split() for line in table.splitlines() if re.match(r"\s*\d+:", line)]
            exported = [row[7] for row in rows if row[4] != "LOCAL" and row[6] != "UND"]
            self.assertEqual(exported, ["giz_plugin_entry"], plugin)

    def test_plugins_need_only_the_system(self):
        for plugin in self.plugins:
            self.assertEqual(self.foreign_libraries(plugin, self.SYSTEM), [], plugin)

    def test_programs_need_no_vendor_library_llvm_or_plugin(self):
        allowed = rf"{self.SYSTEM}|lib(yaml-cpp|minizip|z|boost_program_options|benchmark|gtest|gtest_main)\.so.*"
        steered = {"test_cuda": "cuda", "test_cuda_model": "cuda", "test_hip": "hip"}
        with_models = ("example_embed", "example_generate", "test_cuda_model", "test_fuzz")
        for program in filter(Path.is_file, (BUILD / "bin").iterdir()):
            stand_in = [f"libstand_in_{steered[program.name]}.so"] if program.name in steered else []
            for_models = r"|lib(curl.*|utf8proc|onig)\.so.*" * (program.name in with_models)
            self.assertEqual(self.foreign_libraries(program, allowed + for_models), stand_in, program)


if __name__ == "__main__":
    main()
