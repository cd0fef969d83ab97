"""The scripts that measure the cpu device and publish its figures."""

import json
import shutil
import sys

from programs import SOURCE, ProgramTest, main

PUBLISHED = ("README.md", "docs/performance.md", "bench/cpu/xeon.json")


class Report(ProgramTest):
    def setUp(self):
        super().setUp()
        for folder in ("bench", "docs"):
            shutil.copytree(SOURCE / folder, self.folder / folder)
        shutil.copy(SOURCE / "README.md", self.folder)
        self.results = json.loads((SOURCE / "bench/cpu/xeon.json").read_text())

    def publish(self, status=0):
        (self.folder / "new.json").write_text(json.dumps(self.results))
        return self.run_program(sys.executable, "-B", "-m", "bench.cpu.report", "new.json", "--write", status=status)

    def changed(self):
        return [name for name in PUBLISHED if (self.folder / name).read_bytes() != (SOURCE / name).read_bytes()]

    def test_the_manual_shows_the_published_figures(self):
        self.publish()
        self.assertEqual(self.changed(), [])

    def test_what_falls_short_is_marked(self):
        self.results["rows"] |= {"one/sdpa": {"seconds": 2, "flops": 8e9, "peers": {"PyTorch": 3}},
                                 "all/sdpa": {"seconds": 2, "flops": 8e9, "peers": {"PyTorch": 1}},
                                 "one/start": {"seconds": 0.06}}
        self.publish()
        page = (self.folder / "docs/performance.md").read_text(encoding="utf-8")
        self.assertIn("| PyTorch | 4.00 GFLOP/s | 1.50 | 4.00 GFLOP/s | 0.50, **short** | 1.00 |", page)
        self.assertIn("| 60.0 ms | **short** |", page)

    def test_part_of_a_run_changes_nothing(self):
        del self.results["rows"]["all/embed"]
        self.assertIn("lacks all/embed", self.publish(status=1).stderr)
        self.assertEqual(self.changed(), [])


class Peers(ProgramTest):
    def check_kernels(self, kernels, flags, status):
        code = f"from bench.cpu.openblas import check_kernels; check_kernels({kernels!r}, {flags.split()})"
        return self.run_program(sys.executable, "-B", "-c", code, status=status, PYTHONPATH=SOURCE).stderr

    def test_openblas_is_refused_on_kernels_for_an_older_processor(self):
        self.assertIn("OPENBLAS_CORETYPE=SkylakeX", self.check_kernels("Prescott", "avx2 avx512bw", status=1))
        self.assertIn("OPENBLAS_CORETYPE=SkylakeX", self.check_kernels("Zen", "avx2 avx512bw", status=1))
        self.assertIn("OPENBLAS_CORETYPE=Haswell", self.check_kernels("Prescott", "avx2", status=1))
        for kernels, flags in (("Zen", "avx2"), ("COOPERLAKE", "avx2 avx512bw"), ("neoversen1", "asimd")):
            self.check_kernels(kernels, flags, status=0)


if __name__ == "__main__":
    main()
