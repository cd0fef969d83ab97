"""`gizgpu check` in the browser."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

from chromium import BrowserTest
from programs import main


class Conformance(BrowserTest):
    def check(self, *words):
        return self.run_in_page("bin/gizgpu.js", "check", "--device", "webgpu", *words)

    def check_cases(self, names):
        result = self.check(*(f"--filter={name}" for name in names))
        print(result["out"], result["errors"], result.get("thrown", ""), flush=True)
        return result

    def test_the_quick_level_passes(self):
        names = self.check("--list")["out"].split()
        # Compiling is nearly all of the time, and each browser does it on one thread.
        shares = [names[first : first + 40] for first in range(0, len(names), 40)]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            results = list(pool.map(self.check_cases, shares))
        self.assertEqual([result["thrown"] for result in results if "thrown" in result], [])
        counts = [re.search(r"^(\d+) passed, (\d+) failed", result["out"], re.MULTILINE).groups() for result in results]
        passed, failed = (sum(map(int, column)) for column in zip(*counts))
        self.assertEqual(failed, 0)
        self.assertGreater(passed, 300)
        self.assertRegex("".join(result["out"] for result in results), r"subgroup +[1-9]\d* passed")


if __name__ == "__main__":
    main()
