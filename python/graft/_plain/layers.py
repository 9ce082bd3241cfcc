from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.utils import scatter, softmax

from graft._plain.edges import Edges

Shapes = Mapping[str, Sequence[int]]


def shapes_under(shapes: Shapes, name: str) -> Shapes:
    return {path.removeprefix(f"{name}."): shape for path, shape in shapes.items() if path.startswith(f"{name}.")}


def numbered(shapes: Shapes, name: str) -> Iterator[Shapes]:
    """Those of each module in the ModuleList of that name."""
    count = len({path.partition(".")[0] for path in shapes_under(shapes, name)})
    return (shapes_under(shapes, f"{name}.{number}") for number in range(count))


def linear_of(shapes: Shapes) -> nn.Linear:
    return nn.Linear(*reversed(shapes["weight"]))


def norm_of(shapes: Shapes) -> nn.Module:
    return (
        pyg.LayerNorm(*shapes["weight"], mode="node") if "weight" in shapes else pyg.BatchNorm(*shapes["module.weight"])
    )


def _relations_of(edges: Edges) -> Iterator[tuple[int, torch.Tensor]]:
    assert edges.type is not None
    return ((relation, edges.index[:, edges.type == relation]) for relation in edges.type.unique().tolist())


class RelationalSage(nn.Module):
    """A `lin_l` for each relation, and one `lin_r`."""

    def __init__(self, shapes: Shapes, aggr: str) -> None:
        super().__init__()
        self.lin_l, self.lin_r = nn.Parameter(torch.empty(shapes["lin_l"])), linear_of(shapes_under(shapes, "lin_r"))
        self.aggr = aggr

    def forward(self, x: torch.Tensor, edges: Edges) -> torch.Tensor:
        result = self.lin_r(x)
        for relation, (sources, targets) in _relations_of(edges):
            result = result + F.linear(scatter(x[sources], targets, 0, len(x), self.aggr), self.lin_l[relation])
        return result


class RelationalGat(nn.Module):
    """A GATConv without self loops for each relation, and one `lin_r`."""

    def __init__(self, shapes: Shapes, dropout: float) -> None:
        super().__init__()
        self.lin, self.att_src, self.att_dst = (
            nn.Parameter(torch.empty(shapes[one])) for one in ("lin", "att_src", "att_dst")
        )
        self.lin_r, self.dropout = linear_of(shapes_under(shapes, "lin_r")), nn.Dropout(dropout)

    def forward(self, x: torch.Tensor, edges: Edges) -> torch.Tensor:
        result = self.lin_r(x)
        for relation, (sources, targets) in _relations_of(edges):
            z = F.linear(x, self.lin[relation]).unflatten(1, self.att_src.shape[1:])
            scores = (z * self.att_src[relation]).sum(2)[sources] + (z * self.att_dst[relation]).sum(2)[targets]
            attention = self.dropout(softmax(F.leaky_relu(scores, 0.2), targets, num_nodes=len(x)))
            sums = scatter(z[sources] * attention.unsqueeze(2), targets, 0, len(x))
            result = result + (sums.flatten(1) if result.size(1) == self.lin.size(1) else sums.mean(1))
        return result


def conv_of(shapes: Shapes, keys: Mapping[str, Any]) -> nn.Module:
    """The layer of a stack whose tensors have these shapes."""
    kind, dropout = keys["model.type"], keys["model.dropout"]
    if kind == "gcn":
        return pyg.GCNConv(*reversed(shapes["lin.weight"]))
    if kind == "gin":
        width, inputs = shapes["nn.lins.0.weight"]
        norm = next(map(norm_of, numbered(shapes, "nn.norms")), None)
        return pyg.GINConv(pyg.MLP([inputs, width, width], norm=norm))
    if kind == "rgcn":
        relations, bases = shapes.get("comp", (shapes["weight"][0], None))
        return pyg.RGCNConv(*shapes["root"], relations, num_bases=bases, aggr=keys["model.aggr"])
    if kind == "sage":
        by_relation = "lin_l" in shapes
        return (
            RelationalSage(shapes, keys["model.aggr"])
            if by_relation
            else pyg.SAGEConv(*reversed(shapes["lin_l.weight"]), keys["model.aggr"])
        )
    if "lin" in shapes:
        return RelationalGat(shapes, dropout)
    _, heads, width = shapes["att" if kind == "gatv2" else "att_src"]
    options = {"heads": heads, "concat": shapes["bias"][0] == heads * width, "dropout": dropout}
    if kind == "gat":
        return pyg.GATConv(shapes["lin.weight"][1], width, **options)
    return pyg.GATv2Conv(
        shapes["lin_l.weight"][1], width, edge_dim=shapes.get("lin_edge.weight", (None,))[-1], **options
    )


def convolve(conv: nn.Module, x: torch.Tensor, edges: Edges) -> torch.Tensor:
    if isinstance(conv, RelationalSage | RelationalGat):
        return conv(x, edges)
    further = {pyg.GCNConv: edges.weight, pyg.GATv2Conv: edges.attr, pyg.RGCNConv: edges.type}.get(type(conv))
    return conv(x, edges.index) if further is None else conv(x, edges.index, further)


class Projection(nn.Module):
    """Takes each type's columns to one width. Learned rows count for the types that `learns` marks, or else for all."""

    def __init__(self, shapes: Shapes) -> None:
        super().__init__()
        for name in ("weight", "learned_weight"):
            self.register_parameter(name, nn.Parameter(torch.empty(shapes[name])) if name in shapes else None)
        self.register_buffer("learns", torch.empty(shapes["learns"]) if "learns" in shapes else None)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        given, rows = x.tensor_split([self.weight.size(1)], 1)
        if self.learned_weight is None:
            return F.linear(given, self.weight)
        rows = rows if self.learns is None else rows * (F.linear(given, self.learns) > 0)
        return F.linear(given, self.weight) + F.linear(rows, self.learned_weight)


class Decoder(nn.Module):
    """Scores pairs from their ends' embeddings."""

    def __init__(self, kind: str, shapes: Shapes) -> None:
        super().__init__()
        self.kind = kind
        self.lin = linear_of(shapes_under(shapes, "lin")) if "lin.weight" in shapes else None  # for labelled pairs
        self.lins = nn.ModuleList(map(linear_of, numbered(shapes, "lins")))
        self.rel_emb = nn.Embedding(*shapes["rel_emb.weight"]) if "rel_emb.weight" in shapes else None

    def forward(self, sources: torch.Tensor, targets: torch.Tensor, relations: torch.Tensor) -> torch.Tensor:
        if self.lin is not None:
            both = torch.cat([sources, targets, sources * targets], 1)
            return self.lin(both) + self.lins[1](self.lins[0](both).relu())
        if self.kind == "mlp":
            return self.lins[1](self.lins[0](sources * targets).relu()).squeeze(1)
        if self.rel_emb is None:
            return (sources * targets).sum(1)
        if self.kind == "distmult":
            return (sources * self.rel_emb(relations) * targets).sum(1)
        half = sources.size(1) // 2
        s, r = (rows.tensor_split([half, 2 * half], 1) for rows in (sources, self.rel_emb(relations)))
        return (torch.cat([s[0] * r[0] - s[1] * r[1], s[0] * r[1] + s[1] * r[0], s[2] * r[2]], 1) * targets).sum(1)
