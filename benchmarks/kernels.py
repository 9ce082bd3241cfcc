"""Time the aggregation kernel beside DGL's and LibTorch's CSR product, and the products beside LibTorch's BLAS."""

import argparse
import statistics
import sys

from common import DGL_PYTHON, HERE, graph, json_of
from results import Table, show


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", default=["citation", "dense", "retail", "github", "cnr-2000"])
    parser.add_argument("--widths", nargs="+", default=["16", "100", "602"])
    args = parser.parse_args()
    ratios: dict[str, list[list[float]]] = {"ordered": [], "as given": []}
    for name in args.graphs:
        arguments = [graph(name), *args.widths]
        dgl = json_of([DGL_PYTHON, HERE / "peer_kernels.py", "dgl", *arguments])
        own = json_of(["time_kernels", *arguments])
        torch = json_of([sys.executable, HERE / "peer_kernels.py", "torch", *arguments])
        for order, rows in ratios.items():
            rows.append([min(dgl[width], torch[width]) / own[order][width] for width in args.widths])
    for order, rows in ratios.items():
        mean = statistics.geometric_mean(ratio for row in rows for ratio in row)
        summary = f"Speed-up over the faster peer, vertices {order}; geometric mean {mean:.2f}"
        named = [[name, *row] for name, row in zip(args.graphs, rows, strict=True)]
        show(Table(["graph", *args.widths], named, summary))
    blas = json_of([sys.executable, HERE / "peer_kernels.py", "rates"])["gemm_flops"]
    products = [[f"Graft, {share} non-zeros", flops / 1e9] for share, flops in json_of(["time_kernels"]).items()]
    show(Table(["100,000 x 256 x 256 product", "GFLOP/s, zeros counted"], [["LibTorch's BLAS", blas / 1e9], *products]))


if __name__ == "__main__":
    main()
