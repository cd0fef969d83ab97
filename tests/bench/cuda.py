"""The scripts that take and publish an NVIDIA GPU's figures. Stand-ins play the programs and PyTorch."""

import json
import shutil
import sys
from xml.etree import ElementTree

from programs import BUILD, SOURCE, ProgramTest, main

STAND_IN_TORCH = """
from types import SimpleNamespace as Space
__version__, version = "2.0+cu1", Space(cuda="1.0")
cuda, backends = Space(get_device_name=lambda: "A card"), Space(cudnn=Space(version=lambda: 9))
"""


class ScriptTest(ProgramTest):
    def script(self, name, *words, **options):
        return self.run_program(sys.executable, "-B", "-m", f"bench.cuda.{name}", *words, **options)


class Run(ScriptTest):
    def setUp(self):
        super().setUp()
        self.out = self.folder / "out.json"
        (self.folder / "torch.py").write_text(STAND_IN_TORCH)
        self.stand_in("nvidia-smi", "echo 580")

    def stand_in(self, name, script):
        (self.folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / name).chmod(0o755)

    def measure(self, *words, status=0):
        return self.script("run", *words, "--programs", self.folder, "--out", self.out, status=status,
                           PYTHONPATH=SOURCE, PATH=f"{self.folder}:{self.environment['PATH']}").stderr

    def rows(self):
        return json.loads(self.out.read_text())["rows"]

    def test_a_later_run_adds_its_rows_but_not_on_another_machine(self):
        self.stand_in("bench_driver", 'if [ "$1" = calls ]; then echo launch 4e-6 2e-6; else echo done; fi')
        self.measure("calls")
        self.measure("start")
        self.assertEqual(list(self.rows()), ["driver/launch", "driver/start/warm", "driver/start/cold"])
        self.assertEqual(self.rows()["driver/launch"], {"seconds": 4e-6, "peers": {"bare driver": 2e-6}})
        before = self.out.read_text()
        self.stand_in("nvidia-smi", "echo 590")
        self.assertIn("driver is 590, not 580", self.measure("calls", status=1))
        self.assertEqual(self.out.read_text(), before)

    def test_a_group_that_fails_crashes_or_hangs_costs_only_its_own_rows(self):
        for mishap, news in (("echo no GPU >&2; exit 3", "status 3: no GPU"), ("kill -9 $PPID", "crashed"),
                             ("exec sleep 600", "too long")):
            with self.subTest(mishap):
                self.out.unlink(missing_ok=True)
                self.stand_in("bench_driver", f'if [ "$1" = calls ]; then {mishap}; fi; echo done')
                errors = self.measure("calls", "start", "--patience", "15", status=1)
                self.assertRegex(errors, f"calls failed: .*{news}")
                self.assertEqual(list(self.rows()), ["driver/start/warm", "driver/start/cold"])


class Report(ScriptTest):
    def setUp(self):
        super().setUp()
        shutil.copytree(SOURCE / "bench", self.folder / "bench")
        shutil.copytree(SOURCE / "docs", self.folder / "docs")
        shutil.copy(SOURCE / "README.md", self.folder)

    def assert_nothing_changed(self):
        for name in ("README.md", "docs/performance.md", "docs/speed.svg", "bench/cuda/published.json"):
            self.assertEqual((self.folder / name).read_bytes(), (SOURCE / name).read_bytes(), name)

    def publish(self, rows, status=0):
        (self.folder / "new.json").write_text(json.dumps({"machine": {"device": "A card"}, "rows": rows}))
        return self.script("report", "new.json", "--write", status=status)

    def test_the_manual_and_the_chart_show_the_published_figures(self):
        self.script("report", "--write")
        self.assert_nothing_changed()

    def test_goals_hold_fall_short_or_are_not_measured(self):
        self.publish({"array/small_operation": {"seconds": 2e-6, "peers": {"PyTorch": 8e-6}},
                      "linear/f32/4096x4096x4096": {"seconds": 4e-3, "flops": 2e11, "peers": {"vendor BLAS": 2e-3}},
                      "linear/bf16/1024x1024x1024": {"seconds": 1e-6, "peers": {"vendor BLAS": 9e-6}}})
        page = (self.folder / "docs/performance.md").read_text(encoding="utf-8")
        self.assertIn("| A small array operation | 2.00 us | 4.00 of PyTorch | 1.54 | holds |", page)
        self.assertIn("| 4.00 ms, 50.0 TFLOP/s | 0.50 of cuBLAS | 0.85 | **short** |", page)
        self.assertIn("| 16-bit `linear`, geometric mean |  |  | 1.00 | not measured |", page)
        drawing = ElementTree.parse(self.folder / "docs/speed.svg")
        bars = {bar.get("class"): float(bar.get("width")) for bar in drawing.iter()
                if bar.get("class") in ("faster", "slower")}
        self.assertAlmostEqual(bars["faster"], 2 * bars["slower"], delta=0.2)

    def test_a_file_with_nothing_to_show_changes_nothing(self):
        self.assertIn("none of the chart's rows", self.publish({}, status=1).stderr)
        self.assertIn("no readable file of results", self.publish({"row": {"time": 1}}, status=1).stderr)
        self.assert_nothing_changed()


class Sweeps(ScriptTest):
    def shapes(self, *words):
        return self.run_program(BUILD / "bin/bench_sweep", *words, "--list").stdout.split()

    def test_a_seed_draws_its_own_shapes_of_every_kind(self):
        names = self.shapes("16-bit", "1", "400")
        self.assertEqual(names, self.shapes("16-bit", "1", "400"))
        self.assertLess(len(set(names) & set(self.shapes("16-bit", "2", "400"))), 3)
        self.assertEqual(len({name.rpartition("/")[0] for name in names}), 8)
        batches, m, n, k = zip(*(map(int, name.rpartition("/")[2].split("x")) for name in names))
        self.assertEqual((min(m), max(m) > 8192, max(k) > 131072, max(batches) > 64), (1, True, True, True))
        self.assertAlmostEqual(sum(side % 64 != 0 for side in n + k) / 800, 0.2, delta=0.05)

    def test_each_run_has_a_new_seed_and_its_report_is_of_its_rows(self):
        rows = "; ".join(f"echo bf16/nt/1x{m}x64x64 1 1e-6 {peer}e-6 1" for m, peer in ((1, 0.5), (2, 2), (3, 8)))
        for name, script in (("nvidia-smi", "echo A card, 580"), ("bench_sweep", rows)):
            (self.folder / name).write_text(f"#!/bin/sh\n{script}\n")
            (self.folder / name).chmod(0o755)
        files = [self.folder / "first.json", self.folder / "second.json"]
        for file in files:
            self.script("sweeps", "16-bit", "--programs", self.folder, "--out", file, PYTHONPATH=SOURCE,
                        PATH=f"{self.folder}:{self.environment['PATH']}")
        self.assertEqual(len({json.loads(file.read_text())["machine"]["seed"] for file in files}), 2)
        report = self.script("sweep_report", files[0], PYTHONPATH=SOURCE).stdout
        self.assertIn("| bf16 and f16 | 3 | 2.00 | 0.50 | 0.50 |", report)

    def test_the_manual_has_the_published_figures(self):
        report = self.script("sweep_report", PYTHONPATH=SOURCE).stdout
        tables = report.strip().split("\n\n")
        for page, shown in (("README.md", tables[:2]), ("docs/performance.md", tables)):
            for table in shown:
                self.assertIn(table, (SOURCE / page).read_text())
        plot = ElementTree.parse(SOURCE / "docs/sweeps.svg")
        self.assertGreaterEqual(len(plot.findall(".//{*}circle")), 400)


class AttentionSweeps(ScriptTest):
    def test_decoding_is_held_to_a_copy_of_its_bytes(self):
        program = 'shift; for name; do echo "$name 1000 2e-6"; done; echo copy 1e9 1'
        for name, script in (("nvidia-smi", "echo A card, 580"), ("bench_attention", program)):
            (self.folder / name).write_text(f"#!/bin/sh\n{script}\n")
            (self.folder / name).chmod(0o755)
        self.script("attention_sweeps", "decoding", "--count", "5", "--programs", self.folder, "--out", "out.json",
                    PYTHONPATH=SOURCE, PATH=f"{self.folder}:{self.environment['PATH']}")
        report = self.script("attention_report", "out.json", PYTHONPATH=SOURCE).stdout
        self.assertIn("| Paged decoding, of a copy's bandwidth | 5 | 0.50 | 0.50 | 0.50 |", report)

    def test_the_manual_has_the_published_figures(self):
        for script in ("attention_report", "llama_report", "operation_report"):
            self.assertIn(self.script(script, PYTHONPATH=SOURCE).stdout, (SOURCE / "docs/performance.md").read_text())


class OperationSweeps(ScriptTest):
    def test_a_seed_draws_every_operation_and_view_and_each_has_its_row_in_the_report(self):
        code = ("from bench.cuda.operation_shapes import draw_cases\n"
                "print(*(case.name() for case in draw_cases(1, 150)))")
        names = self.run_program(sys.executable, "-B", "-c", code, PYTHONPATH=SOURCE).stdout.split()
        self.assertEqual([len({name.split("/")[field] for name in names}) for field in range(3)], [30, 3, 4])
        rows = {name: {"seconds": 1, "peers": {"PyTorch": 4 if name.startswith("top_k") else 1}} for name in names}
        (self.folder / "out.json").write_text(json.dumps({"machine": {}, "rows": rows}))
        report = self.script("operation_report", "out.json", PYTHONPATH=SOURCE).stdout
        self.assertIn("| Sorting | 15 | 1.59 | 1.00 | 1.00 |", report)


if __name__ == "__main__":
    main()
