"""The real comgr compiles the built-in kernels for each chip, and their machine code is what it should be."""

import hashlib
import json
import os
import re
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import BUILD, SOURCE, TOOL_CACHE, main
from rocm import COMGR, ROCM, TARGETS, RocmTest

KEPT = TOOL_CACHE / "gizgpu-dev/comgr"
CHIPS = ("gfx90a", "gfx942", "gfx1100", "gfx1151", "gfx1201")
# The others with matrix units that this comgr knows. They get their siblings' instructions, with other registers.
SIBLINGS = ("gfx908", "gfx940", "gfx941", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1152", "gfx1200")
# One of each generation that gets the plain tier.
PLAIN_CHIPS = ("gfx906", "gfx1030")
PLAIN_SAMPLE = ("op/convert/f16x4", "op/approximate/f32x4", "subgroup/f32/77", "atomic/buffer/f32")
SAMPLE = (*PLAIN_SAMPLE, "product/bf16/136x72x248/nt", "sdpa/f16/causal")
SIBLING_SAMPLE = ("product/f16/136x72x248/nt", "sdpa/f16/causal")
# A chip of each kind, and the matrix instruction that each product of 8 bits must hold there.
BYTE_PRODUCTS = {
    "gfx908": {"scaled/i8/rows": "v_mfma_i32_16x16x16i8"},
    "gfx90a": {"scaled/i8/rows": "v_mfma_i32_16x16x16i8"},
    "gfx942": {"scaled/i8/rows": "v_mfma_i32_16x16x32_i8", "scaled/f8_e4m3/blocks": "v_mfma_f32_16x16x32_fp8_fp8"},
    "gfx1100": {"scaled/i8/rows": "v_wmma_i32_16x16x16_iu8"},
    "gfx1201": {"scaled/i8/rows": "v_wmma_i32_16x16x16_iu8", "scaled/f8_e4m3/blocks": "v_wmma_f32_16x16x16_fp8_fp8"},
}

TUNED = ("giz.product.", "giz.sdpa.")
ON_MATRIX_UNITS = ("giz.product.multistage", "giz.sdpa.multistage")
# What may become a fused multiply-add: one that was asked for, and the steps of a division or a conversion.
MAY_FUSE = re.compile(r"@llvm\.fma|\b[fsu](div|rem) |\bfpto[su]i ")
SCRATCH = re.compile(r"(scratch|buffer)_(load|store)")
FUSED = re.compile(r"v_(pk_|dual_)?(fma|mac|mad)[a-z]*_f32")


def facts_in(listing):
    """What llvm-readelf's notes and llvm-objdump's instructions say of one kernel."""
    numbers = {name: int(number) for name, number in re.findall(r"^    \.(\w+): +(\d+)$", listing, re.MULTILINE)}
    return {"numbers": numbers, "hidden": re.findall(r"hidden_\w+", listing),
            "instructions": sorted(set(re.findall(r"\b(?:v|scratch|buffer)_\w+", listing)))}


def problems_of(name, source, facts, chip):
    numbers, instructions = facts["numbers"], facts["instructions"]
    if numbers["wavefront_size"] != (64 if chip.startswith("gfx9") else 32):
        yield f"waves of {numbers['wavefront_size']}"
    if facts["hidden"]:
        yield f"hidden parameters: {facts['hidden']}"
    # Where scalar registers spill to vector ones, the compiler may reserve scratch memory that it never touches.
    scratch = numbers["private_segment_fixed_size"]
    if name.startswith(TUNED) and scratch > 0 and any(SCRATCH.match(word) for word in instructions):
        yield f"{scratch} bytes of scratch memory"
    if name.startswith(ON_MATRIX_UNITS) and not any(word.startswith(("v_mfma_", "v_wmma_")) for word in instructions):
        yield "no matrix instruction"
    for word in instructions:
        if word.startswith(("v_fma_mixlo", "v_fma_mixhi")) or (FUSED.match(word) and not MAY_FUSE.search(source)):
            yield f"two roundings fused into {word}"


class MachineCode(RocmTest):
    def emit(self, chip, cases):
        """The file of each kernel that those cases build."""
        files = {}
        for case in cases:
            words = ("emit", "--target", f"hip:{chip}", "--all", "--out", self.folder / chip, "--filter", case)
            files |= {kernel["name"]: Path(kernel["file"]) for kernel in self.report(*words)["kernels"]}
        return files

    def compile(self, chip, files):
        """The facts of each file. They are kept under a hash of all that decides them."""
        target = TARGETS.get(chip, chip)
        compiler = (ROCM / "packages").read_bytes() + (SOURCE / "plugins/hip/src/compiler/comgr.cpp").read_bytes()
        kept = {file: KEPT / hashlib.sha256(compiler + target.encode() + file.read_bytes()).hexdigest() for file in files}

        def compile_batch(batch):
            times = self.run_program(BUILD / "bin/compile_for_hip", COMGR, target, *batch).stdout.split()
            objects = [file.with_suffix(".hsaco") for file in batch]
            notes = self.run_program("llvm-readelf-19", "--notes", *objects).stdout.split("amdhsa.kernels:")[1:]
            code = self.run_program("llvm-objdump-19", "-d", *objects).stdout.split("file format elf64-amdgpu")[1:]
            self.assertEqual([len(times), len(notes), len(code)], [len(batch)] * 3)
            for file, time, note, listing in zip(batch, times, notes, code):
                with tempfile.NamedTemporaryFile("w", dir=KEPT, delete=False) as unfinished:
                    json.dump(facts_in(note + listing) | {"milliseconds": int(time)}, unfinished)
                os.replace(unfinished.name, kept[file])

        KEPT.mkdir(parents=True, exist_ok=True)
        fresh = [file for file in files if not kept[file].exists()]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(compile_batch, [fresh[at : at + 64] for at in range(0, len(fresh), 64)]))
        return {file: json.loads(kept[file].read_text()) for file in files}

    def check(self, chip, cases=("",)):
        self.need_program("llvm-readelf-19")
        self.need_program("llvm-objdump-19")
        files = self.emit(chip, cases)
        facts = self.compile(chip, list(files.values()))
        median = statistics.median(one["milliseconds"] for one in facts.values())
        print(f"{chip}: {len(files)} kernels, of which half compile in {median:.0f} ms or less")
        for family in ON_MATRIX_UNITS:
            self.assertEqual(any(name.startswith(family) for name in files), chip not in PLAIN_CHIPS, family)
        self.expect_no_problems(chip, files, facts)

    def expect_no_problems(self, chip, files, facts):
        problems = [f"{name}: {problem}" for name, file in files.items()
                    for problem in problems_of(name, file.read_text(), facts[file], chip)]
        if problems:
            self.fail(f"{len(problems)} problems on {chip}:\n" + "\n".join(problems))

    def test_a_sample(self):
        for chips, sample in ((CHIPS, SAMPLE), (PLAIN_CHIPS, PLAIN_SAMPLE), (("gfx908", "gfx1103"), SIBLING_SAMPLE)):
            for chip in chips:
                with self.subTest(chip):
                    self.check(chip, sample)
        for chip, products in BYTE_PRODUCTS.items():
            for case, instruction in products.items():
                with self.subTest(chip=chip, case=case):
                    files = {name: file for name, file in self.emit(chip, [case]).items() if name.startswith(TUNED)}
                    facts = self.compile(chip, list(files.values()))
                    self.assertIn(instruction, {word for one in facts.values() for word in one["instructions"]})
                    self.expect_no_problems(chip, files, facts)

    def test_siblings(self):
        for chip in SIBLINGS:
            with self.subTest(chip):
                self.check(chip, (*SAMPLE, *SIBLING_SAMPLE, "matrix/units/", "scaled/i8/rows"))


for each in CHIPS:
    setattr(MachineCode, f"test_{each}", lambda self, chip=each: self.check(chip))

if __name__ == "__main__":
    main()
