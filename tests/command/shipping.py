"""What a program needs on other people's machines: bundles, the proof on first use, and reports."""

import json
import platform
import re
import shutil
import socket

from programs import BUILD, COMMAND, PLUGINS, SOURCE, ProgramTest, main

PROGRAM = BUILD / "bin/bundled_program"
NO_LLVM = {"GIZLANG_DEVICE": "cpu", "GIZLANG_CPU_LIBRARY": "off", "GIZLANG_CACHE": "off"}
ON_X86 = platform.machine() == "x86_64"


class Bundles(ProgramTest):
    def setUp(self):
        super().setUp()
        self.bundle = self.folder / "a b.gizbundle"
        (cpu,) = (plugin["devices"][0] for plugin in self.report("devices")["plugins"]
                  if plugin["name"] == "cpu" and plugin["state"] == "loaded")
        self.need(cpu["driver"], "a libLLVM")
        self.arch, self.cores = cpu["arch"], cpu["compute_units"]

    def make(self, *words, program=(PROGRAM,)):
        """Gives each target's row."""
        cores = () if "--cores" in words else ("--cores", str(self.cores))
        said = self.gizgpu("bundle", "--json", "--out", self.bundle, *cores, *words, "--", *program).stdout
        return {row["target"]: row for row in json.loads(said)["targets"]}

    def start(self, *words, **variables):
        """The program's figures, and what it warns of. Its results are right, or it fails."""
        result = self.run_program(PROGRAM, *words, **NO_LLVM | {"GIZLANG_BUNDLE": self.bundle} | variables)
        return json.loads(result.stdout), result.stderr

    def assert_served(self, *words, **variables):
        figures, warnings = self.start(*words, **variables)
        self.assertEqual((figures["compiles"], figures["tunes"], warnings), (0, 0, ""))
        return figures

    def test_a_first_start_compiles_and_tunes_nothing(self):
        row = self.make("--target", "cpu")[f"cpu:{self.arch}"]
        self.assertGreater(row["measured"], 0)
        self.assertEqual(self.assert_served()["kernels"], self.assert_served(GIZLANG_CPU_LIBRARY="")["kernels"])
        figures, warnings = self.start(GIZLANG_BUNDLE="off")
        self.assertGreater(min(figures["compiles"], figures["tunes"]), 0)
        self.assertIn("interprets its kernels", warnings)

    def test_it_is_found_beside_the_program(self):
        self.make("--target", "cpu")
        program = shutil.copy(PROGRAM, self.folder / "app")
        self.bundle.rename(self.folder / "app.gizbundle")
        self.assertEqual(self.run_program(program, GIZLANG_PLUGIN_PATH=PLUGINS, **NO_LLVM).stderr, "")

    def test_a_missing_kernel_is_compiled_or_interpreted_with_a_warning(self):
        self.make("--target", "cpu")
        figures, warnings = self.start("more")
        self.assertRegex(warnings, r"\Agizgpu: warning: the bundle lacks the kernel .*interpreted.*\n\Z")
        self.assertGreater(figures["kernels"], 0)
        compiled, warnings = self.start("more", GIZLANG_CPU_LIBRARY="")
        self.assertEqual((compiled["compiles"], warnings), (figures["compiles"], ""))
        self.make("--target", "cpu", "--add", self.bundle, program=(PROGRAM, "more"))
        self.assert_served("more")

    def test_any_number_of_cores_takes_the_next_that_was_rehearsed(self):
        self.make("--target", "cpu", "--cores", "300", "--cores", "400")
        for threads, units in ((self.cores, self.cores), (299, 300), (301, 400), (401, 400)):
            self.assertEqual(self.assert_served(GIZLANG_CPU_THREADS=threads)["compute_units"], units)

    def test_a_processor_takes_the_best_code_that_it_runs_and_no_other(self):
        own, foreign = ("sse2", "neon") if ON_X86 else ("neon", "sse2")
        self.assertGreater(self.make("--target", f"cpu:{foreign}")[f"cpu:{foreign}"]["kernels"], 0)
        figures, warnings = self.start()
        self.assertEqual(figures["kernels"], 0)
        self.assertIn(f"The bundle is only for {foreign}", warnings)
        self.make("--target", f"cpu:{own}", "--add", self.bundle)
        self.assertEqual(self.assert_served()["arch"], own)
        if ON_X86:
            self.make("--target", "cpu:avx512", "--target", "cpu:avx2", "--dry", "--add", self.bundle,
                      program=(PROGRAM, "unchecked"))
            self.assertEqual(self.assert_served()["arch"], self.arch)

    def test_a_damaged_or_outdated_bundle_costs_only_time(self):
        self.make("--target", "cpu")
        whole = self.bundle.read_bytes()
        for contents, complaint in [
            (b"", "no bundle"),
            (whole[:20], "damaged"),
            (whole[:-1], "damaged"),
            (whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:], "damaged"),
            (re.sub(rb"bundle [\d.]+", b"bundle 0.0.9", whole, count=1), "outdated: gizgpu 0.0.9 made it"),
        ]:
            self.bundle.write_bytes(contents)
            figures, warnings = self.start(GIZLANG_CPU_LIBRARY="", GIZLANG_CACHE=self.folder / "cache")
            self.assertRegex(warnings, rf"\Agizgpu: warning: going on without the bundle: .*{complaint}.*\n\Z")
            refusal = self.gizgpu("bundle", "--out", "other", "--add", self.bundle, status=1).stderr
            self.assertIn(complaint, refusal)
        self.bundle.unlink()
        self.assertIn("does not exist", self.start()[1])

    def test_the_librarys_kernels_for_a_dtype(self):
        self.make("--target", "cpu", "--dtype", "i32", program=())
        self.assertGreater(self.assert_served("integers")["kernels"], 0)

    def test_a_gpu_that_is_absent_gets_assumed_tunings(self):
        row = self.make("--target", "cuda:sm_75")["cuda:sm_75"]
        self.assertGreater(row["assumed"] + row["measured"], 0)
        self.assertEqual(row["kernels"], 0)

    def test_a_failed_run_leaves_the_old_bundle_and_no_other_file(self):
        self.bundle.write_text("gizgpu bundle old")
        temporary = self.folder / "temporary"
        temporary.mkdir()
        for program, variables, complaint in [
            ("false", {}, "ended with the status 1"),
            ("true", {}, "opened no device for cpu"),
            ("./absent", {}, "cannot run ./absent"),
            (PROGRAM, {"GIZLANG_CPU_LIBRARY": "off", "GIZLANG_CACHE": "off"}, "cannot be compiled for the bundle"),
        ]:
            words = ("bundle", "--out", self.bundle, "--target", "cpu", "--cores", str(self.cores), "--", program)
            self.assertIn(complaint, self.gizgpu(*words, status=1, TMPDIR=temporary, **variables).stderr)
        self.assertEqual((self.bundle.read_text(), list(temporary.iterdir())), ("gizgpu bundle old", []))

    def test_the_cmake_function(self):
        (self.folder / "main.cpp").write_text("int main() {}\n")
        (self.folder / "CMakeLists.txt").write_text(f"""
            cmake_minimum_required(VERSION 3.25)
            project(app CXX)
            include("{SOURCE}/cmake/GizPlugins.cmake")
            add_executable(giz::gizgpu IMPORTED)
            set_property(TARGET giz::gizgpu PROPERTY IMPORTED_LOCATION "{COMMAND}")
            add_executable(app main.cpp)
            giz_add_bundle(app ADD "{self.bundle.name}")""")
        self.make("--target", "cpu")
        self.assertEqual((self.build_project(self.folder) / "app.gizbundle").read_bytes(), self.bundle.read_bytes())


class Proof(ProgramTest):
    def test_the_proofs_kernels_fit_each_architecture_and_have_no_race(self):
        for arch in ("sm_75", "sm_86", "sm_90", "sm_120", "gfx90a", "gfx950", "gfx1100", "gfx1201", "apple9"):
            words = ("check", "--device", f"check:{arch}", "--filter", "op/scalars")
            said = self.gizgpu(*words, GIZLANG_PROOF="always", GIZLANG_LOG="debug").stderr
            self.assertIn("f16 times f16: it is right", said)
            self.assertNotIn("warning", said)


class Reports(ProgramTest):
    def write(self, *words, **options):
        self.gizgpu("report", "--filter", "op/scalars", *words, **options)
        return json.loads((self.folder / "gizgpu-report.json").read_text())

    def test_it_has_the_devices_the_cases_and_a_benchmark(self):
        report = self.write("--device", "cpu")
        self.assertLessEqual({"check", "cpu", "cuda"}, {plugin["name"] for plugin in report["plugins"]})
        self.assertEqual((report["check"]["device"]["kind"], report["check"]["failed"]), ("cpu", 0))
        self.assertGreater(report["check"]["passed"], 0)
        self.assertTrue(any(row["flops"] for case in report["bench"]["cases"] for row in case["measurements"]))
        self.assertIsNone(report["unfinished"])

    def test_nothing_personal_gets_in(self):
        home = self.folder / "home of" / "Zoë Quill, Jr"
        plugins = home / "my plugins"
        plugins.mkdir(parents=True)
        (plugins / "libgiz_plugin_junk.so").write_text("junk" * 100)
        shutil.copy(PLUGINS / "libgiz_plugin_check.so", plugins)
        settings = home / "settings.yaml"
        variables = {"HOME": home, "USER": "zq", "GIZLANG_PLUGIN_PATH": plugins, "GIZLANG_CONFIG": settings,
                     "API_TOKEN": "hunter2hunter2"}
        # The cuda plugin repeats the name of a library that does not load.
        for library, secret in [("~/Project Marmot/libcuda.so", "Marmot"), ("C:\\Users\\Ada B\\cuda.dll", "Ada"),
                                ("zq.so", "zq"), ("hunter2hunter2.so", "hunter2hunter2"),
                                (f"{socket.gethostname()}.so", socket.gethostname())]:
            settings.write_text(f"cuda_library: {library}\n")
            told = self.gizgpu("devices", **variables).stdout
            report = self.write("--device", "cuda", **variables)
            text = json.dumps(report, ensure_ascii=False)
            for personal in (secret, "Zoë", "Quill", "my plugins", self.folder.name, str(BUILD)):
                self.assertIn(personal, told)
                self.assertNotRegex(text, rf"(?<!\w){re.escape(personal)}\b")
            self.assertIn("not a shared library", text)
            self.assertIn("cuda does not open", report["problem"])

    def test_neither_a_report_nor_a_bundle_replaces_another_kind_of_file(self):
        own = self.folder / "package.json"
        own.write_text('{\n  "version": 1\n}\n')
        for words in (("report", "--filter", "op/scalars"), ("bundle", "--target", "cpu", "--dtype", "i32")):
            self.assertIn("would destroy it", self.gizgpu(*words, "--out", own, status=1).stderr)
        self.assertEqual(json.loads(own.read_text()), {"version": 1})

    def test_wrong_usage_leaves_an_earlier_report(self):
        earlier = self.write("--device", "check", "--no-bench")
        for words in (("--device", "abacus"), ("--filter", "no_such_case")):
            self.assertEqual(self.write(*words, status=2), earlier)


if __name__ == "__main__":
    main()
