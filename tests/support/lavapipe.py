"""The webgpu device with no GPU: the real wgpu-native, with lavapipe as its Vulkan driver."""

import os
from pathlib import Path

from programs import FOR_WINDOWS, TOOL_CACHE

PARTS = Path(os.environ.get("GIZGPU_CONDA_DIR", TOOL_CACHE / "gizgpu-dev/conda")) / "webgpu"
LIBRARY = PARTS.parents[1] / "webgpu/libwgpu_native.so"
DRIVER = PARTS / "share/vulkan/icd.d/lvp_icd.x86_64.json"


def use_lavapipe(test, compiles_quickly=True):
    """For all programs that the ProgramTest runs from here on."""
    test.need(LIBRARY.exists() and DRIVER.exists(), "wgpu-native and lavapipe")
    test.environment |= {"GIZLANG_WEBGPU_LIBRARY": str(LIBRARY), "VK_DRIVER_FILES": str(DRIVER),
                         "XDG_RUNTIME_DIR": str(test.folder)}
    if FOR_WINDOWS:
        del test.environment["GIZLANG_WEBGPU_LIBRARY"]  # Wine's own folder has that for Windows.
    # Mesa finds machine code there by a hash of the shader and of its own build and options.
    test.environment["MESA_SHADER_CACHE_DIR"] = str(TOOL_CACHE / "gizgpu-dev/mesa")
    if compiles_quickly:
        # Compiling is nearly all of the time. With no LLVM passes and with subgroups of 4 it takes a quarter as long.
        test.environment |= {"GALLIVM_PERF": "nopt", "LP_NATIVE_VECTOR_WIDTH": "128"}
