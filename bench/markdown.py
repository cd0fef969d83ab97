"""Figures as text, and tables of them in the manual."""

import re

from bench.results import BenchError


def three_digits(number):
    return f"{float(f'{number:.3g}'):,.0f}" if number >= 999.5 else f"{number:#.3g}".rstrip(".")


def as_time(seconds):
    scale, unit = next((pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "us")) if seconds >= pair[0]), (1e-9, "ns"))
    return f"{three_digits(seconds / scale)} {unit}"


def as_ratio(ratio):
    return "" if ratio is None else f"{ratio:.2f}"


def table(header, rows):
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))


def with_block(page, name, text):
    """The page with `text` between its lines <!-- NAME --> and <!-- /NAME -->."""
    start, end = f"<!-- {name} -->\n", f"<!-- /{name} -->"
    changed, count = re.subn(f"{re.escape(start)}.*?{re.escape(end)}", lambda _: f"{start}{text}\n{end}", page,
                             flags=re.DOTALL)
    if count != 1:
        raise BenchError(f"the page must have one block from {start.strip()} to {end}, but has {count}")
    return changed
