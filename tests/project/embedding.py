"""A program outside this tree builds and runs, in each of the ways to get gizgpu."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

from programs import BUILD, CMAKE, SOURCE, ProgramTest, main

COMPILER = os.environ.get("GIZGPU_CXX", "c++")
RESULT = "12 24 36 15 33 33 78 "


class ConsumerTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.project = shutil.copytree(SOURCE / "tests/project/consumer", self.folder / "consumer")

    def expect_result(self, program, plugins):
        """It must compute, and with the plugins in that folder rather than some that were left elsewhere."""
        result = self.run_program(program, GIZLANG_DEVICE="cpu", GIZLANG_LOG="debug")
        self.assertEqual(result.stdout, RESULT)
        self.assertIn(str(plugins / "libgiz_plugin_cpu.so"), result.stderr)

    def expect_bundle_stands_alone(self, build, origin):
        bundle = (build / "bundle").rename(self.folder / "shipped_elsewhere")
        shutil.rmtree(origin)
        self.expect_result(bundle / "shipped", bundle / "gizgpu")


class Installed(ConsumerTest):
    def setUp(self):
        super().setUp()
        self.prefix = self.install_and_move()
        (plugin,) = self.prefix.rglob("libgiz_plugin_cpu.so")
        self.plugins = plugin.parent

    def test_find_package(self):
        build = self.build_project(self.project, f"-DCMAKE_PREFIX_PATH={self.prefix}", CXX=COMPILER)
        self.expect_result(build / "in_place", self.plugins)
        self.expect_bundle_stands_alone(build, self.prefix)
        alone = self.run_program(self.folder / "shipped_elsewhere/shipped", GIZLANG_DEVICE="cpu", GIZLANG_CPU_LIBRARY="off")
        self.assertEqual((alone.stdout, alone.stderr), (RESULT, ""))

    def test_pkg_config(self):
        self.need_program("pkg-config")
        flags = self.run_program("pkg-config", "--cflags", "--libs", "gizgpu",
                                 PKG_CONFIG_PATH=self.plugins.parent / "pkgconfig").stdout
        self.run_program(COMPILER, "-std=c++20", self.project / "main.cpp", *shlex.split(flags), "-o", "program")
        self.expect_result(self.folder / "program", self.plugins)

    def test_the_command_finds_its_plugins(self):
        report = json.loads(self.run_program(self.prefix / "bin/gizgpu", "devices", "--json").stdout)
        loaded = {plugin["file"] for plugin in report["plugins"] if plugin["state"] == "loaded"}
        self.assertLessEqual({str(file) for file in self.plugins.iterdir()}, loaded)

    def test_the_package_names_no_place_that_it_came_from(self):
        files = [*self.prefix.rglob("*.cmake"), *self.prefix.rglob("*.pc")]
        self.assertTrue(files)
        for file in files:
            for place in (SOURCE, BUILD, "first_place"):
                self.assertNotIn(f"{place}/", file.read_text(), file)


class Packaged(ProgramTest):
    """A package holds an install, and `Installed` shows that a program builds with one that was moved."""

    def pack(self, generator, pattern):
        self.run_program(Path(CMAKE).with_name("cpack"), "--config", BUILD / "CPackConfig.cmake", "-G", generator,
                         "-B", self.folder)
        (package,) = self.folder.glob(pattern)
        return package

    def expect_whole(self, prefix):
        def files_in(folder):
            return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}

        self.assertEqual(files_in(prefix), files_in(self.install_and_move()))
        result = self.run_program(prefix / "bin/gizgpu", "check", "--device", "cpu", "--filter", "op/scalars",
                                  GIZLANG_LOG="debug")
        self.assertIn(str(next(prefix.rglob("libgiz_plugin_cpu.so"))), result.stderr)

    def test_the_archive_works_where_it_is_unpacked(self):
        self.run_program("tar", "-xf", self.pack("TGZ", "gizgpu-*.tar.gz"))
        (prefix,) = filter(Path.is_dir, self.folder.glob("gizgpu-*"))
        self.expect_whole(prefix)

    def test_the_debian_package_names_what_it_needs(self):
        self.need_program("dpkg-shlibdeps")
        self.need_program("file")
        package = self.pack("DEB", "gizgpu_*.deb")
        depends = self.run_program("dpkg-deb", "--field", package, "Depends").stdout
        self.assertRegex(depends, r"libyaml-cpp-dev.*libstdc\+\+")
        self.run_program("dpkg-deb", "--extract", package, "root")
        self.expect_whole(self.folder / "root/usr")


class Fetched(ConsumerTest):
    def publish(self):
        """A repository of the sources as they are now, committed or not."""
        repository = self.folder / "published"
        for part in ("cmake", "codegen", "core", "plugins", "tile", "tensor"):
            shutil.copytree(SOURCE / part, repository / part)
        shutil.copy(SOURCE / "CMakeLists.txt", repository)
        author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
        for words in (("init", "--initial-branch=main"), ("add", "."), (*author, "commit", "--message=Publish")):
            self.run_program("git", *words, cwd=repository)
        return repository.as_uri()

    def test_fetch_content_without_program_options(self):
        self.need_program("git")
        launcher = "ccache" if shutil.which("ccache") else ""
        build = self.build_project(self.project, f"-DGIZGPU_URL={self.publish()}", "-DGIZGPU_PLUGINS=cpu",
                                   f"-DCMAKE_CXX_COMPILER_LAUNCHER={launcher}", CXX=COMPILER, CCACHE_BASEDIR=self.folder)
        self.assertNotIn("program_options_DIR", (build / "CMakeCache.txt").read_text())
        plugins = build / "_deps/gizgpu-build/lib/gizgpu"
        self.assertEqual([file.name for file in plugins.iterdir()], ["libgiz_plugin_cpu.so"])
        self.expect_result(build / "in_place", plugins)
        self.expect_bundle_stands_alone(build, build / "_deps")

    def test_only_what_is_linked_would_be_built(self):
        self.need_program("git")
        self.need_program("ninja")
        lists = self.project / "CMakeLists.txt"
        lists.write_text(lists.read_text().replace("giz::tensor", "giz::core"))
        self.run_program(CMAKE, "-S", self.project, "-B", "plan", "-G", "Ninja",
                         f"-DGIZGPU_URL={self.publish()}", "-DGIZGPU_PLUGINS=cpu", CXX=COMPILER)
        plan = self.run_program("ninja", "-C", "plan", "-t", "commands", "all").stdout
        self.assertEqual(set(re.findall(r"libgiz_(core|tile|tensor|conformance|plugin_\w+)\.(?:a|so)", plan)) - {"plugin_common"},
                         {"core", "plugin_cpu"})


if __name__ == "__main__":
    main()
