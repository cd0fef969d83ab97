"""The tests run on the check device, which compiles nothing, unless GIZLANG_DEVICE names another."""

import os

import pytest

import gizgpu

os.environ.setdefault("GIZLANG_DEVICE", "check")
os.environ.setdefault("GIZLANG_CACHE", "off")


@pytest.fixture
def gpu():
    return gizgpu.default_device()


@pytest.fixture
def cpu():
    return gizgpu.open_or_cpu("cpu")
