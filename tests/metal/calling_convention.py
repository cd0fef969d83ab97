"""Where the plugin's messages put their arguments on Apple's arm64, by clang's assembly."""

import re

from programs import SOURCE, ProgramTest, main

CLANG = "clang++-19"
TABLE = (SOURCE / "plugins/metal/src/objc/metal_abi.hpp").read_text()
SELECTORS = dict(re.findall(r'X\((\w+), +"([\w:]+)"', TABLE))


def state_at_the_call(assembly):
    """Follows straight code, and gives what each register and each word of the stack holds at its one indirect call."""
    registers, stack = {}, {}
    for line in assembly.splitlines():
        name, *operands = re.findall(r"[#\w.@-]+", line.split(";")[0]) or [""]
        operands = [re.sub(r"^w(?=\d)", "x", operand) for operand in operands]
        offset = int(operands[-1][1:]) if operands and re.fullmatch(r"#-?\d+", operands[-1]) else 0
        if name in ("br", "blr"):
            return registers, stack
        if name == "mov":
            registers[operands[0]] = ("stack", 0) if operands[1] == "sp" else registers.get(operands[1], offset)
        elif name == "add" and operands[1] == "sp":
            registers[operands[0]] = ("stack", offset)
        elif name in ("ldr", "ldp"):
            for at, register in enumerate(operands[: 1 + (name == "ldp")]):
                registers[register] = ("loaded", offset + 8 * at)
        elif name in ("str", "stp") and "sp" in operands:
            for at, register in enumerate(operands[: operands.index("sp")]):
                stack[offset + 8 * at] = registers.get(register)
    raise AssertionError(f"there is no indirect call in {assembly}")


class Sends(ProgramTest):
    def setUp(self):
        super().setUp()
        self.need_program(CLANG)
        assembly = self.run_program(CLANG, "-target", "arm64-apple-macos13", "-std=c++20", "-nostdinc", "-O1", "-S",
                                    "-I", SOURCE, "-o", "-",
                                    SOURCE / "tests/metal/abi/sends.cpp").stdout
        self.functions = dict(re.findall(r"^_(\w+):(.*?)\.cfi_endproc", assembly, re.MULTILINE | re.DOTALL))

    def test_arguments_travel_in_x2_onward(self):
        self.assertGreater(len(SELECTORS), 40)
        for member, selector in SELECTORS.items():
            with self.subTest(selector):
                registers, stack = state_at_the_call(self.functions[f"send_{member}"])
                self.assertEqual(registers["x0"], 0)
                self.assertEqual(registers["x1"][0], "loaded")
                if member != "dispatch":
                    wanted = [1] if member == "set_fast_math" else [101 + at for at in range(selector.count(":"))]
                    self.assertEqual([registers.get(f"x{2 + at}") for at in range(len(wanted))], wanted)
                    self.assertEqual(stack, {})

    def test_sizes_travel_as_the_addresses_of_copies(self):
        registers, stack = state_at_the_call(self.functions["send_dispatch"])
        for register, width in [("x2", 101), ("x3", 102)]:
            place, offset = registers[register]
            self.assertEqual((place, [stack.get(offset + at) for at in (0, 8, 16)]), ("stack", [width, 1, 1]))

    def test_a_time_comes_back_in_d0(self):
        self.assertRegex(self.functions["twice_end_time"], r"blr\s+x\d+\s+fadd\s+d0, d0, d0")

    def test_a_variadic_call_would_show(self):
        registers, stack = state_at_the_call(self.functions["send_variadic"])
        self.assertNotEqual(registers.get("x2"), 101)
        self.assertEqual([stack[at] for at in (0, 8, 16)], [101, 102, 103])


if __name__ == "__main__":
    main()
