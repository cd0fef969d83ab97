"""The browser's compiler takes every kernel that gizgpu prints."""

from chromium import NATIVE, BrowserTest
from programs import main

REFUSALS = """async (files) => {
  const device = await (await navigator.gpu.requestAdapter()).requestDevice();
  const refusals = {};
  for (const file of files) {
    const code = await (await fetch(`kernels/${file}`)).text();
    device.pushErrorScope("validation");
    device.createShaderModule({code});
    const error = await device.popErrorScope();
    if (error) refusals[file] = error.message.slice(0, 600);
  }
  return refusals;
}"""


class Kernels(BrowserTest):
    def test_all_are_accepted(self):
        folder = self.folder / "kernels"
        self.run_program(NATIVE / "gizgpu", "emit", "--target", "webgpu", "--all", "--out", folder)
        (folder / "planted.wgsl").write_text("""@compute @workgroup_size(2)
            fn main(@builtin(local_invocation_index) thread: u32) { if (thread == 0) { workgroupBarrier(); } }""")
        files = sorted(file.name for file in folder.iterdir())
        self.assertGreater(len(files), 1000)
        refusals = self.browse().call(REFUSALS, files)
        self.assertIn("uniform control flow", refusals.pop("planted.wgsl"))
        self.assertEqual(refusals, {})
        print(f"{len(files) - 1} kernels are accepted")


if __name__ == "__main__":
    main()
