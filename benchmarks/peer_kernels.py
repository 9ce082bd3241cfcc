"""Time the peers' kernels, or this machine's GEMM and memory rates. Prints one JSON line."""

import argparse
import json
import statistics
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch


def timings(work: Callable[[], object], repeats: int) -> list[float]:
    def finished() -> None:
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()

    return timeit.repeat(finished, number=1, repeat=repeats)


def rates() -> dict[str, float]:
    rows, weight, out = torch.ones(100_000, 256), torch.ones(256, 256), torch.empty(100_000, 256)
    return {
        "gemm_flops": 2 * rows.numel() * 256 / statistics.median(timings(lambda: torch.mm(rows, weight, out=out), 8)),
        # A copy reads and writes each byte.
        "memory_bytes": 2 * rows.nbytes / statistics.median(timings(lambda: out.copy_(rows), 8)),
    }


def aggregation(peer: str, folder: Path, order: Path | None) -> tuple[int, Callable[[torch.Tensor], object]]:
    edges = torch.as_tensor(np.load(folder / "edge_index.npy"))
    vertices = len(np.load(folder / "y.npy"))
    if order:
        edges = torch.as_tensor(np.load(order)).argsort()[edges]
    if peer == "torch":
        matrix = torch.sparse_coo_tensor(
            edges.flip(0), torch.ones(edges.shape[1]), (vertices, vertices)
        ).to_sparse_csr()
        indices = matrix.crow_indices().int(), matrix.col_indices().int()
        return vertices, partial(torch.mm, torch.sparse_csr_tensor(*indices, matrix.values(), matrix.shape))
    import dgl

    graph = dgl.graph((edges[0], edges[1]), num_nodes=vertices).int()
    graph.create_formats_()
    return vertices, partial(dgl.ops.copy_u_sum, graph)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["rates", "dgl", "torch"])
    parser.add_argument("graph", type=Path, nargs="?")
    parser.add_argument("widths", type=int, nargs="*")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--device", default="cpu", help="on cuda, LibTorch's CSR product is cuSPARSE's")
    parser.add_argument("--order", type=Path, help="the vertices in the order to take them in")
    args = parser.parse_args()
    torch.set_default_device(args.device)
    warnings.simplefilter("ignore")
    torch.set_num_threads(args.threads)
    if args.what == "rates":
        print(json.dumps(rates()))
        return
    vertices, aggregate = aggregation(args.what, args.graph, args.order)
    print(
        json.dumps({width: min(timings(partial(aggregate, torch.ones(vertices, width)), 3)) for width in args.widths})
    )


if __name__ == "__main__":
    main()
