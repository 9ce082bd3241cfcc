"""Time an epoch of R-GCN on dated labels, with PyG's or DGL's temporal sampler; prints one JSON line.

The folder is one that graft import wrote. As in Graft and RelBench, each type's columns are projected to 128 channels,
and two layers follow. A batch has 512 labels, with at most 128 neighbours at each hop. Each layer computes only the
rows that the next one reads. An epoch of more than 200 batches is timed on so many.
"""

import json
import resource
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse
import torch
import torch.nn.functional as F
from torch import Tensor, nn

HIDDEN, BATCH, FANOUT, TIMED_BATCHES = 128, 512, 128, 200
AGE_SPANS = 1e8 / 4 ** torch.arange(5)  # in seconds
Relation = tuple[str, str, str]


@dataclass
class Database:
    """Each type numbers its vertices from 0."""

    x: dict[str, Tensor]
    times: dict[str, Tensor]
    edges: dict[Relation, Tensor]
    labelled_type: str
    vertices: Tensor
    label_times: Tensor
    y: Tensor


@dataclass
class Layer:
    """Its targets are the first of its inputs."""

    edges: dict[Relation, tuple[Tensor, Tensor]]
    targets: dict[str, int]


Sample = tuple[dict[str, Tensor], dict[str, Tensor], list[Layer]]  # the inputs, their labels' times, and the layers
Sampler = Callable[[Tensor], Sample]


def read(folder: Path) -> Database:
    def load(name: str) -> np.ndarray:
        return np.asarray(np.load(folder / f"{name}.npy"))

    types, edges, relations, train = load("node_type"), load("edge_index"), load("edge_type"), load("train_mask")
    is_dense = (folder / "x.npy").exists()
    matrix = scipy.sparse.csr_matrix(load("x") if is_dense else (load("x_data"), load("x_indices"), load("x_indptr")))
    seconds = np.nan_to_num(load("node_time"), nan=-1e12, neginf=-1e12).astype(np.int64)
    numbers, x, times = np.zeros(len(types), np.int64), {}, {}
    for kind in np.unique(types):
        rows = np.flatnonzero(types == kind)
        numbers[rows], own = np.arange(len(rows)), matrix[rows]
        x[f"t{kind}"] = torch.from_numpy(own[:, np.unique(own.indices)].toarray())
        times[f"t{kind}"] = torch.from_numpy(seconds[rows])
    by_relation = {}
    for relation in np.unique(relations):
        ends = edges[:, relations == relation]
        by_relation[f"t{types[ends[0, 0]]}", f"r{relation}", f"t{types[ends[1, 0]]}"] = torch.from_numpy(numbers[ends])
    labelled = load("label_index")[train]
    columns = (numbers[labelled], load("label_time")[train].astype(np.int64), load("y")[train])
    return Database(x, times, by_relation, f"t{types[labelled[0]]}", *map(torch.from_numpy, columns))


def pyg_sampler(base: Database) -> Sampler:
    from torch_geometric.data import HeteroData
    from torch_geometric.sampler import NeighborSampler, NodeSamplerInput

    data = HeteroData()
    for kind, times in base.times.items():
        data[kind].time, data[kind].num_nodes = times, len(times)
    for relation, edges in base.edges.items():
        data[relation].edge_index = edges
    sampler = NeighborSampler(data, [FANOUT] * 2, time_attr="time", disjoint=True)

    def sample(labels: Tensor) -> Sample:
        times = base.label_times[labels]
        out = sampler.sample_from_nodes(NodeSamplerInput(None, base.vertices[labels], times, base.labelled_type))
        layers = []
        for hops in (2, 1):
            ends = {relation: sum(counts[:hops]) for relation, counts in out.num_sampled_edges.items()}
            edges = {relation: (out.row[relation][:end], out.col[relation][:end]) for relation, end in ends.items()}
            layers.append(Layer(edges, {kind: sum(counts[:hops]) for kind, counts in out.num_sampled_nodes.items()}))
        return out.node, {kind: times[batch] for kind, batch in out.batch.items()}, layers

    return sample


def dgl_sampler(base: Database) -> Sampler:
    import dgl
    import dgl.graphbolt as gb

    sizes = {kind: len(times) for kind, times in base.times.items()}
    graph = gb.from_dglgraph(dgl.heterograph({name: tuple(ends) for name, ends in base.edges.items()}, sizes))
    graph.node_attributes = {"time": torch.cat([base.times[kind] for kind in graph.node_type_to_id])}
    fanouts, nothing = torch.full([len(base.edges)], FANOUT), torch.zeros(0, dtype=torch.long)

    def sample(labels: Tensor) -> Sample:
        rows = dict.fromkeys(sizes, nothing) | {base.labelled_type: base.vertices[labels]}
        times = dict.fromkeys(sizes, nothing) | {base.labelled_type: base.label_times[labels] + 1}  # it takes earlier
        layers: list[Layer] = []
        for _ in range(2):
            sampled = graph.temporal_sample_neighbors(rows, times, fanouts, node_timestamp_attr_name="time")
            targets = {kind: len(some) for kind, some in rows.items()}
            rows, blocks, times = gb.compact_csc_format(sampled.sampled_csc, rows, times)
            edges = {
                tuple(name.split(":")): (block.indices, torch.repeat_interleave(block.indptr.diff()))
                for name, block in blocks.items()
            }
            layers.insert(0, Layer(edges, targets))
        return rows, times, layers

    return sample


class Convolution(nn.Module):
    def __init__(self, base: Database, outputs: int) -> None:
        super().__init__()
        self.roots = nn.ModuleDict({kind: nn.Linear(HIDDEN, outputs) for kind in base.x})
        self.lins = nn.ModuleDict({name: nn.Linear(HIDDEN, outputs, bias=False) for _, name, _ in base.edges})

    def forward(self, h: dict[str, Tensor], layer: Layer) -> dict[str, Tensor]:
        out = {kind: self.roots[kind](h[kind][:count]) for kind, count in layer.targets.items() if count}
        for (source, name, target), (sources, targets) in layer.edges.items():
            if len(sources) == 0:
                continue
            sums = h[source].new_zeros(len(out[target]), h[source].size(1))
            sums.index_add_(0, targets, h[source].index_select(0, sources))
            means = sums / targets.bincount(minlength=len(sums)).clamp(min=1).unsqueeze(1)
            out[target] = out[target].addmm(means, self.lins[name].weight.T)
        return out


def main(peer: str, folder: Path) -> None:
    base = read(folder)
    sample = {"pyg": pyg_sampler, "dgl": dgl_sampler}[peer](base)
    projections = nn.ModuleDict({kind: nn.Linear(x.size(1) + len(AGE_SPANS), HIDDEN) for kind, x in base.x.items()})
    convs = nn.ModuleList(Convolution(base, outputs) for outputs in (HIDDEN, int(base.y.max()) + 1))
    optimizer = torch.optim.Adam([*projections.parameters(), *convs.parameters()], lr=0.005)

    def update(labels: Tensor) -> None:
        rows, times, layers = sample(labels)
        ages = {kind: (times[kind] - base.times[kind][some]).unsqueeze(1) / AGE_SPANS for kind, some in rows.items()}
        x = {kind: torch.cat([base.x[kind][some], 1 / (1 + ages[kind])], 1) for kind, some in rows.items()}
        h = {kind: projections[kind](values) for kind, values in x.items()}
        for conv, layer in zip(convs, layers, strict=True):
            h = conv({kind: F.dropout(values.relu_(), 0.5) for kind, values in h.items()}, layer)
        optimizer.zero_grad()
        F.cross_entropy(h[base.labelled_type], base.y[labels]).backward()
        optimizer.step()

    batches = torch.randperm(len(base.y)).split(BATCH)
    update(batches[0])
    timed = (batches * max(1, 15 // len(batches)))[:TIMED_BATCHES]
    start = time.perf_counter()
    for labels in timed:
        update(labels)
    seconds = (time.perf_counter() - start) * len(batches) / len(timed)
    print(json.dumps({"seconds": seconds, "peak_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
