"""The real parts of ROCm that the tests use, and the stand-in for its runtime. On Windows comgr is one too."""

import os
from pathlib import Path

from programs import BUILD, FOR_WINDOWS, TOOL_CACHE, ProgramTest

CONDA = Path(os.environ.get("GIZGPU_CONDA_DIR", TOOL_CACHE / "gizgpu-dev/conda"))
ROCM = CONDA / "rocm"
COMGR = BUILD / "bin/libstand_in_comgr.dll" if FOR_WINDOWS else ROCM / "lib/libamd_comgr.so.2"
STAND_IN = BUILD / ("bin/libstand_in_hip.dll" if FOR_WINDOWS else "lib/stand_in_hip/libstand_in_hip.so")
# As the runtime names them.
TARGETS = {"gfx90a": "gfx90a:sramecc+:xnack-", "gfx942": "gfx942:sramecc+:xnack-"}


class RocmTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.need(COMGR.exists(), "conda-forge's ROCm, and so micromamba")
        self.environment.pop("ROCM_PATH", None)

    def on_stand_in(self, chip="gfx942"):
        """The variables that give the hip plugin a machine with that card."""
        self.need(STAND_IN.exists(), "Boost.Context")
        return {"GIZLANG_HIP_LIBRARY": STAND_IN, "GIZLANG_HIP_COMPILER_LIBRARY": COMGR, "GIZLANG_TUNE": "off",
                "GIZLANG_PROOF": "off", "GIZLANG_GPU_SOURCES": self.folder / "sources",
                "STAND_IN_HIP_TARGET": TARGETS.get(chip, chip)}
