"""The command line of a report that is one block of the manual's page on performance."""

from collections.abc import Callable
from pathlib import Path
from typing import Optional

from bench.markdown import with_block
from bench.results import ROOT, Results, reporting_options

PAGE = ROOT / "docs/performance.md"


def print_or_publish(description: Optional[str], published: Path, block: str, text_of: Callable[[Results], str]) -> None:
    options = reporting_options(description, published).parse_args()
    results = Results.load(options.file)
    if not options.write:
        print(text_of(results))
        return
    page = with_block(PAGE.read_text(encoding="utf-8"), block, text_of(results))
    results.save(published)
    PAGE.write_text(page, encoding="utf-8")
