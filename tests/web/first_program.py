"""The README's program and its CMakeLists.txt, unchanged, in the browser."""

import re

from chromium import BrowserTest
from programs import SOURCE, TOOL_CACHE, main


class FirstProgram(BrowserTest):
    def test_it_runs_and_says_why_if_it_cannot(self):
        project = self.folder / "app"
        project.mkdir()
        for language, file in [("cpp", "app.cpp"), ("cmake", "CMakeLists.txt")]:
            (project / file).write_text(re.search(rf"```{language}\n(.*?)```", (SOURCE / "README.md").read_text(), re.DOTALL)[1])
        self.build_project(project, "--toolchain", SOURCE / "cmake/toolchains/web.cmake", "-DCMAKE_EXE_LINKER_FLAGS=-O1",
                           f"-DCMAKE_FIND_ROOT_PATH={self.install_and_move()};{TOOL_CACHE}/gizgpu-dev/web")

        result = self.run_in_page("build/app.js")
        self.assertEqual((result["errors"], result.get("thrown")), ("", None))
        self.assertRegex(result["out"], r"\[\[ ?2, +4, +6\],\s+\[ ?8, 10, 12\]\]")
        self.assertGreater(result["ticks"], 0, "the page stood still while the program waited")

        self.assertIn("The browser gives no adapter", self.run_in_page("build/app.js", has_adapter=False)["thrown"])


if __name__ == "__main__":
    main()
