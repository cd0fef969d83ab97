"""Every kernel assembles for each NVIDIA architecture with no call, and the tuned ones without a loss of speed."""

import hashlib
import os
import re
import subprocess
import tempfile
from collections import defaultdict, namedtuple
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import TOOL_CACHE, ProgramTest, main

PASSED = TOOL_CACHE / "gizgpu-dev/ptxas"
BATCH = 32
# The families whose schedules count on every register.
TUNED = ("giz.product.", "giz.sdpa.warp_specialized")
# ptxas only notes these: registers kept in memory, multiplies made serial, a register budget dropped.
SLOW = re.compile(r"^.*(?:\b[1-9]\d* bytes spill|\bC75\d\d\b).*$", re.MULTILINE)
# ptxas does not even note these. A kernel that has one makes the driver set a stack aside for every thread.
DRIVER_CALL = re.compile(rb"__cuda_syscall\w*")
# For the architectures that share most of their kernels with sm_80 or sm_90.
SAMPLE = ("op/", "matrix/", "async/", "product/bf16/", "sdpa/f16/")

Kernel = namedtuple("Kernel", "name body mark")


def parts_of(file):
    """What a kernel's PTX has before and after its name."""
    header, entry = Path(file).read_text().split(".visible .entry ")
    return header, entry[entry.index("(") :]


class Assemble(ProgramTest):
    def problem_of(self, header, bodies, arch, is_tuned):
        """Nothing if ptxas takes those kernels well. They share a module, since its start costs as much as most do."""
        own_target = re.search(rf"^\.target ({arch}[af]?)$", header, re.MULTILINE)
        name = own_target[1] if own_target else arch
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            source, code = Path(folder, "kernels.ptx"), Path(folder, "kernels.cubin")
            source.write_text(header + "".join(f".visible .entry k{at}{body}" for at, body in enumerate(bodies)))
            result = subprocess.run(["ptxas", "-v", f"-arch={name}", source, "-o", code],
                                    stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
            if result.returncode != 0:
                return f"status {result.returncode}: {result.stdout[:600]}"
            if call := DRIVER_CALL.search(code.read_bytes()):
                return f"it calls {call[0].decode()}"
        self.assertEqual(result.stdout.count("bytes spill stores"), len(bodies), "ptxas reports in another form")
        return "\n".join(SLOW.findall(result.stdout)) if is_tuned else ""

    def check(self, arch, sample=(), stride=1):
        filters = () if os.environ.get("GIZGPU_FULL_TESTS") else [f"--filter={text}" for text in sample]
        self.need_program("ptxas")
        tools = self.run_program("ptxas", "--version").stdout + Path(__file__).read_text()
        self.need(f"'{arch}'" in self.run_program("ptxas", "--help").stdout, f"a ptxas that knows {arch}")
        kernels = self.report("emit", "--target", f"cuda:{arch}", "--all", "--out", self.folder, *filters)["kernels"]
        kernels = kernels if os.environ.get("GIZGPU_FULL_TESTS") else kernels[::stride]
        self.assertTrue(any(kernel["name"].startswith(TUNED) for kernel in kernels))

        # A kernel that has passed leaves an empty file, named by a hash of all that decides it.
        PASSED.mkdir(parents=True, exist_ok=True)
        fresh = defaultdict(dict)
        for kernel in kernels:
            (header, body), is_tuned = parts_of(kernel["file"]), kernel["name"].startswith(TUNED)
            mark = PASSED / hashlib.sha256(f"{tools}{arch} {is_tuned}{header}{body}".encode()).hexdigest()
            if not mark.exists():
                fresh[header, is_tuned][mark] = Kernel(kernel["name"], body, mark)

        def problems_in(header, is_tuned, batch):
            problem = self.problem_of(header, [kernel.body for kernel in batch], arch, is_tuned)
            if not problem:
                for kernel in batch:
                    kernel.mark.touch()
                return []
            alone = [line for kernel in batch for line in problems_in(header, is_tuned, [kernel])] if batch[1:] else []
            return alone or [f"{', '.join(kernel.name for kernel in batch)}: {problem}"]

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            batches = [pool.submit(problems_in, *kind, list(alike.values())[at : at + BATCH])
                       for kind, alike in fresh.items() for at in range(0, len(alike), BATCH)]
        if problems := [problem for batch in batches for problem in batch.result()]:
            self.fail(f"{len(problems)} problems in {len(kernels)} kernels:\n" + "\n".join(problems))

    def test_sm_75(self):
        self.check("sm_75", SAMPLE)

    def test_sm_80(self):
        self.check("sm_80", stride=5)

    def test_sm_89(self):
        self.check("sm_89", SAMPLE)

    def test_sm_90(self):
        self.check("sm_90")

    def test_sm_100(self):
        self.check("sm_100", SAMPLE)

    def test_sm_120(self):
        self.check("sm_120", SAMPLE)

    def test_sm_121(self):
        self.check("sm_121", ("async/", "product/bf16/136x72x248/nt"))


if __name__ == "__main__":
    main()
