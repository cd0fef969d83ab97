"""`gizgpu check` on the real wgpu-native, with lavapipe as its Vulkan driver."""

from lavapipe import use_lavapipe
from programs import ProgramTest, main


class Quick(ProgramTest):
    level = "quick"

    def check(self, **settings):
        use_lavapipe(self, compiles_quickly=self.level == "quick")
        variables = {f"GIZLANG_WEBGPU_{key.upper()}": value for key, value in settings.items()}
        report = self.gizgpu("check", "--device", "webgpu", "--level", self.level, **variables).stdout
        print(report)
        return report

    def test_all_features(self):
        self.assertRegex(self.check(), r"subgroup +[1-9]\d* passed")

    def test_least_features(self):
        self.assertIn("with default limits", self.check(limits="default", f16="off", subgroups="off"))


class Full(Quick):
    level = "full"


if __name__ == "__main__":
    main()
