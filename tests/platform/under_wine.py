"""How a program for Windows finds its plugins and drivers, and the zip that users get."""

import re
import shutil
import zipfile

from programs import BUILD, CMAKE, SOURCE, ProgramTest, main

PROGRAMS = BUILD / "bin"


def on_drive(path):
    return "Z:" + str(path).replace("/", "\\")


class Drivers(ProgramTest):
    def setUp(self):
        super().setUp()
        self.home = self.folder / "Mon appli 東京"
        shutil.copytree(PROGRAMS / "gizgpu", self.home / "gizgpu")
        shutil.copy(PROGRAMS / "gizgpu.exe", self.home)

    def check(self, device, **options):
        """What the command says when it tries that device."""
        words = ("check", "--device", device, "--filter", "op/scalars")
        result = self.run_program("wine", self.home / "gizgpu.exe", *words, **options)
        return result.stdout + result.stderr

    def plant(self, folder):
        """A DLL that loads, and is then refused for what it lacks."""
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("amdhip64_6.dll", "nvcuda.dll"):
            shutil.copy(PROGRAMS / "libstand_in_comgr.dll", folder / name)

    def test_none_is_taken_from_the_working_directory_or_from_path(self):
        self.plant(self.folder)
        self.plant(self.folder / "bin")
        elsewhere = {"WINEPATH": on_drive(self.folder), "HIP_PATH": ".", "status": 1}
        self.assertIn("there is no NVIDIA driver (nvcuda.dll", self.check("cuda", **elsewhere))
        self.assertIn("name its folder in HIP_PATH", self.check("hip", **elsewhere))

    def test_they_are_found_beside_the_program(self):
        self.plant(self.home)
        self.assertIn(f"{on_drive(self.home)}\\nvcuda.dll has no cu", self.check("cuda", status=1))
        self.assertIn(f"{on_drive(self.home)}\\amdhip64_6.dll: it has no hip", self.check("hip", status=1))

    def test_hip_and_its_compiler_are_found_in_its_sdk(self):
        sdk = self.folder / "ROCm de Zoë 東京"
        (sdk / "bin").mkdir(parents=True)
        shutil.copy(PROGRAMS / "libstand_in_hip.dll", sdk / "bin/amdhip64_6.dll")
        variables = {"HIP_PATH": on_drive(sdk) + "\\", "GIZLANG_GPU_SOURCES": self.folder / "sources", "GIZLANG_PROOF": "off"}
        self.assertIn(f"comgr, is neither beside {on_drive(sdk)}\\bin\\amdhip64_6.dll", self.check("hip", status=1, **variables))
        shutil.copy(PROGRAMS / "libstand_in_comgr.dll", sdk / "bin/amd_comgr_3.dll")
        self.assertRegex(self.check("hip", **variables), r"(?s)\Ahip: .*\n[1-9]\d* passed, 0 failed")

    def test_no_plugin_is_taken_from_the_working_directory(self):
        shutil.move(self.home / "gizgpu/giz_plugin_cpu.dll", self.folder)
        self.assertIn("giz_plugin_cpu.dll is in none of", self.check("cpu", status=1))

    def test_a_damaged_plugin_is_named(self):
        (self.home / "gizgpu/giz_plugin_cpu.dll").write_text("<html>")
        self.assertIn("giz_plugin_cpu.dll is skipped: it does not load: it is damaged", self.check("cpu", status=1))

    def test_plugins_export_one_symbol_and_need_only_windows(self):
        for plugin in (PROGRAMS / "gizgpu").glob("*.dll"):
            headers = self.run_program("x86_64-w64-mingw32-objdump", "-p", plugin).stdout
            exports = headers.split("[Ordinal/Name Pointer] Table\n")[1].split("\n\n")[0]
            self.assertEqual(re.findall(r"\] (\S+)", exports), ["giz_plugin_entry"])
            for needed in re.findall(r"DLL Name: (\S+)", headers):
                self.assertRegex(needed.lower(), r"^(kernel32|advapi32|msvcrt|api-ms-win-crt-.*)\.dll$")


class Zip(ProgramTest):
    def test_the_readmes_program_runs_from_a_folder_with_spaces_and_accents(self):
        self.run_program(shutil.which("cpack"), "--config", BUILD / "CPackConfig.cmake", "-B", self.folder)
        (archive,) = self.folder.glob("*.zip")
        place = self.folder / "Téléchargements de Zoë"
        zipfile.ZipFile(archive).extractall(place)
        install = place / archive.stem
        self.assertIn("cpu:0", self.run_program("wine", install / "bin/gizgpu.exe", "devices").stdout)

        project = place / "mon appli"
        project.mkdir()
        for language, name in (("cmake", "CMakeLists.txt"), ("cpp", "app.cpp")):
            (listing,) = re.findall(rf"^```{language}\n(.*?)^```", (SOURCE / "README.md").read_text(), re.M | re.S)
            (project / name).write_text(listing)
        libraries = re.search(r"^CMAKE_FIND_ROOT_PATH:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]
        self.run_program(CMAKE, "-S", project, "-B", project / "build", f"-DCMAKE_FIND_ROOT_PATH={install};{libraries}",
                         "--toolchain", SOURCE / "cmake/toolchains/windows.cmake", "-DCMAKE_EXE_LINKER_FLAGS=-static")
        self.run_program(CMAKE, "--build", project / "build")
        shutil.rmtree(install)

        del self.environment["GIZLANG_CACHE"]
        result = self.run_program("wine", project / "build/app.exe", GIZLANG_DEVICE="cpu", GIZLANG_LOG="debug")
        self.assertRegex(result.stdout, r"\[\[ ?2, +4, +6\],\s+\[ ?8, 10, 12\]\]")
        self.assertIn("Zoë\\mon appli\\build\\gizgpu\\giz_plugin_cpu.dll", result.stderr)
        self.assertRegex(self.gizgpu("cache", "info").stdout, r"AppData\\Local\\gizgpu:\n +[1-9]\d* kernels")


if __name__ == "__main__":
    main()
