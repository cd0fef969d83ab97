"""`gizgpu check` through the metal plugin, on the stand-in runtime."""

import platform
import unittest

from programs import BUILD, ProgramTest, main

STAND_IN = BUILD / "lib/stand_in_metal"
REFUSED = 70


@unittest.skipUnless((platform.system(), platform.machine()) == ("Linux", "x86_64"), "the stand-in is for x86-64 Linux")
class OnStandIn(ProgramTest):
    def setUp(self):
        super().setUp()
        library = STAND_IN / "libstand_in_metal.so"
        self.need(library.exists(), "clang 16 or later and Boost.Context")
        self.environment |= {"GIZLANG_METAL_LIBRARY": str(library), "GIZLANG_DEVICE": "metal", "GIZLANG_PROOF": "off"}

    def assert_passes(self, *words):
        said = self.gizgpu("check", *words).stdout
        self.assertIn("metal: Stand-in M3 (apple9)", said)
        self.assertRegex(said, r"\n[1-9]\d* passed, 0 failed")


class Sample(OnStandIn):
    """Each kernel costs a run of clang, so the whole suite is left to `Full`."""

    def test_every_part_of_the_plugin(self):
        for topic in ["runtime/", "op/", "control/", "memory/", "atomic/", "async/", "matrix/", "product/bf16/",
                      "sdpa/"]:
            with self.subTest(topic):
                self.assert_passes("--filter", topic)


class Full(OnStandIn):
    def test_every_case(self):
        self.assert_passes()


class Planted(OnStandIn):
    def assert_caught(self, fault, case, status, complaint):
        self.assert_passes("--filter", case)
        result = self.gizgpu("check", "--filter", case, status=status, GIZLANG_PLUGIN_PATH=STAND_IN / fault)
        self.assertRegex(result.stdout + result.stderr, complaint)

    def test_a_missing_wait(self):
        self.assert_caught("missing_wait", "runtime/order/copies", 1, "FAILED.*\n.*should be")

    def test_a_leak(self):
        self.assert_caught("leak", "runtime/copy/zero", REFUSED, "objects have leaked")

    def test_a_wrong_selector(self):
        self.assert_caught("wrong_selector", "runtime/copy/zero", REFUSED, "unrecognized selector endEncode ")

    def test_a_wrong_matrix_layout(self):
        self.assert_caught("wrong_layout", "matrix/register_unit/f16/real", 1, "FAILED.*\n.*should be")

    def test_the_proof_turns_a_wrong_layout_off(self):
        wrong = {"GIZLANG_PLUGIN_PATH": STAND_IN / "wrong_layout", "GIZLANG_PROOF": "on"}
        self.assertIn("does without", self.gizgpu("check", "--filter", "product/bf16/37x67x19/tn", **wrong).stderr)
        self.assertRegex(self.gizgpu("devices", **wrong).stdout, "does without .* for bf16 times bf16: element")

    def test_a_wrong_row_in_the_printer(self):
        self.assert_caught("wrong_row", "matrix/register_unit/f16/real", 1, "FAILED.*\n.*should be")


if __name__ == "__main__":
    main()
