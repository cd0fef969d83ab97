"""The scripts that measure the cpu device and publish its figures."""

import json
import shutil
import sys

from programs import SOURCE, ProgramTest, main

PUBLISHED = ("README.md", "docs/performance.md", "bench/cpu/epyc.json")


class Report(ProgramTest):
    def setUp(self):
        super().setUp()
        for folder in ("bench", "docs"):
            shutil.copytree(SOURCE / folder, self.folder / folder)
        shutil.copy(SOURCE / "README.md", self.folder)
        self.results = json.loads((SOURCE / "bench/cpu/epyc.json").read_text())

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


class BesideLlamaCpp(ProgramTest):
    def test_the_manual_shows_the_published_figures(self):
        report = self.run_program(sys.executable, "-B", "-m", "bench.cpu.llama_report", PYTHONPATH=SOURCE).stdout
        self.assertIn("| Q4_K | 8-bit |", report)
        self.assertIn(report, (SOURCE / "docs/performance.md").read_text(encoding="utf-8"))

    def test_the_manual_shows_those_of_many_cores(self):
        report = self.run_program(sys.executable, "-B", "-m", "bench.cpu.peers_report", PYTHONPATH=SOURCE).stdout
        self.assertIn("| bf16 products | 24 |", report)
        self.assertIn(report, (SOURCE / "docs/performance.md").read_text(encoding="utf-8"))


class Median(ProgramTest):
    def join(self, *runs, status=0):
        names = [f"{number}.json" for number in range(len(runs))]
        for name, (device, rows) in zip(names, runs):
            (self.folder / name).write_text(json.dumps({"machine": {"device": device}, "rows": rows}))
        return self.run_program(sys.executable, "-B", "-m", "bench.median", "--out", "all.json", *names, status=status,
                                PYTHONPATH=SOURCE)

    def test_each_row_is_that_of_the_middle_ratio_or_time(self):
        def run(seconds, peer, start):
            return "a", {"sum": {"seconds": seconds, "peers": {"P": peer}}, "start": {"seconds": start}}

        self.join(run(1, 2, 9), run(2, 8, 7), run(3, 3, 5), run(4, 12, 6))
        self.assertEqual(json.loads((self.folder / "all.json").read_text())["rows"], run(1, 2, 7)[1])

    def test_runs_that_do_not_match_are_refused(self):
        rows = {"start": {"seconds": 1}}
        for other in (("b", rows), ("a", {})):
            self.assertIn("1.json has another machine or other rows", self.join(("a", rows), other, status=1).stderr)
        self.assertFalse((self.folder / "all.json").exists())

    def test_a_file_is_not_overwritten(self):
        (self.folder / "all.json").write_text("kept")
        self.assertIn("all.json exists", self.join(("a", {}), status=1).stderr)
        self.assertEqual((self.folder / "all.json").read_text(), "kept")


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
