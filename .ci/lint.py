"""Checks the format of all C++ files and runs clang-tidy on them, less those that were clean with the same input."""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CLANG, FORMAT, TIDY, LLVM_CONFIG = "clang++-19", "clang-format-19", "clang-tidy-19", "llvm-config-19"
SCOPE_PLUGIN = ROOT / ".ci/own_code_only.cpp"
# The build's flags may be meant for GCC, and a precompiled header fits only one choice of the others.
EXTRA_FLAGS = ["-Wno-unknown-warning-option", "-O0", "-fPIC", "-pthread"]
PRECOMPILED = ROOT / ".ci/precompiled.hpp"
INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)
KEPT_SECONDS = 30 * 24 * 3600


def output_of(*command, cwd=ROOT):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE).stdout


def digest(*parts):
    """The same in every clone, wherever it lies."""
    return hashlib.sha256(b"\0".join(parts).replace(os.fsencode(ROOT), b"")).hexdigest()


def project_files():
    listed = output_of("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.cpp", "*.hpp")
    return [path for name in listed.decode().split("\0") if (path := ROOT / name).is_file()]


@functools.cache
def includes_of(file, folders):
    """Whatever their conditions. Asking the preprocessor would take a quarter of the lint's time."""
    names = INCLUDE.findall(file.read_text(encoding="utf-8"))
    return {path.resolve() for name in names for folder in (file.parent, *folders) if (path := folder / name).is_file()}


class Tidy:
    def __init__(self, build, cache, scratch):
        self.build, self.cache = build, cache
        entries = json.loads((build / "compile_commands.json").read_text())
        self.entries = {Path(entry["file"]).resolve(): entry for entry in entries}
        cache.mkdir(parents=True, exist_ok=True)
        self.setup = digest(Path(__file__).read_bytes(), SCOPE_PLUGIN.read_bytes(), output_of(CLANG, "--version"))
        self.plugin = cache / f"{self.setup}.so"
        if not self.plugin.exists():
            headers = output_of(LLVM_CONFIG, "--includedir").decode().strip()
            unfinished = cache / f"{os.getpid()}.so"
            output_of(CLANG, "-std=c++17", "-shared", "-fPIC", "-isystem", headers, SCOPE_PLUGIN, "-o", unfinished)
            unfinished.replace(self.plugin)
        self.plugin.touch()
        self.system_headers = output_of("dpkg-query", "--show", "*-dev") if shutil.which("dpkg-query") else b""
        self.precompiled = scratch / "precompiled.pch"
        output_of(CLANG, "-std=c++20", "-DNDEBUG", *EXTRA_FLAGS, "-fpch-instantiate-templates", PRECOMPILED, "-o",
                  self.precompiled)

    def key(self, file):
        """Covers the file, its flags and the project's headers that it may include."""
        flags = shlex.split(self.entries[file]["command"])
        folders = tuple(Path(flag[2:]) for flag in flags if flag.startswith("-I"))
        reached, unread = {file}, [file]
        while unread:
            headers = includes_of(unread.pop(), folders) - reached
            reached |= headers
            unread += headers
        settings = [path for folder in file.parents if (path := folder / ".clang-tidy").exists()]
        texts = [path.read_bytes() for path in (*sorted(reached), *settings)]
        return digest(self.setup.encode(), self.system_headers, " ".join(flags).encode(), *texts)

    def findings(self, file):
        """The text of what is wrong; empty for a clean file, and None for one that was known to be clean."""
        if file not in self.entries:
            return f"{file}: no target builds it, so it cannot be linted\n"
        key = self.key(file)
        if (self.cache / key).exists():
            (self.cache / key).touch()
            return None
        extra = [f"--extra-arg={flag}" for flag in (*EXTRA_FLAGS, "-include-pch", self.precompiled)]
        command = [TIDY, "--quiet", "-p", self.build, f"--load={self.plugin}", *extra, file]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if result.returncode != 0:
            return result.stdout or result.stderr or f"{file}: {TIDY} ended with {result.returncode}\n"
        (self.cache / key).touch()
        return ""

    def forget_old_results(self):
        for path in self.cache.iterdir():
            if path.stat().st_mtime < time.time() - KEPT_SECONDS:
                path.unlink(missing_ok=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the folder of compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True, help="where clean results are kept")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("files", type=Path, nargs="*", help="by default, all of the project's")
    arguments = parser.parse_args()

    files = [file.resolve() for file in arguments.files] or project_files()
    is_formatted = subprocess.run([FORMAT, "--dry-run", "--Werror", *files]).returncode == 0

    # This system's build has no command for Windows' sources.
    sources = [file for file in files if file.suffix == ".cpp" and file != SCOPE_PLUGIN and file.parent.name != "windows"]
    wrong = known = 0
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.jobs) as pool:
        tidy = Tidy(arguments.build, arguments.cache, Path(scratch))
        for text in pool.map(tidy.findings, sources):
            print(text or "", end="", flush=True)
            wrong += bool(text)
            known += text is None
    tidy.forget_old_results()
    print(f"lint: {len(sources)} sources, {known} known to be clean, {wrong} with findings")
    if not is_formatted:
        print(f"lint: the format is wrong. To mend a file: {FORMAT} -i FILE")
    return 0 if is_formatted and wrong == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
