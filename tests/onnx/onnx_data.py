"""Holds the array operations and their references to ONNX's operator test data."""

import subprocess
import sys
from pathlib import Path

from programs import BUILD, ProgramTest, main

DATA = Path("/usr/share/libonnx-testdata/data/node")


def python_with_onnx():
    """Debian's package is for Debian's Python, which need not be this one."""
    for python in filter(Path.exists, map(Path, (sys.executable, "/usr/bin/python3"))):
        if subprocess.run([python, "-c", "import onnx"], capture_output=True).returncode == 0:
            return python
    return None


class OnnxData(ProgramTest):
    def test_operators(self):
        self.need(DATA.is_dir(), "libonnx-testdata")
        python = python_with_onnx()
        self.need(python, "python3-onnx")
        self.run_program(python, "-B", Path(__file__).with_name("to_npy.py"), DATA, self.folder)
        print(self.run_program(BUILD / "bin/test_onnx", GIZGPU_ONNX_CASES=self.folder).stdout)


if __name__ == "__main__":
    main()
