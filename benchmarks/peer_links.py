"""The peers of links.py, in PyG and PyTorch; each prints one JSON line."""

import gzip
import json
import resource
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from peer_single import pyg_layers


def step(folder: Path) -> float:
    """The benchmarks' GCN with a dot product, and a uniform negative for each edge, which is PyG's quickest way."""
    edges, x = (torch.from_numpy(np.load(folder / f"{name}.npy")) for name in ("edge_index", "x"))
    convs, apply = pyg_layers("gcn", [x.shape[1], 256, 256, 64], edges, len(x))
    optimizer = torch.optim.Adam(torch.nn.ModuleList(convs).parameters(), lr=0.01)
    truths, seconds = torch.arange(2 * edges.shape[1]).lt(edges.shape[1]).float(), []
    for _ in range(4):
        start = time.perf_counter()
        optimizer.zero_grad()
        h = x
        for conv in convs[:-1]:
            h = F.dropout(apply(conv, h).relu_(), 0.5)
        z = apply(convs[-1], h)
        sources, targets = edges[0].repeat(2), torch.cat([edges[1], torch.randint(len(x), edges[1].shape)])
        scores = (z.index_select(0, sources) * z.index_select(0, targets)).sum(1)
        F.binary_cross_entropy_with_logits(scores, truths).backward()
        optimizer.step()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


def top_k(embeddings: Path, users: int) -> float:
    """It neither leaves out the known items nor writes a table."""
    z = torch.from_numpy(np.load(embeddings))
    start = time.perf_counter()
    for block in z[:users].split(1024):
        torch.mm(block, z[users:].T).topk(20)
    return time.perf_counter() - start


def lightgcn_epoch(folder: Path) -> float:
    """As examples/lastfm.yaml, on a sparse adjacency that is normalised once, which is quicker than PyG's own class."""
    from torch_geometric.nn import LGConv
    from torch_geometric.nn.conv.gcn_conv import gcn_norm
    from torch_geometric.utils import to_torch_csr_tensor

    lines = [
        [int(word) for word in line.split()]
        for line in gzip.decompress((folder / "train.txt.gz").read_bytes()).splitlines()
    ]
    pairs = torch.tensor([(user, item) for user, *items in lines for item in items]).T
    users = int(pairs[0].max()) + 1
    pairs[1] += users
    vertices = int(pairs.max()) + 1
    edges, weights = gcn_norm(torch.cat([pairs, pairs.flip(0)], 1), None, vertices, add_self_loops=False)
    adjacency, conv = to_torch_csr_tensor(edges, weights, (vertices, vertices)), LGConv(normalize=False)
    rows = torch.nn.Parameter(0.1 * torch.randn(vertices, 64))
    optimizer, seconds = torch.optim.Adam([rows], lr=0.001), []
    for _ in range(5):
        start = time.perf_counter()
        for sources, targets in pairs[:, torch.randperm(pairs.size(1))].split(2048, 1):
            optimizer.zero_grad()
            first = conv(rows, adjacency)
            z = (rows + first + conv(first, adjacency)) / 3
            others = torch.randint(users, vertices, sources.shape)
            (-F.logsigmoid((z[sources] * (z[targets] - z[others])).sum(1)).mean()).backward()
            optimizer.step()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


if __name__ == "__main__":
    path = Path(sys.argv[2])
    if sys.argv[1] == "top":
        seconds = top_k(path, int(sys.argv[3]))
    else:
        seconds = {"step": step, "lightgcn": lightgcn_epoch}[sys.argv[1]](path)
    print(json.dumps({"seconds": seconds, "peak_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024}))
