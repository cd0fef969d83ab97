"""A bar chart of speeds over their peers', as SVG."""

import math
from html import escape
from typing import NamedTuple

WIDTH, LABELS_WIDTH, MARGIN, TOP, PITCH, BAR_HEIGHT = 760, 390, 16, 72, 28, 16
# It brings its own background, so it can be read even where the page's theme is not the system's.
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 } .title { font-size: 15px; font-weight: 600 }
.quiet { fill: #59636e } .paper { fill: #ffffff } .grid { stroke: #d1d9e0 } .level { stroke: #1f2328 }
.faster { fill: #0969da } .slower { fill: #bc4c00 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .quiet { fill: #9198a1 } .paper { fill: #0d1117 } .grid { stroke: #3d444d }
  .level { stroke: #f0f6fc } .faster { fill: #4493f8 } .slower { fill: #f0883e }
}
"""


class Bar(NamedTuple):
    work: str
    peer: str
    speedup: float


def _text(x, y, content, anchor="start", style=""):
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" class="{style}">{content}</text>'


def draw(title, bars):
    """Bars grow from 1 on a logarithmic axis, so that half as fast is as long as twice as fast."""
    powers = [math.log2(bar.speedup) for bar in bars]
    lowest, highest = min(-1, math.floor(min(powers))), max(1, math.ceil(max(powers)))
    bottom = TOP + PITCH * len(bars)

    def x_of(power):
        return LABELS_WIDTH + (WIDTH - LABELS_WIDTH - 4 * MARGIN) * (power - lowest) / (highest - lowest)

    parts = [f'<rect class="paper" width="{WIDTH}" height="{bottom + MARGIN}" rx="8"/>',
             _text(MARGIN, 30, escape(title), style="title")]
    for power in range(lowest, highest + 1):
        x = x_of(power)
        parts += [f'<path class="{"grid" if power else "level"}" d="M{x:.0f} {TOP - 6}V{bottom}"/>',
                  _text(x, TOP - 12, f"{2**power:g}×", "middle", "quiet")]
    for place, (bar, power) in enumerate(zip(bars, powers)):
        middle = TOP + PITCH * (place + 0.5)
        left, right = sorted((x_of(0), x_of(power)))
        parts += [_text(MARGIN, middle + 4, f'{escape(bar.work)} <tspan class="quiet">vs {escape(bar.peer)}</tspan>'),
                  f'<rect class="{"slower" if power < 0 else "faster"}" x="{left:.1f}" '
                  f'y="{middle - BAR_HEIGHT / 2:.0f}" width="{max(right - left, 1):.1f}" height="{BAR_HEIGHT}"/>',
                  _text(right + 6, middle + 4, f"{bar.speedup:.2f}")]
    return "\n".join((f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + MARGIN}" '
                      f'width="{WIDTH}" role="img">', f"<title>{escape(title)}</title>",
                      f"<style>{STYLE}</style>", *parts, "</svg>\n"))
