"""The tests run on the check device, which compiles nothing, unless GIZLANG_DEVICE names another."""

import os
import subprocess
import sys
import textwrap

import pytest
from hypothesis import HealthCheck, Phase, settings

import gizgpu

os.environ.setdefault("GIZLANG_DEVICE", "check")
os.environ.setdefault("GIZLANG_CACHE", "off")

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck),
                          phases=[Phase.generate, Phase.shrink], report_multiple_bugs=False,
                          max_examples=200 if os.environ.get("GIZGPU_FULL_TESTS") else 8)
settings.load_profile("seeded")


@pytest.fixture
def gpu():
    return gizgpu.default_device()


@pytest.fixture
def cpu():
    return gizgpu.open_or_cpu("cpu")


@pytest.fixture
def run_python():
    """Gives what a program prints, which must end well and print no error."""

    def run(program, **variables):
        result = subprocess.run([sys.executable, "-c", textwrap.dedent(program)], env=os.environ | variables,
                                capture_output=True, text=True, timeout=120)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return run
