"""Plugins of earlier releases keep working. `released/VERSION` holds a release's plugin headers and its example."""

import json
import os
import re
import shutil

from programs import SOURCE, ProgramTest, main

COMPILER = os.environ.get("GIZGPU_CXX", "c++")
CURRENT = [SOURCE / "codegen/include", SOURCE / "core/include"]
RELEASES = sorted(path for path in (SOURCE / "tests/example_plugin/released").iterdir() if path.is_dir())
ENTRY = '#include "plugin.hpp"\nGIZ_EXPORT_PLUGIN(example::Plugin)\n'
# A plugin writes these whole, into the core's memory.
FILLED_BY_PLUGINS = ("giz::ir::TargetInfo", "giz::plugin::DeviceInfo")


def flags_for(folders):
    return ["-std=c++20", *(f"-I{folder}" for folder in folders)]


def text_of(folders, header):
    return next(folder / header for folder in folders if (folder / header).exists()).read_text()


def literals_in(node):
    return [*([str(node["value"])] if "value" in node else []), *sum(map(literals_in, node.get("inner", [])), [])]


def collect(node, scope, found):
    """Lists, under each declaration's full name, what of it a built plugin depends on."""
    kind, name, inner = node["kind"], f"{scope}{node.get('name')}", node.get("inner", [])
    if kind in ("NamespaceDecl", "ClassTemplateDecl"):
        for child in inner:
            collect(child, f"{name}::" if kind == "NamespaceDecl" else scope, found)
    elif kind == "EnumDecl":
        found[name] = ["enum", node["fixedUnderlyingType"]["qualType"],
                       *((child["name"], *literals_in(child)) for child in inner if child["kind"] == "EnumConstantDecl")]
    elif kind == "TypeAliasDecl":
        found[name] = [node["type"]["qualType"]]
    elif kind == "CXXRecordDecl" and node.get("completeDefinition"):
        members = [child for child in inner if child["kind"] in ("FieldDecl", "VarDecl") or child.get("virtual")]
        found[name] = [*(base["type"]["qualType"] for base in node.get("bases", [])),
                       *((child["name"], child["type"]["qualType"], *literals_in(child)) for child in members)]


def may_grow(members):
    return members[:1] == ["enum"] or bool(members) and members[0][:2] == ("size", "std::uint32_t")


def breaks(old, new):
    """The names whose change would break a plugin that was built with `old`, or the core that loads one of `new`."""
    def is_kept(name, members):
        grows = may_grow(members) and (name not in FILLED_BY_PLUGINS or new["version"] > old["version"])
        now = new.get(name)
        return now is not None and (now[: len(members)] if grows else now) == members

    return {name for name, members in old.items() if name != "version" and not is_kept(name, members)}


class Built(ProgramTest):
    def test_each_release_s_example_loads_and_still_compiles(self):
        self.assertTrue(RELEASES)
        (self.folder / "entry.cpp").write_text(ENTRY)
        for release in RELEASES:
            self.run_program(COMPILER, *flags_for([release / "include", release / "example"]), "-shared", "-fPIC",
                             "-fvisibility=hidden", "entry.cpp", "-o", "libgiz_plugin_example.so")
            filters = [f"--filter={name}" for name in ("op/scalars", "runtime/view/", "control/", "atomic/buffer/u32")]
            report = self.report("check", "--device", "example", *filters, GIZLANG_PLUGIN_PATH=self.folder)
            self.assertEqual(report["device"]["name"], "Example device")
            self.assertGreaterEqual(report["passed"], len(filters))
            self.run_program(COMPILER, *flags_for([*CURRENT, release / "example"]), "-fsyntax-only", "entry.cpp")


class Declared(ProgramTest):
    """Covers what the example does not use: the extensions, and the other tiers."""

    def interface(self, folders):
        self.need_program("clang++-19")
        dump = self.run_program("clang++-19", *flags_for(folders), "-fsyntax-only", "-Xclang", "-ast-dump=json",
                                "-Xclang", "-ast-dump-filter=giz", "-include", "giz/plugin.hpp", "-xc++", os.devnull)
        found = {}
        for node in json.loads("[" + dump.stdout.replace("\n}\n{", "\n},{") + "]"):
            collect(node, "", found)
        rows = re.findall(r'^  X\((\w+), +(\w+), +\w+, +(\w+), +"(.*)"\)', text_of(folders, "giz/ir/ops.hpp"), re.MULTILINE)
        found["operations"] = ["enum", *rows]
        found["plain tier"] = [row for row in rows if row[1] == "plain"]
        found["version"] = int(re.search(r"interface_version = (\d+)", text_of(folders, "giz/plugin/entry.hpp"))[1])
        return found

    def test_the_interface_has_only_grown(self):
        current = self.interface(CURRENT)
        for release in RELEASES:
            self.assertEqual(breaks(self.interface([release / "include"]), current), set(), release.name)

    def test_planted_changes_are_told_apart(self):
        headers = shutil.copytree(RELEASES[0] / "include", self.folder / "include")
        old = self.interface([headers])
        for file, before, after in [
            ("plugin/device.hpp", "std::uint64_t owner = 0;", "std::uint64_t owner = 0, allowed = 0;"),
            ("plugin/status.hpp", "  fault, ", "  fault, allowed, "),
            ("plugin/device.hpp", "offset = 0, bytes = 0;", "offset = 0, bytes = 0, more = 0;"),
            ("plugin/device.hpp", "virtual Status wait()", "virtual void more() = 0; virtual Status wait()"),
            ("plugin/entry.hpp", "reserve_bytes = 0;", "reserve_bytes = 0, more = 0;"),
            ("plugin/entry.hpp", "{ debug, warning }", "{ more, debug, warning }"),
            ("plugin/extensions.hpp", '"graphs/1"', '"graphs/2"'),
            ("ir/ops.hpp", '"Prvic"', '"Prvi"'),
        ]:
            path = headers / "giz" / file
            self.assertIn(before, path.read_text())
            path.write_text(path.read_text().replace(before, after))
        holding_regions = ("VendorProduct", "TensorMapRequest")
        changed = ("Region", *holding_regions, "Fence", "DeviceInfo", "LogLevel", "Graphs")
        self.assertEqual(breaks(old, self.interface([headers])), {"operations", *(f"giz::plugin::{name}" for name in changed)})


if __name__ == "__main__":
    main()
