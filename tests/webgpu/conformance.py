"""`gizgpu check` on the real wgpu-native and Dawn, with lavapipe as their Vulkan driver."""

from lavapipe import use_lavapipe
from programs import BUILD, ProgramTest, main


class Quick(ProgramTest):
    level = "quick"
    # Its shaders differ from wgpu-native's, so lavapipe would compile them all again.
    for_dawn = ("runtime/", "control/", "subgroup/", "memory/")

    def check(self, *filters, **settings):
        # Optimised code takes four times as long to compile, so only one of the tests has it.
        use_lavapipe(self, compiles_quickly=self.level == "quick" or bool(settings))
        variables = {f"GIZLANG_WEBGPU_{key.upper()}": value for key, value in settings.items()}
        words = [f"--filter={text}" for text in filters]
        report = self.gizgpu("check", "--device", "webgpu", "--level", self.level, *words, **variables).stdout
        print(report)
        return report

    def test_all_features(self):
        self.assertRegex(self.check(), r"subgroup +[1-9]\d* passed")

    def test_least_features(self):
        self.assertIn("with default limits", self.check(limits="default", f16="off", subgroups="off"))

    def test_dawns_features(self):
        report = self.check(*self.for_dawn, library=BUILD / "lib/stand_in_wgpu/libstand_in_dawn.so")
        self.assertRegex(report, r"subgroup +[1-9]\d* passed")


class Full(Quick):
    level = "full"
    for_dawn = ()


if __name__ == "__main__":
    main()
