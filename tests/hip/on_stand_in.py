"""`gizgpu check` through the shipped plugin and comgr, on a stand-in runtime that runs the plugin's IR."""

import json
import re

from programs import BUILD, main
from rocm import COMGR, RocmTest

# Waves of 64 with MFMA, and both generations of WMMA.
CHIPS = ("gfx90a", "gfx1100", "gfx1201")
MATRIX_SAMPLE = ("matrix/register_unit/f16/chained_by_rows", "matrix/register_unit/bf16", "subgroup/f32/77",
                 "product/bf16/37x67x19/tn", "sdpa/f16/causal", "matrix/units/i8")
# Each other way to multiply 8 bits.
BYTE_SAMPLE = (("gfx908", "matrix/units/i8"), ("gfx942", "matrix/units/i8"), ("gfx942", "matrix/units/f8_e4m3"),
               ("gfx942", "scaled/f8_e4m3/blocks"), ("gfx1201", "matrix/units/f8"))
# These print alike for every chip.
PLAIN_SAMPLE = ("runtime/", "op/scalars", "f32x4", "bf16x4", "/i64x4", "control/loops/u32", "memory/swizzle64", "atomic/")


class OnStandIn(RocmTest):
    def check(self, chip, case="", status=0, **variables):
        words = ("check", "--device", "hip", "--filter", case)
        return self.gizgpu(*words, status=status, **self.on_stand_in(chip) | variables)

    def passes(self, chip, case=""):
        result = self.check(chip, case)
        self.assertEqual(result.stderr, "")
        self.assertRegex(result.stdout, re.compile(rf"\Ahip: .*\({chip}\)$.*^[1-9]\d* passed, 0 failed", re.S | re.M))
        return result.stdout

    def test_a_sample(self):
        for chip in CHIPS:
            for case in MATRIX_SAMPLE + (PLAIN_SAMPLE if chip == CHIPS[0] else ()):
                with self.subTest(chip=chip, case=case):
                    self.passes(chip, case)

    def test_a_sample_of_8_bit_units(self):
        for chip, case in BYTE_SAMPLE:
            with self.subTest(chip=chip, case=case):
                self.passes(chip, case)

    def test_a_sample_on_the_chip_that_multiplies_no_bf16(self):
        for case in ("matrix/register_unit/f16/chained_by_rows", "product/bf16/37x67x19/tn"):
            with self.subTest(case):
                self.passes("gfx908", case)

    def test_planted_faults_are_found(self):
        chained = "matrix/register_unit/f16/chained_by_rows"
        for fault, chip, case, symptom in [
            ("lanes_share_k", "gfx90a", chained, "product"),
            ("lanes_share_k", "gfx1201", chained, "product"),
            ("rows_not_dealt", "gfx1100", chained, "product"),
            ("scalars_moved", "gfx90a", "op/scalars", "the arguments do not end where"),
            ("barrier_unfenced", "gfx90a", "control/barriers/77", "without fences"),
        ]:
            with self.subTest(fault=fault, chip=chip):
                result = self.check(chip, case, status=1, GIZLANG_PLUGIN_PATH=BUILD / "lib/stand_in_hip" / fault)
                self.assertIn(f"FAILED {case}", result.stdout)
                self.assertIn(symptom, result.stdout.split("FAILED")[1] + result.stderr)

    def test_the_proof_passes_and_a_planted_layout_costs_only_its_units(self):
        for chip in ("gfx942", "gfx1100"):
            with self.subTest(chip):
                self.assertEqual(self.check(chip, "op/scalars", GIZLANG_PROOF="on").stderr, "")
        wrong = self.on_stand_in("gfx1201") | {"STAND_IN_HIP_WRONG_LAYOUT": 1}
        product = ("check", "--device", "hip", "--filter", "product/bf16/37x67x19/tn")
        self.gizgpu(*product, status=1, **wrong)
        wrong["GIZLANG_PROOF"] = "on"
        self.assertRegex(self.gizgpu(*product, **wrong).stderr, "warning: .* does without .* unit for bf16 times bf16")
        listed = self.gizgpu("devices", **wrong).stdout
        self.assertRegex(listed, r"does without .* for f16 times f16: element \[0, 0\] .* the plain tier gives")
        self.assertNotIn("for i8", listed)

    def test_a_bundle_from_a_machine_without_the_gpu_leaves_comgr_nothing_to_compile(self):
        program = BUILD / "bin/bundled_program"
        words = ("bundle", "--out", "made", "--target", "hip:gfx1100", "--cores", "4", program)
        self.gizgpu(*words, GIZLANG_HIP_COMPILER_LIBRARY=COMGR)
        variables = self.on_stand_in("gfx1100") | {"GIZLANG_DEVICE": "hip", "GIZLANG_TUNE": "on", "GIZLANG_CACHE": "off"}
        figures = json.loads(self.run_program(program, GIZLANG_BUNDLE="made", **variables).stdout)
        self.assertEqual((figures["arch"], figures["compiles"], figures["tunes"]), ("gfx1100", 0, 0))

    def test_comgr_is_loaded_only_to_compile(self):
        def loads_comgr():
            trace = self.check("gfx1100", "op/scalars", STAND_IN_HIP_LEAVES_COMGR=1, LD_DEBUG="files").stderr
            return re.search(r"calling init: .*libamd_comgr", trace) is not None

        self.assertTrue(loads_comgr())
        self.assertFalse(loads_comgr())


for each in (*CHIPS, "gfx942"):
    setattr(OnStandIn, f"test_{each}", lambda self, chip=each: print(self.passes(chip)))

if __name__ == "__main__":
    main()
