"""The peers of links.py, in PyG and PyTorch; each prints one JSON line."""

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


if __name__ == "__main__":
    seconds = step(Path(sys.argv[2])) if sys.argv[1] == "step" else top_k(Path(sys.argv[2]), int(sys.argv[3]))
    print(json.dumps({"seconds": seconds, "peak_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024}))
