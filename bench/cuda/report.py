"""Prints the tables of docs/performance.md from a file of bench.cuda.run. With --write it publishes the file: it
puts them into that page, renews the README's chart and ratios, and keeps the file as bench/cuda/published.json."""

from statistics import geometric_mean

from bench import chart
from bench.cuda import goals
from bench.markdown import as_ratio, as_time, table, three_digits, with_block
from bench.results import ROOT, BenchError, Results, reporting_options, run_main

PUBLISHED = ROOT / "bench/cuda/published.json"
PAGE, CHART, README = ROOT / "docs/performance.md", ROOT / "docs/speed.svg", ROOT / "README.md"
BLOCK = "bench.cuda.report"


def shown(peer):
    return "cuBLAS" if peer == goals.CUBLAS else peer


def rate_of(row, seconds=None):
    """What the work is mostly made of, for each second."""
    seconds = seconds or row.seconds
    if row.items:
        return f"{row.items / seconds:,.0f}/s"
    # Where there are few operations for each byte, memory sets the speed.
    if row.flops and row.flops > 20 * (row.bytes or 0):
        return f"{three_digits(row.flops / seconds / 1e12)} TFLOP/s"
    return f"{three_digits(row.bytes / seconds / 1e9)} GB/s" if row.bytes else ""


def figures(row):
    return rate_of(row) if row.items else ", ".join(filter(None, (as_time(row.seconds), rate_of(row))))


def beside(row, peers):
    return "; ".join(f"{as_ratio(goals.speedup(row, peer))} of {shown(peer)}"
                     for peer in peers if goals.speedup(row, peer))


def goal_cells(results, goal):
    holds = goal.holds(results)
    verdict = "not measured" if holds is None else "holds" if holds else "**short**"
    bound = as_ratio(goal.least) if isinstance(goal, goals.Relative) else goal.bound
    if holds is None:
        return goal.work, "", "", bound, verdict
    if len(goal.rows) > 1:
        reached = goals.combined(results, goal.rows, goal.peer, goal.combine)
        slowest = min(goal.rows, key=lambda name: goals.speedup(results.rows[name], goal.peer))
        which = f"`{slowest}`" if goal.combine is min else ""
        return goal.work, which, f"{as_ratio(reached)} of {shown(goal.peer)}", bound, verdict
    row = results.rows[goal.rows[0]]
    return goal.work, figures(row), beside(row, dict.fromkeys([goal.peer, *row.peers])), bound, verdict


def details(results, heading, names, peers, label):
    rows = [(name, results.rows[name]) for name in names if name in results.rows]
    return table([heading, "Time", "Speed", *(f"Of {shown(peer)}" for peer in peers)],
                 [(label(name), as_time(row.seconds), rate_of(row),
                   *(as_ratio(goals.speedup(row, peer)) for peer in peers))
                  for name, row in rows])


def sizes_of(name):
    _, dtype, sizes, *rest = name.split("/")
    return ", ".join((f"{dtype} {sizes.replace('x', ' x ').replace(':', ' over ')}", *rest))


def tables(results):
    """Each row stands in one of them."""
    machine = dict(results.machine)
    device = machine.pop("device", "An unnamed device")
    with_goals = {name for goal in goals.GOALS for name in goal.rows}
    others = [(f"`{name}`", figures(row), beside(row, row.peers)) for name, row in results.rows.items()
              if name not in with_goals]
    return "\n\n".join((
        f"{device}, with {', '.join(f'{name} {version}' for name, version in machine.items())}.",
        table(["Work", "Ours", "Our speed", "Goal", ""], [goal_cells(results, goal) for goal in goals.GOALS]),
        details(results, "`linear`, m x n x k", goals.LINEAR, [goals.CUBLAS, "PyTorch"], sizes_of),
        details(results, "`sdpa`, batch x heads x queries x keys x D", goals.ATTENTION, ["cuDNN", "FlashAttention-2"],
                sizes_of),
        details(results, "Streaming, bf16 32768 x 4096", goals.STREAMING, [goals.COPY, "torch.compile"],
                lambda name: f"`{name.split(' ', 1)[1]}`"),
        table(["Other cases", "Ours", "Our speed"], others)))


def headlines(results):
    bars = [chart.Bar(work, shown(peer), goals.combined(results, rows, peer, geometric_mean))
            for work, rows, peer in goals.HEADLINES]
    measured = [bar for bar in bars if bar.speedup]
    if not measured:
        raise BenchError("none of the chart's rows has been measured")
    return measured


def main():
    options = reporting_options(__doc__, PUBLISHED).parse_args()
    results = Results.load(options.file)
    if not options.write:
        print(tables(results))
        return
    bars = headlines(results)
    drawing = chart.draw(f"gizgpu's speed over its peer's, on an {results.machine.get('device')}", bars)
    ratios = table(["Work", "Our speed"], [(bar.work, f"{as_ratio(bar.speedup)} of {bar.peer}") for bar in bars])
    page = with_block(PAGE.read_text(encoding="utf-8"), BLOCK, tables(results))
    readme = with_block(README.read_text(encoding="utf-8"), BLOCK, ratios)
    results.save(PUBLISHED)
    PAGE.write_text(page, encoding="utf-8")
    README.write_text(readme, encoding="utf-8")
    CHART.write_text(drawing, encoding="utf-8")


if __name__ == "__main__":
    run_main(main)
