"""The JavaScript module. Its cases are in module_cases.js, where tsc checks them against the types."""

import shutil
from pathlib import Path

from chromium import BrowserTest
from programs import BUILD, main

CASES = Path(__file__).with_name("module_cases.js")
RUN = "async (name) => (await import('/tests/web/module_cases.js'))[name]()"


class Module(BrowserTest):
    def setUp(self):
        super().setUp()
        (self.folder / "web").symlink_to(BUILD / "bin/module")
        (self.folder / "tests/web").mkdir(parents=True)
        shutil.copy(CASES, self.folder / "tests/web")

    def test_its_cases_pass(self):
        browser = self.browse()
        for name in ["chains", "everyOperation", "dtypes", "errors", "disposal", "lostDevice"]:
            with self.subTest(name):
                browser.call(RUN, name)

    def test_it_says_why_there_is_no_device(self):
        self.browse(has_adapter=False).call(RUN, "noAdapter")

    def test_its_declarations_stand_alone(self):
        (self.folder / "user.ts").write_text("""import { open } from "./web/gizgpu.js";
            export const shape: number[] = (await (await open()).upload([1]).add(1).download()).shape;""")
        self.run_program("tsc", "--noEmit", "--strict", "--target", "es2022", "--module", "es2022", "user.ts")


if __name__ == "__main__":
    main()
