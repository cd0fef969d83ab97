"""Prints the cpu device's table of docs/performance.md from a file of bench.cpu.run. With --write it puts the table
into that page and its headlines into the README, and keeps the file as bench/cpu/epyc.json."""

from statistics import geometric_mean

from bench.cpu.goals import GOALS, HEADLINES, LONGEST_START
from bench.markdown import as_ratio, as_time, table, three_digits, with_block
from bench.results import ROOT, BenchError, Results, reporting_options, run_main

PUBLISHED, PAGE, README = ROOT / "bench/cpu/epyc.json", ROOT / "docs/performance.md", ROOT / "README.md"


def speed_of(row):
    if row.items:
        return f"{three_digits(row.items / row.seconds)}/s"
    if row.flops and row.flops > 4 * (row.bytes or 0):
        return f"{three_digits(row.flops / row.seconds / 1e9)} GFLOP/s"
    return f"{three_digits(row.bytes / row.seconds / 1e9)} GB/s" if row.bytes else as_time(row.seconds)


def cells(results, goal, threads):
    """Our speed, and that over the peer's."""
    rows = [results.rows.get(f"{threads}/{name}") for name in goal.rows]
    if None in rows:
        return "not measured", ""
    speed = speed_of(rows[0]) if len(rows) == 1 else ""
    if not goal.peer:
        return speed, "" if rows[0].seconds <= LONGEST_START else "**short**"
    ratio = geometric_mean(row.speedup(goal.peer) for row in rows)
    return speed, as_ratio(ratio) + ("" if ratio >= goal.least else ", **short**")


def text_of(results):
    machine = dict(results.machine)
    device, cores = machine.pop("device", "An unnamed processor"), machine.pop("cores", "all")
    rows = [(goal.work, goal.peer or "", *cells(results, goal, "one"), *cells(results, goal, "all"),
             as_ratio(goal.least) if goal.peer else as_time(LONGEST_START)) for goal in GOALS]
    return (f"{device}, with {', '.join(f'{name} {version}' for name, version in machine.items())}.\n\n" +
            table(["Work", "Peer", "One thread", "Of the peer", f"{cores} threads", "Of the peer", "Goal"], rows))


def headlines(results):
    ratios = [f"{work} at {cells(results, goal, 'all')[1]} of {goal.peer}" for work, goal in HEADLINES]
    return f"With no GPU, on {results.machine.get('cores')} cores: {'; '.join(ratios)}."


def main():
    options = reporting_options(__doc__, PUBLISHED).parse_args()
    results = Results.load(options.file)
    if not options.write:
        print(text_of(results))
        return
    missing = [name for goal in GOALS for row in goal.rows for name in (f"one/{row}", f"all/{row}") if name not in results.rows]
    if missing:
        raise BenchError(f"only a whole run is published, and {options.file} lacks {missing[0]}")
    pages = {page: with_block(page.read_text(encoding="utf-8"), "bench.cpu.report", text)
             for page, text in ((PAGE, text_of(results)), (README, headlines(results)))}
    results.save(PUBLISHED)
    for page, text in pages.items():
        page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    run_main(main)
