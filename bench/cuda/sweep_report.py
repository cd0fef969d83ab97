"""Prints the sweeps' figures as tables, or publishes them in the manual and the README, with their plot."""

import math
from statistics import geometric_mean
from typing import NamedTuple

from bench import scatter
from bench.cuda.sweeps import OWN_FORMAT, PEER
from bench.markdown import as_ratio, table, with_block
from bench.results import ROOT, BenchError, Results, reporting_options, run_main

PUBLISHED, PLOT = ROOT / "bench/cuda/published-sweeps.json", ROOT / "docs/sweeps.svg"
PAGES, BLOCK = (ROOT / "README.md", ROOT / "docs/performance.md"), "bench.cuda.sweep_report"
DENSE = {"bf16 and f16": ("bf16", "f16"), "f32": ("f32",)}
FORMATS = {"fp8 with tensor or row scales": ("fp8", "fp8_rows"), "int8": ("int8",), "tf32": ("tf32",), "f64": ("f64",)}
GGUF = ("Q4_0", "Q5_0", "Q8_0", "Q4_K", "Q5_K", "Q6_K", "MXFP4")
QUANTIZED = {"4-bit": "q4", "8-bit": "q8"}
ROW_RANGES = {"1 to 16 rows": range(1, 17), "to 64": range(17, 65), "to 128": range(65, 129), "more": range(129, 1 << 31)}


class Product(NamedTuple):
    dtype: str
    rows: int
    speedup: float
    # Whether every stored row is a multiple of 8 elements long.
    is_aligned: bool
    flops_per_second: float
    # Over PyTorch, or 0 where that was not timed.
    beside_pytorch: float


def products_of(results: Results) -> list[Product]:
    products = []
    for name, row in results.rows.items():
        try:
            dtype, layout, sizes = name.split("/")
            _, m, n, k = map(int, sizes.split("x"))
            lengths = (n, k if layout[0] == "n" else m, n if layout[1] == "n" else k)
            products.append(Product(dtype, m, row.peers[OWN_FORMAT if dtype in GGUF else PEER] / row.seconds,
                                    all(length % 8 == 0 for length in lengths), (row.flops or 0) / row.seconds,
                                    row.peers.get("PyTorch", 0) / row.seconds))
        except (ValueError, IndexError, KeyError) as error:
            raise BenchError(f"{name} is no row of a sweep") from error
    return products


def summary(speedups: list[float]) -> list[str]:
    """The number, the geometric mean, the 5th percentile by nearest rank, and the worst."""
    if not speedups:
        return ["0", "", "", ""]
    ordered = sorted(speedups)
    fifth = ordered[math.ceil(len(ordered) / 20) - 1]
    return [str(len(ordered)), *map(as_ratio, (geometric_mean(ordered), fifth, ordered[0]))]


def selections(name: str, products: list[Product]) -> list[tuple[str, list[Product]]]:
    """cuBLAS is slow on unaligned rows, which flatters a mean."""
    return [(name, products), (f"{name}, those with aligned rows", [each for each in products if each.is_aligned])]


def tables(products: list[Product]) -> str:
    dense = [[label, *summary([each.speedup for each in own])]
             for name, dtypes in DENSE.items()
             for label, own in selections(name, [each for each in products if each.dtype in dtypes])]
    quantized = [[label, *(summary([each.speedup for each in own if each.rows in rows])[1] for rows in ROW_RANGES.values())]
                 for name, dtype in QUANTIZED.items()
                 for label, own in selections(name, [each for each in products if each.dtype == dtype])]
    return "\n\n".join((table(["Random products, of cuBLAS", "Number", "Mean", "5th percentile", "Worst"], dense),
                        table(["Large quantized weights, of cuBLAS in bf16", *ROW_RANGES], quantized)))


def format_tables(products: list[Product]) -> str:
    rows = []
    for name, dtypes in FORMATS.items():
        own = [each for each in products if each.dtype in dtypes]
        rows.append([f"{name}, of cuBLAS", *summary([each.speedup for each in own])])
        if timed := [each.beside_pytorch for each in own if each.beside_pytorch]:
            rows.append([f"{name}, of PyTorch", *summary(timed)])
    types = [summary([each.speedup for each in products if each.dtype in dtypes])[1] for dtypes in (GGUF, *zip(GGUF))]
    blocks = [f"fp8 with scales for blocks of 128 x 128, 4096 x 7168 x 16384: {each.flops_per_second / 1e12:,.0f} TFLOP/s."
              for each in products if each.dtype == "fp8_blocks"]
    gguf = [table(["GGUF, of our own format, for each byte", "All", *GGUF], [["Mean", *types]])] if types[0] else []
    return "\n\n".join((table(["Other formats", "Number", "Mean", "5th percentile", "Worst"], rows), *blocks, *gguf))


def main() -> None:
    options = reporting_options(__doc__, PUBLISHED).parse_args()
    results = Results.load(options.file)
    products = products_of(results)
    if not options.write:
        print(tables(products), format_tables(products), sep="\n\n")
        return
    series = {name: [(each.rows, each.speedup) for each in products if each.dtype in dtypes]
              for name, dtypes in DENSE.items()}
    if not all(series.values()):
        raise BenchError("the plot needs both the 16-bit and the f32 sweep")
    plot = scatter.draw(f"Random products: speed over cuBLAS's, on an {results.machine.get('device')}", "M", series)
    texts = {page: with_block(page.read_text(encoding="utf-8"), BLOCK, tables(products)) for page in PAGES}
    texts[PAGES[1]] = with_block(texts[PAGES[1]], f"{BLOCK}.formats", format_tables(products))
    results.save(PUBLISHED)
    for path, text in (texts | {PLOT: plot}).items():
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    run_main(main)
