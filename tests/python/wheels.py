"""The wheels that ./dev builds, in a fresh environment."""

import re
import sys

from programs import SOURCE, ProgramTest, main

MEGABYTE = 1_000_000


class Wheels(ProgramTest):
    def test_they_run_the_readme_and_the_command(self):
        dist, scripts = self.folder / "dist", self.folder / "environment/bin"
        self.run_program(SOURCE / "dev", "wheel", dist)
        (wheel,) = dist.glob("gizgpu-*-cp310-abi3-manylinux*.whl")
        self.assertLess(wheel.stat().st_size, 15 * MEGABYTE)

        del self.environment["PYTHONPATH"]
        self.run_program(sys.executable, "-m", "venv", scripts.parent)
        self.run_program(scripts / "pip", "install", "--find-links", dist, f"{wheel}[cpu]")
        listing = re.search(r"^```python\n(.*?)^```", (SOURCE / "README.md").read_text(), re.MULTILINE | re.DOTALL)[1]
        result = self.run_program(scripts / "python", "-c", listing, GIZLANG_DEVICE="cpu")
        self.assertIn("device='cpu'", result.stdout)
        self.assertEqual(result.stderr, "")

        listed = self.run_program(scripts / "gizgpu", "devices").stdout
        for plugin in ("cuda", "hip", "metal", "webgpu", "cpu", "check"):
            self.assertIn(plugin, listed)
        # By its path, since the system's may come first.
        (llvm,) = scripts.parent.glob("lib/*/site-packages/gizgpu_llvm/*.so")
        self.run_program(scripts / "gizgpu", "check", "--filter", "math/", GIZLANG_DEVICE="cpu", GIZLANG_CPU_LIBRARY=llvm)


if __name__ == "__main__":
    main()
