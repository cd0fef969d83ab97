"""Running the built programs from a test, away from the user's own cache and settings."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GIZGPU_BUILD", SOURCE / "build"))
CMAKE = os.environ.get("GIZGPU_CMAKE", "cmake")
COMMAND = BUILD / "bin/gizgpu"
PLUGINS = BUILD / "lib/gizgpu"
# What is slow to make and safe to keep, such as ccache's objects, stays with the user.
TOOL_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
# Wine or qemu, where the build is for another system.
EMULATOR = os.environ.get("GIZGPU_EMULATOR", "").split()
FOR_WINDOWS = EMULATOR == ["wine"]


def built(program):
    """A program's file, which for Windows has an extension."""
    return Path(f"{program}.exe") if FOR_WINDOWS else program


class ProgramTest(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="gizgpu-test-")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name).resolve()
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("GIZLANG_")}
        self.environment |= {"GIZLANG_CACHE": str(self.folder / "cache"), "XDG_CONFIG_HOME": str(self.folder)}

    def need(self, present, what):
        """Skips for want of a tool, except in CI."""
        if not present:
            (self.fail if os.environ.get("CI") else self.skipTest)(f"needs {what}; ./dev setup installs it")

    def need_program(self, name):
        self.need(shutil.which(name), name)

    def run_program(self, *command, status=0, cwd=None, **variables):
        """Runs it with these further variables, and asserts its exit status."""
        environment = self.environment | {name: str(value) for name, value in variables.items()}
        if EMULATOR and Path(command[0]).is_relative_to(BUILD):
            command = (*EMULATOR, built(command[0]), *command[1:])
        result = subprocess.run(command, cwd=cwd or self.folder, env=environment, capture_output=True, encoding="utf-8",
                                errors="surrogateescape")
        self.assertEqual(result.returncode, status, f"{command}\n{result.stdout[-6000:]}\n{result.stderr[-6000:]}")
        return result

    def gizgpu(self, *words, **options):
        return self.run_program(COMMAND, *words, **options)

    def report(self, *words, **options):
        return json.loads(self.gizgpu(*words, "--json", **options).stdout)

    def install_and_move(self):
        """Gives the folder of an install that was made elsewhere."""
        self.run_program(CMAKE, "--install", BUILD, "--prefix", self.folder / "first_place")
        return (self.folder / "first_place").rename(self.folder / "moved")

    def build_project(self, source, *options, **variables):
        """Configures and builds a CMake project, and gives its build folder."""
        build = self.folder / "build"
        self.run_program(CMAKE, "-S", source, "-B", build, *options, **variables)
        self.run_program(CMAKE, "--build", build, "--parallel", str(os.cpu_count()), **variables)
        return build


def main():
    """Exits with 77, which ctest takes for a skip, if no test could run."""
    result = unittest.main(exit=False, verbosity=2).result
    if not result.wasSuccessful() or result.testsRun == 0:
        sys.exit(1)
    sys.exit(77 if len(result.skipped) == result.testsRun else 0)
