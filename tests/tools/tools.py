"""gizgpu beside NVIDIA's memory checker and disassembler, and PyTorch."""

import ctypes
import importlib.util
import os
import shutil

from programs import BUILD, COMMAND, ProgramTest, main


class OnCuda(ProgramTest):
    def setUp(self):
        super().setUp()
        if "cuda:0" not in self.gizgpu("devices").stdout:
            self.skipTest("needs an NVIDIA GPU")


class Sanitizer(OnCuda):
    def sanitize(self, *command, status):
        if not shutil.which("compute-sanitizer"):
            self.skipTest("needs compute-sanitizer, from the CUDA toolkit")
        return self.run_program("compute-sanitizer", "--error-exitcode", "9", *command, status=status,
                                GIZLANG_POOL="off", GIZLANG_TUNE="off").stdout

    def test_a_planted_overrun_is_found(self):
        log = self.sanitize(BUILD / "bin/planted_overrun", status=9)
        self.assertRegex(log, r"Invalid __global__ write of size 4[\s\S]*giz_overrun[\s\S]*thread \(255,0,0\)")

    def test_arrays_that_cross_queues_are_clean(self):
        log = self.sanitize(BUILD / "bin/test_tensor", "--gtest_filter=GpuQueues.*", status=0)
        self.assertIn("ERROR SUMMARY: 0 errors", log)

    def test_our_kernels_are_clean(self):
        self.assertIn("ERROR SUMMARY: 0 errors", self.sanitize(COMMAND, "check", "--device", "cuda", status=0))


class MachineCode(OnCuda):
    def test_the_large_product_uses_hoppers_matrix_and_copy_units(self):
        if "sm_90" not in self.gizgpu("devices").stdout or not shutil.which("cuobjdump"):
            self.skipTest("needs a Hopper GPU, and cuobjdump from the CUDA toolkit")
        self.gizgpu("bench", "--device", "cuda", "--filter", "linear/bf16/4096x", GIZLANG_GPU_SOURCES=self.folder)
        candidates = list(self.folder.glob("*product*.ptx"))
        self.assertTrue(candidates)
        for source in candidates:
            self.run_program("ptxas", "-arch=sm_90a", source, "-o", "product.cubin")
            code = self.run_program("cuobjdump", "--dump-sass", "product.cubin").stdout
            for instruction in ("HGMMA", "UTMALDG", "UTMASTG"):
                self.assertIn(instruction, code, source.name)


pointer, text, capsule = ctypes.c_void_p, ctypes.c_char_p, ctypes.py_object
new_capsule = ctypes.PYFUNCTYPE(capsule, pointer, text, pointer)(("PyCapsule_New", ctypes.pythonapi))
contents = ctypes.PYFUNCTYPE(pointer, capsule, text)(("PyCapsule_GetPointer", ctypes.pythonapi))
rename = ctypes.PYFUNCTYPE(ctypes.c_int, capsule, text)(("PyCapsule_SetName", ctypes.pythonapi))


class PyTorch(OnCuda):
    def setUp(self):
        super().setUp()
        if not importlib.util.find_spec("torch"):
            self.skipTest("needs PyTorch")
        if not (BUILD / "lib/libdlpack_bridge.so").exists():
            self.skipTest("needs a build without GIZGPU_STATIC_DEPENDENCIES")
        os.environ |= self.environment
        self.library = ctypes.CDLL(BUILD / "lib/libdlpack_bridge.so")

    def test_streams_wait_for_each_other_and_the_host_does_not(self):
        import torch

        ours = ctypes.CFUNCTYPE(ctypes.c_uint64)(("own_stream", self.library))()
        count_up = ctypes.CFUNCTYPE(pointer, pointer, ctypes.c_int, ctypes.c_int64)(("count_up", self.library))
        was_busy = []
        for stream in (torch.cuda.Stream(), torch.cuda.default_stream()) * 2:
            with torch.cuda.stream(stream):
                x = torch.zeros(1 << 26, device="cuda")
                for _ in range(100):
                    x += 1
                given = x.__dlpack__(stream=ours, max_version=(1, 0))
                returned = count_up(contents(given, b"dltensor_versioned"), 100, stream.cuda_stream or 1)
                self.assertIsNotNone(returned)
                rename(given, b"used_dltensor_versioned")
                was_busy.append(not stream.query())
                least = torch.from_dlpack(new_capsule(returned, b"dltensor_versioned", None)).min()
                self.assertEqual(least.item(), 200)
        self.assertTrue(any(was_busy))

    def test_tensors_pass_both_ways_without_a_copy(self):
        import torch

        bridge = ctypes.CFUNCTYPE(pointer, pointer)(("double_and_transpose", self.library))
        for dtype in (torch.float32, torch.bfloat16, torch.int64):
            whole = torch.arange(60, device="cuda").reshape(6, 10).to(dtype)
            part, want = whole[1:5, 3:8], whole.clone()
            want[1:5, 3:8] *= 2
            torch.cuda.synchronize()
            given = torch.utils.dlpack.to_dlpack(part)
            returned = bridge(contents(given, b"dltensor"))
            self.assertIsNotNone(returned)
            rename(given, b"used_dltensor")
            back = torch.from_dlpack(new_capsule(returned, b"dltensor", None))
            self.assertEqual(back.data_ptr(), part.data_ptr())
            self.assertTrue(torch.equal(back, want[1:5, 3:8].T))
            self.assertTrue(torch.equal(whole, want))


if __name__ == "__main__":
    main()
