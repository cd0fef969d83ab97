"""The kernels' IR through a later LLVM than that of the tests' comgr, as newer releases of ROCm have."""

import ctypes
import re
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path

from programs import ProgramTest, main
from rocm import CONDA

TRIPLE = b"amdgcn-amd-amdhsa"
HALF_REGISTER = re.compile(r"\bv\d+\.[lh]\b")


class Llvm:
    def __init__(self, file):
        self.library = ctypes.CDLL(str(file))
        for part in ("TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"):
            getattr(self.library, f"LLVMInitializeAMDGPU{part}")()

    def call(self, name, *arguments, result=c_void_p):
        function = getattr(self.library, name)
        function.restype = result
        value = function(*arguments)
        return c_void_p(value) if result is c_void_p else value

    def check(self, name, *arguments, then=()):
        """For a function that gives a status, and takes a place for its message between the two lists."""
        message = c_char_p()
        if self.call(name, *arguments, byref(message), *then, result=c_int) != 0:
            raise RuntimeError(message.value.decode())

    def assembly(self, source, chip):
        module, target, output = c_void_p(), c_void_p(), c_void_p()
        text = self.call("LLVMCreateMemoryBufferWithMemoryRangeCopy", source, c_size_t(len(source)), b"kernel")
        self.check("LLVMParseIRInContext", self.call("LLVMContextCreate"), text, byref(module))
        self.check("LLVMGetTargetFromTriple", TRIPLE, byref(target))
        aggressive, default, as_text = 3, 0, 0
        machine = self.call("LLVMCreateTargetMachine", target, TRIPLE, chip.encode(), b"", aggressive, default, default)
        self.check("LLVMTargetMachineEmitToMemoryBuffer", machine, module, as_text, then=[byref(output)])
        start = self.call("LLVMGetBufferStart", output, result=POINTER(ctypes.c_char))
        return start[: self.call("LLVMGetBufferSize", output, result=c_size_t)].decode()


class NewerLlvm(ProgramTest):
    def llvm(self):
        library = next((CONDA / "webgpu/lib").glob("libLLVM.so.2[1-9]*"), None)
        self.need(library, "the LLVM of conda-forge's lavapipe")
        return Llvm(library)

    def test_gfx950_has_each_instruction_for_8_bits(self):
        """The tests' comgr does not know that chip."""
        llvm = self.llvm()
        words = ("emit", "--target", "hip:gfx950", "--all", "--out", self.folder / "gfx950", "--filter", "matrix/units/")
        sources = [Path(kernel["file"]).read_bytes() for kernel in self.report(*words)["kernels"]]
        one_of_each = {re.search(rb"amdgcn\.mfma[\w.]+", source)[0]: source for source in sources}
        found = {word for source in one_of_each.values()
                 for word in re.findall(r"v_mfma_\w+", llvm.assembly(source, "gfx950"))}
        pairs = {f"v_mfma_f32_16x16x32_{a}_{b}" for a in ("fp8", "bf8") for b in ("fp8", "bf8")}
        self.assertEqual(found, {"v_mfma_i32_16x16x32_i8", *pairs})

    def test_no_value_lies_in_half_a_register(self):
        """LLVM 21 miscompiles in that mode, which is its default for gfx110x, and later for gfx115x and gfx12."""
        llvm = self.llvm()
        for chip in ("gfx1100", "gfx1102", "gfx1151", "gfx1201"):
            words = ("emit", "--target", f"hip:{chip}", "--all", "--out", self.folder / chip)
            (kernel,) = self.report(*words, "--filter", "op/convert/u16x4")["kernels"]
            source = Path(kernel["file"]).read_bytes()
            with self.subTest(chip):
                self.assertEqual(HALF_REGISTER.findall(llvm.assembly(source, chip)), [])
                if chip == "gfx1100":
                    by_default = source.replace(b"-real-true16", b"")
                    self.assertRegex(llvm.assembly(by_default, chip), HALF_REGISTER)


if __name__ == "__main__":
    main()
