"""The gizgpu command, as a user or a script meets it."""

import json
import shutil
import subprocess
import unittest
from pathlib import Path

from programs import COMMAND, PLUGINS, ProgramTest, main

ONE_CASE = "op/arithmetic/u32x4"


class Usage(ProgramTest):
    def test_every_command_has_help(self):
        overview = self.gizgpu("--help").stdout
        for command in ("devices", "check", "emit", "bench", "cache", "bundle", "report"):
            self.assertIn(f"  {command} ", overview)
            self.assertRegex(self.gizgpu(command, "--help").stdout, rf"(?s)^Usage: gizgpu {command}.*--json")
        self.assertRegex(self.gizgpu("--version").stdout, r"^gizgpu \d+\.\d+\.\d+\n$")

    def test_help_and_json_may_stand_anywhere(self):
        text = self.gizgpu("check", "--help").stdout
        for line in ("--help check", "help check", "check --level most --wrong -h", "check --json --help"):
            self.assertEqual(self.gizgpu(*line.split()).stdout, text)
        self.assertEqual(json.loads(self.gizgpu("--json", "cache", "info").stdout), self.report("cache", "info"))
        self.assertEqual(f"gizgpu {self.report('--version')['version']}\n", self.gizgpu("--version").stdout)

    def test_json_holds_any_path(self):
        name = 'a "b"\n\\ é'
        folder = self.report("cache", "info", GIZLANG_CACHE=self.folder / f"{name}\udcff")["folder"]
        self.assertEqual(folder, str(self.folder / f"{name}\ufffd"))

    def test_wrong_usage_is_named_and_exits_with_2(self):
        for line, complaint in {
            "": "a command is missing",
            "chek": "'chek' is no command",
            "devices extra": "too many",
            "check --lev full": "--lev",
            "check --level": "--level",
            "check --level most": "'most'",
            "check --device a --device b": "more than once",
            "--json": "a command is missing",
            "cache --operand info": "--operand",
            "check --filter no_such_case": "no_such_case",
            "check --device abacus": "abacus",
            "bench --level full": "--level",
            "emit --list": "--target is missing",
            "emit --target cpu": "give one of",
            "emit --target cpu --list name": "give one of",
            "emit --target cpu --all": "--out",
            "emit --target abacus --list": "abacus",
            "emit --target cuda:sm_80 --filter op/scalars no_such_kernel": "no_such_kernel",
            "bundle --target cpu program": "--out is missing",
            "bundle --out a program": "--target is missing",
            "bundle --out a --target cpu": "give a program",
            "bundle --out a --target abacus program": "abacus",
            "bundle --out a --target cpu --dtype f31": "'f31'",
            "bundle --out a --target cpu --cores 0 program": "'0'",
            "report --level most": "'most'",
            "cache": "info or clear",
            "cache purge": "info or clear",
        }.items():
            with self.subTest(line):
                result = self.gizgpu(*line.split(), status=2)
                self.assertIn(complaint, result.stderr)
                self.assertEqual(result.stdout, "")

    def test_a_device_that_does_not_open_exits_with_1(self):
        self.assertIn("cpu:7", self.gizgpu("check", "--device", "cpu:7", status=1).stderr)

    @unittest.skipUnless(Path("/dev/full").exists(), "needs /dev/full")
    def test_output_that_is_lost_exits_with_1(self):
        with open("/dev/full", "w") as full:
            result = subprocess.run([COMMAND, "--help"], stdout=full, stderr=subprocess.PIPE, text=True)
        self.assertEqual(result.returncode, 1)
        self.assertIn("cannot write", result.stderr)


class Devices(ProgramTest):
    def test_each_plugin_has_devices_or_a_reason(self):
        # An installed gizgpu adds a shadowed copy of each.
        found = self.report("devices")["plugins"]
        plugins = {plugin["name"]: plugin for plugin in found if plugin["state"] != "shadowed"}
        self.assertLessEqual({"check", "cpu", "cuda"}, plugins.keys())
        for plugin in plugins.values():
            self.assertNotEqual(bool(plugin["devices"]), bool(plugin["reason"]), plugin)
        self.assertIs(plugins["cpu"]["devices"][0]["is_gpu"], False)
        self.assertIn(plugins["cpu"]["devices"][0]["name"], self.gizgpu("devices").stdout)

    def test_bad_files_are_skipped_with_the_reason(self):
        whole = (PLUGINS / "libgiz_plugin_check.so").read_bytes()
        for name, contents in {"empty": b"", "cut": whole[:5000], "junk": b"junk" * 100, "check": whole}.items():
            (self.folder / f"libgiz_plugin_{name}.so").write_bytes(contents)
        plugins = self.report("devices", GIZLANG_PLUGIN_PATH=self.folder)["plugins"]
        states = [(plugin["name"], plugin["state"]) for plugin in plugins]
        self.assertEqual(states[:4], [("check", "loaded"), ("cut", "skipped"), ("empty", "skipped"), ("junk", "skipped")])
        self.assertLessEqual({("check", "shadowed"), ("cpu", "loaded")}, set(states[4:]))
        text = self.gizgpu("devices", GIZLANG_PLUGIN_PATH=self.folder).stdout
        for reason in ("cut off", "is empty", "not a shared library", str(PLUGINS / "libgiz_plugin_check.so")):
            self.assertIn(reason, text)

    def test_no_plugin_at_all_exits_with_1(self):
        (self.folder / "bin").mkdir()
        alone = shutil.copy(COMMAND, self.folder / "bin")
        result = subprocess.run([alone, "devices"], env=self.environment, capture_output=True, text=True)
        if "libgiz_plugin_" in result.stdout:
            self.skipTest("gizgpu is installed on this machine")
        self.assertEqual(result.returncode, 1)
        self.assertIn("GIZLANG_PLUGIN_PATH", result.stdout)


class Cases(ProgramTest):
    def test_check_ends_with_the_counts_and_says_why_it_skips(self):
        lines = self.gizgpu("check", "--device", "check:sm_80", "--filter", "async/").stdout.splitlines()
        report = self.report("check", "--device", "check:sm_80", "--filter", "async/")
        self.assertEqual(lines[-1], f"{report['passed']} passed, 0 failed, {report['skipped']} skipped")
        self.assertEqual(report["passed"] + report["skipped"], len(report["cases"]))
        self.assertEqual(report["device"]["arch"], "sm_80")
        self.assertGreater(report["passed"], 0)
        self.assertTrue(any("Target::has_tma" in line for line in lines), lines)

    def test_the_variable_selects_the_device(self):
        self.assertEqual(self.report("check", "--filter", ONE_CASE, GIZLANG_DEVICE="check")["device"]["kind"], "check")

    def test_verbose_keeps_out_of_the_json(self):
        result = self.gizgpu("check", "--device", "check", "--filter", ONE_CASE, "--verbose", "--json")
        self.assertEqual(result.stderr.split(), [case["name"] for case in json.loads(result.stdout)["cases"]])

    def test_full_holds_quick_and_no_benchmark(self):
        quick, full, bench = (set(self.gizgpu(*words, "--list").stdout.split())
                              for words in (["check"], ["check", "--level", "full"], ["bench"]))
        self.assertLess(quick, full)
        self.assertIn(ONE_CASE, quick)
        self.assertTrue(bench and bench.isdisjoint(full))
        self.assertEqual({case["name"] for case in self.report("check", "--list")["cases"]}, quick)

    def test_filters_add_up_and_each_must_find_a_case(self):
        def listed(*filters):
            return set(self.gizgpu("check", "--list", *(f"--filter={text}" for text in filters)).stdout.split())
        self.assertEqual(listed("runtime/copy", "math/", "copy/zero"), listed("runtime/copy") | listed("math/"))
        self.gizgpu("check", "--list", "--filter", "math/", "--filter", "nothing", status=2)

    def test_bench_gives_times(self):
        (case,) = self.report("bench", "--device", "cpu", "--filter", "runtime/speed/launch")["cases"]
        seconds = {measured["label"]: measured["seconds"] for measured in case["measurements"]}
        self.assertGreater(seconds["replay_of_100"], seconds["one_kernel"])
        self.assertGreater(seconds["one_kernel"], 0)


class Emit(ProgramTest):
    def test_the_three_forms_agree(self):
        words = ("emit", "--target", "cuda:sm_90", "--filter", "async/cluster")
        names = self.gizgpu(*words, "--list").stdout.splitlines()
        kernels = self.report(*words, "--all", "--out", self.folder / "new/folder")["kernels"]
        self.assertEqual([kernel["name"] for kernel in kernels], names)
        self.assertEqual(len(list((self.folder / "new/folder").glob("*.ptx"))), len(names))
        source = self.gizgpu(*words, names[-1]).stdout
        self.assertIn(".target sm_90", source)
        self.assertEqual(Path(kernels[-1]["file"]).read_text(), source)
        self.assertEqual(self.report(*words, names[-1])["kernels"][0]["source"], source)

    def test_a_kernel_that_the_target_refuses_is_left_out_and_named(self):
        words, refused = ("emit", "--target", "metal", "--filter", "atomic/"), "atomic/old_values/i64"
        self.assertIn(f"left out {refused}", self.gizgpu(*words, "--all", "--out", self.folder / "all").stderr)
        names = self.gizgpu(*words, "--list").stdout.splitlines()
        self.assertIn("atomic/shared/i64", names)
        self.assertEqual(len(list((self.folder / "all").iterdir())), len(names))
        self.assertIn("old value", self.gizgpu(*words, refused, status=1).stderr)

    def test_the_cpu_prints_llvm(self):
        self.assertIn("define ", self.gizgpu("emit", "--target", "cpu", "--filter", ONE_CASE, ONE_CASE).stdout)

    def test_each_processor_gets_the_kernels_for_its_own_registers(self):
        for arch, block in (("avx2", ".6x16."), ("avx512", ".12x32."), ("neon", ".12x8.")):
            words = ("--target", f"cpu:{arch}", "--filter", "quantized/bf16/4bit_affine_64/linear", "--list")
            self.assertIn(block, self.gizgpu("emit", *words).stdout)

    def test_failures_exit_with_1(self):
        (self.folder / "file").touch()
        result = self.gizgpu("emit", "--target", "cpu", "--all", "--out", self.folder / "file/below", status=1)
        self.assertIn("file/below", result.stderr)
        self.assertIn("sm_20", self.gizgpu("emit", "--target", "cuda:sm_20", "--list", status=1).stderr)


class Cache(ProgramTest):
    def test_clear_removes_what_info_shows_and_nothing_else(self):
        self.assertEqual(self.report("cache", "info")["kernels"], 0)
        self.gizgpu("check", "--device", "cpu", "--filter", ONE_CASE)
        before = self.report("cache", "info")
        self.assertEqual(before["folder"], str(self.folder / "cache"))
        self.need(before["kernels"] > 0, "libLLVM, for a device that compiles")
        self.assertIn(f"{before['kernels']} kernels", self.gizgpu("cache", "info").stdout)

        (self.folder / "cache/notes.txt").touch()
        self.assertEqual(self.report("cache", "clear"), before)
        self.assertEqual(self.report("cache", "info")["kernels"], 0)
        self.assertTrue((self.folder / "cache/notes.txt").exists())

    def test_a_cache_without_a_limit_says_so(self):
        self.assertIn("the limit is none", self.gizgpu("cache", "info", GIZLANG_CACHE_LIMIT="none").stdout)
        self.assertIsNone(self.report("cache", "info", GIZLANG_CACHE_LIMIT="none")["limit_bytes"])

    def test_a_folder_that_others_can_write_is_neither_shown_nor_cleared(self):
        kernels = self.folder / "cache/kernels"
        kernels.mkdir(parents=True)
        kernels.chmod(0o777)
        self.assertIn("other users", self.report("cache", "info")["problem"])
        self.assertIn("other users", self.gizgpu("cache", "clear", status=1).stderr)

    def test_a_cache_that_is_off_says_so(self):
        self.assertIsNone(self.report("cache", "info", GIZLANG_CACHE="off")["folder"])
        self.assertIn("Nothing is kept", self.gizgpu("cache", "clear", GIZLANG_CACHE="off").stdout)


if __name__ == "__main__":
    main()
