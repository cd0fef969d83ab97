"""The product compiles for 64-bit Arm on macOS and on Linux, and for Windows in clang's MSVC mode.

Zig brings libc++ 17 and each system's C headers, which for Windows are mingw-w64's and not Microsoft's. Its clang 17
stands for Apple's, and clang 19 compiles for the others.
"""

import json
import os
import re
import shlex
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import BUILD, SOURCE, TOOL_CACHE, ProgramTest, main

LIBRARIES = ("codegen", "core", "tile", "tensor", "plugins")
PROGRAMS = ("conformance", "cli", "examples")
DEPENDENCIES = ("boost", "dlpack", "fmt", "nlohmann", "xxhash.h", "yaml-cpp", "minizip", "zlib.h", "zconf.h",
                "curl", "oniguruma.h", "utf8proc.h")
PRECOMPILED = ("algorithm", "cmath", "filesystem", "functional", "memory", "mutex", "optional", "span", "string", "vector")
C_HEADERS = {
    "arm64-apple-macos13": ["any-macos-any"],
    "aarch64-linux-gnu": ["aarch64-linux-gnu", "generic-glibc", "aarch64-linux-any", "any-linux-any"],
    "x86_64-w64-windows-gnu": ["any-windows-any"],
}
MACOS, LINUX, WINDOWS = C_HEADERS
LIBCXX_SETUP = ["-D_LIBCPP_ABI_VERSION=1", "-D_LIBCPP_ABI_NAMESPACE=__1", "-D_LIBCPP_PSTL_CPU_BACKEND_SERIAL",
                "-DBOOST_NO_CXX98_FUNCTION_BASE"]  # Debian 12's Boost is older than this libc++.
# With its availability annotations, libc++ refuses what the oldest macOS that we name lacks.
UNANNOTATED = "-D_LIBCPP_HAS_NO_VENDOR_AVAILABILITY_ANNOTATIONS"
FLAGS = {MACOS: [], LINUX: [UNANNOTATED, "-D__GLIBC_MINOR__=28"],
         WINDOWS: [UNANNOTATED, "-fms-extensions", "-fms-compatibility", "-fms-compatibility-version=19.38",
                   "-fgnuc-version=12", "-Wgnu", "-DNOMINMAX", "-DWIN32_LEAN_AND_MEAN", "-D_WIN32_WINNT=0x0A00",
                   # Zig's <intrin.h> is older than this clang.
                   "-Wno-#warnings", "-Wno-implicit-function-declaration"]}

PORTABLE_PLUGINS = ("common", "cpu", "check", "cuda", "hip", "webgpu")  # metal must know whether it is on macOS.
SYSTEM_FOLDERS = ("codegen/src/support/windows/", "core/src/system/", "plugins/common/src/", "plugins/cpu/src/host/")
NAMES_A_SYSTEM = re.compile(r"\b__(APPLE|linux|GLIBC)__\b")
CALLS_A_SYSTEM = re.compile(r'#include <(sys/\w+|unistd|fcntl|pthread|sched|link|dlfcn|windows)\.h>|"/(proc|sys)/')
# clang takes these in every mode, and MSVC in none.
GNU_ONLY = re.compile(r"\b(__builtin_\w+|__attribute__|__int128|_Float16|__extension__|asm volatile)\b")
HAVE_ANOTHER_FORM = ["codegen/src/support/overflow.hpp", "core/include/giz/plugin/entry.hpp",
                     "plugins/cpu/src/host/thread.hpp"]


def portable_files():
    """The text of each, by its name from the root."""
    parts = ("codegen", "core", "tile", "tensor", *(f"plugins/{name}" for name in PORTABLE_PLUGINS))
    return {path.relative_to(SOURCE).as_posix(): path.read_text()
            for part in parts for path in sorted((SOURCE / part).rglob("*.[ch]pp"))}


def sources_of(compiled):
    """A unity batch only includes its sources."""
    if compiled.parent.name != "Unity":
        return [compiled]
    return [Path(name) for name in re.findall(r'#include "(.+)"', compiled.read_text())]


def installed_header(name):
    """Debian keeps some in a folder for the architecture."""
    root = Path("/usr/include")
    return next(iter([*root.glob(name), *root.glob(f"*-linux-gnu/{name}")]), None)


class CrossCompiling(ProgramTest):
    def setUp(self):
        super().setUp()
        self.zig = next((TOOL_CACHE / "gizgpu-dev/python").glob("lib/python3*/site-packages/ziglang"), None)
        self.need(self.zig, "Zig's clang")
        self.need_program("clang++-19")
        resources = Path(self.run_program("clang++-19", "-print-resource-dir").stdout.strip())
        self.compilers = {MACOS: ([self.zig / "zig", "clang"], self.zig / "lib/include"),
                          **dict.fromkeys((LINUX, WINDOWS), (["clang++-19"], resources / "include"))}
        commands = BUILD / "compile_commands.json"
        self.need(commands.exists() and all(map(installed_header, DEPENDENCIES)), "a build by ./dev with Debian's packages")
        self.commands = {source: entry["command"] for entry in json.loads(commands.read_text())
                         for source in sources_of(Path(entry["file"]))}
        # The rest of /usr/include is this machine's, and must stay out of sight.
        self.headers = BUILD / "tests/portability/include"
        self.headers.mkdir(parents=True, exist_ok=True)
        for name in DEPENDENCIES:
            subprocess.run(["ln", "-sfn", installed_header(name), self.headers / name], check=True)

    def sources_in(self, *parts):
        return [file for file in self.commands if any(file.is_relative_to(SOURCE / part) for part in parts)]

    def run_clang(self, target, like, *words):
        """Compiles with the build's flags for the source `like`. Gives the compiler's complaint, or nothing."""
        command = self.commands.get(like) or self.commands[SOURCE / "core/src/system/files.cpp"]
        own = [word for word in shlex.split(command) if word.startswith(("-D", "-I", "-W", "-std="))]
        clang, builtins = self.compilers[target]
        folders = ["libcxx/include", "libcxxabi/include", builtins, *(f"libc/include/{c}" for c in C_HEADERS[target])]
        system = [word for folder in (*folders, self.headers) for word in ("-isystem", self.zig / "lib" / folder)]
        result = subprocess.run([*clang, "-target", target, "-nostdinc", *system, *LIBCXX_SETUP,
                                 *own, *FLAGS[target], "-Wno-unknown-warning-option", "-Werror", "-O0", *words],
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        return "" if result.returncode == 0 else f"{like}: status {result.returncode}\n{result.stdout[:3000]}\n"

    def precompile(self, target, has_windows):
        """Parsing the standard library would be most of each source's time. Gives the flags that use the result."""
        header, precompiled = self.folder / "standard.hpp", self.folder / "standard.pch"
        names = PRECOMPILED + ("windows.h",) * has_windows
        header.write_text("".join(f"#include <{name}>\n" for name in names))
        self.assertEqual(self.run_clang(target, self.sources_in("codegen")[0], "-xc++-header",
                                        "-fpch-instantiate-templates", header, "-o", precompiled), "")
        return ["-include-pch", precompiled]

    def assert_compiles(self, files, target):
        self.assertTrue(files)
        flags = [*self.precompile(target, all(file.parent.name == "windows" for file in files)), "-fsyntax-only"]
        batches = {}
        for file in files:
            batches.setdefault(self.commands.get(file, file), []).append(file)

        def compile_batch(members):
            """Those that the build compiles together, since each would parse the same headers."""
            with tempfile.NamedTemporaryFile("w", suffix=".cpp", dir=self.folder) as batch:
                print(*(f'#include "{file}"' for file in members), sep="\n", file=batch, flush=True)
                return self.run_clang(target, members[0], *flags, batch.name)

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            if problems := "".join(pool.map(compile_batch, batches.values())):
                self.fail(problems)


class SystemCalls(CrossCompiling):
    def test_they_stay_in_their_folders(self):
        found = [file for file, text in portable_files().items() if NAMES_A_SYSTEM.search(text) or CALLS_A_SYSTEM.search(text)]
        self.assertIn("core/src/system/posix/files.cpp", found)
        self.assertEqual([file for file in found if not file.startswith(SYSTEM_FOLDERS)], [])

    def test_gnu_extensions_stay_where_msvc_does_not_look(self):
        found = [file for file, text in portable_files().items() if GNU_ONLY.search(text) and "/posix/" not in file]
        self.assertEqual(found, HAVE_ANOTHER_FORM)

    def posix_forms(self):
        return [file for file in self.sources_in(*LIBRARIES)
                if file.parent.name == "posix" or NAMES_A_SYSTEM.search(file.read_text())]

    def test_their_macos_forms_compile(self):
        self.assert_compiles(self.posix_forms(), MACOS)

    def test_their_arm64_linux_forms_compile(self):
        self.assert_compiles(self.posix_forms(), LINUX)

    def test_their_windows_forms_compile(self):
        self.assert_compiles([file for part in LIBRARIES for file in (SOURCE / part).rglob("windows/*.cpp")], WINDOWS)


class Everything(CrossCompiling):
    def test_macos(self):
        self.assert_compiles(self.sources_in(*LIBRARIES, *PROGRAMS), MACOS)

    def test_aarch64_linux(self):
        self.assert_compiles(self.sources_in(*LIBRARIES), LINUX)

    def test_windows(self):
        files = self.sources_in(*LIBRARIES, "tile", "cli")
        self.assert_compiles([file for file in files if not {"posix", "metal"} & set(file.parts)], WINDOWS)


if __name__ == "__main__":
    main()
