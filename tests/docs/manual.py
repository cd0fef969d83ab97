"""The manual's C++ compiles, and its links and file names lead somewhere."""

import os
import re

from programs import SOURCE, ProgramTest, main

README = SOURCE / "README.md"
TUTORIAL = SOURCE / "docs/tutorial.md"
PAGES = [README, *sorted((SOURCE / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```cpp\n(.*?)^```", re.MULTILINE | re.DOTALL)
CODE = re.compile(r"^```.*?^```|`[^`\n]+`", re.MULTILINE | re.DOTALL)
COMPILER = os.environ.get("GIZGPU_CXX", "c++")
INCLUDES = [f"-I{SOURCE / part}" for part in (".", "codegen/include", "core/include", "tensor/include")]

# What each page's fragments take for granted.
GIVEN = {
    "arrays.md": "giz::Array x;",
    "attention.md": "giz::Array qkv, keys, values, position, length, positions, lengths, offsets, pages, q, k, v,"
                    "documents, slopes;",
    "development.md": "using namespace giz; using namespace giz::conformance; extern Suite suite;",
    "kernels.md": "giz::Buffer x, y; int blocks, count; extern giz::Builder k; giz::Memory shared_a, shared_b;"
                  "giz::MatrixUnit unit;",
    "memory.md": "giz::Buffer current, next; giz::Pinned pinned; void run_layer(giz::Buffer), decode_one_token();",
    "products.md": "giz::Array x, gate_and_up, down, b, weight, ids, picks, w; giz::Fused swiglu;",
    "queues.md": "giz::Array x, first, second; giz::Queue side;",
    "settings.md": "giz::Buffer x; int n; giz::Kernel kernel_for(std::int64_t);",
    "webgpu.md": "struct Handle *my_wgpu_device, *my_wgpu_buffer; std::int64_t bytes;",
}
PREAMBLE = """#include <giz/array.hpp>
#include <iostream>
#include "conformance/src/harness/probe.hpp"
#include "conformance/src/harness/suite.hpp"
giz::Gpu gpu;
"""


def listing_of(language, page):
    (listing,) = re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return listing


def blocks_of(page):
    """Each with a directive that makes the compiler's messages point into the page."""
    text = page.read_text()
    return [f'#line {len(text[: found.start(1)].splitlines()) + 1} "{page}"\n{found[1]}' for found in BLOCK.finditer(text)]


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Manual(ProgramTest):
    def test_its_fragments_compile(self):
        source = PREAMBLE
        for number, page in enumerate(PAGES):
            fragments = [block for block in blocks_of(page) if "int main(" not in block and page != TUTORIAL]
            functions = "".join(f"void fragment{at}() {{\n{block}}}\n" for at, block in enumerate(fragments))
            source += f"namespace page{number} {{\n{GIVEN.get(page.name, '')}\n{functions}}}\n"
        self.assertGreater(source.count("#line"), 10)
        (self.folder / "fragments.cpp").write_text(source)
        self.run_program(COMPILER, "-std=c++20", "-fsyntax-only", *INCLUDES, "fragments.cpp")

    def test_the_first_program_and_the_tutorial_run(self):
        project = self.folder / "app"
        project.mkdir()
        (project / "CMakeLists.txt").write_text(listing_of("cmake", README) + """
add_executable(tutorial tutorial.cpp)
target_link_libraries(tutorial PRIVATE giz::tensor)""")
        (project / "tutorial.cpp").write_text("".join(blocks_of(TUTORIAL)))
        (project / "app.cpp").write_text(listing_of("cpp", README))
        build = self.build_project(project, f"-DCMAKE_PREFIX_PATH={self.install_and_move()}",
                                   "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror", CXX=COMPILER)
        printed = self.run_program(build / "app", GIZLANG_DEVICE="cpu").stdout
        self.assertRegex(printed, r"\[\[ ?2, +4, +6\],\s+\[ ?8, 10, 12\]\]")
        for device in ("cpu", "check"):
            lines = self.run_program(build / "tutorial", GIZLANG_DEVICE=device).stdout.splitlines()
            race = lines.pop(3)
            self.assertRegex(race, r"tutorial.md:\d+.*race.*use an atomic, such as atomic_add$")
            self.assertEqual([" ".join(line.split()).replace("[ ", "[") for line in lines],
                             ["saxpy: 1999", "row sums: f32 [2] [44850, 134850]", "histogram: i32 [4] [251, 250, 250, 250]",
                              "product's error: 0"])

    def test_the_sources_that_it_names_exist(self):
        parts = ("bench", "cli", "codegen", "conformance", "core", "examples", "plugins", "tensor", "tests", "tile")
        files = [path.as_posix() for part in parts for path in (SOURCE / part).rglob("*")]
        for page in PAGES:
            for name in re.findall(r"`<?([a-z_/]+\.(?:cpp|hpp|py))>?`", page.read_text()):
                with self.subTest(page=page.name, name=name):
                    self.assertTrue(any(file.endswith(f"/{name}") for file in files))

    def test_its_links_lead_somewhere(self):
        for page in PAGES:
            for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", CODE.sub("", page.read_text())):
                with self.subTest(page=page.name, link=f"{file}#{anchor}"):
                    target = page.parent / file if file else page
                    self.assertTrue(target.exists())
                    self.assertTrue(not anchor or anchor in anchors_of(target))

    def test_the_readme_lists_every_page(self):
        for page in PAGES[1:]:
            self.assertIn(f"(docs/{page.name})", README.read_text())


if __name__ == "__main__":
    main()
