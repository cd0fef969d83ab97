"""`gizgpu check` on the real wgpu-native, with lavapipe as its Vulkan driver."""

import os
from pathlib import Path

from programs import TOOL_CACHE, ProgramTest, main

PARTS = Path(os.environ.get("GIZGPU_CONDA_DIR", TOOL_CACHE / "gizgpu-dev/conda")) / "webgpu"
LIBRARY = PARTS / "lib/libwgpu_native.so"
DRIVER = PARTS / "share/vulkan/icd.d/lvp_icd.x86_64.json"


class Quick(ProgramTest):
    level = "quick"
    # Compiling is nearly all of the time. With no LLVM passes and with subgroups of 4 it takes a quarter as long.
    lavapipe = {"GALLIVM_PERF": "nopt", "LP_NATIVE_VECTOR_WIDTH": 128}

    def check(self, **settings):
        self.need(LIBRARY.exists() and DRIVER.exists(), "wgpu-native and lavapipe")
        variables = {f"GIZLANG_WEBGPU_{key.upper()}": value for key, value in settings.items()}
        variables |= {"GIZLANG_WEBGPU_LIBRARY": LIBRARY, "VK_DRIVER_FILES": DRIVER, "XDG_RUNTIME_DIR": self.folder}
        # Mesa finds machine code there by a hash of the shader and of its own build and options.
        variables |= {"MESA_SHADER_CACHE_DIR": TOOL_CACHE / "gizgpu-dev/mesa", **self.lavapipe}
        report = self.gizgpu("check", "--device", "webgpu", "--level", self.level, **variables).stdout
        print(report)
        return report

    def test_all_features(self):
        self.assertRegex(self.check(), r"subgroup +[1-9]\d* passed")

    def test_least_features(self):
        self.assertIn("with default limits", self.check(limits="default", f16="off", subgroups="off"))


class Full(Quick):
    level = "full"
    lavapipe = {}


if __name__ == "__main__":
    main()
