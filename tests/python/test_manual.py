"""The manual's Python runs."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/python-kernels.md"])
def test_its_listings_run(page, run_python):
    listings = re.findall(r"^```python\n(.*?)^```", (SOURCE / page).read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    assert run_python("".join(listings))
