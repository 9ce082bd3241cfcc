"""Time the aggregation kernel beside DGL's and LibTorch's CSR product, and the products beside LibTorch's BLAS."""

import argparse
import statistics
import sys

from common import DGL_PYTHON, HERE, graph, json_of, print_table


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
        print(f"\nSpeed-up over the faster peer, vertices {order}; geometric mean {mean:.2f}")
        print_table(["graph", *args.widths], ([name, *row] for name, row in zip(args.graphs, rows, strict=True)))
    blas = json_of([sys.executable, HERE / "peer_kernels.py", "rates"])["gemm_flops"]
    products = [[f"Graft, {share} non-zeros", flops / 1e9] for share, flops in json_of(["time_kernels"]).items()]
    print_table(["100,000 x 256 x 256 product", "GFLOP/s, zeros counted"], [["LibTorch's BLAS", blas / 1e9], *products])


if __name__ == "__main__":
    main()
