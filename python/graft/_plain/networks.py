from collections.abc import Mapping
from typing import Any

import torch
from torch import nn
from torch_geometric import nn as pyg

from graft._plain.edges import Edges
from graft._plain.layers import Projection, Shapes, conv_of, convolve, linear_of, norm_of, numbered, shapes_under


class Network(nn.Module):
    """The layers of any built-in model, under the names that its weights have."""

    def __init__(self, shapes: Shapes, keys: Mapping[str, Any]) -> None:
        super().__init__()
        self.keys, kind = keys, keys["model.type"]
        self.input_dropout, self.dropout = nn.Dropout(keys["model.input_dropout"]), nn.Dropout(keys["model.dropout"])
        self.projection = Projection(shapes_under(shapes, "projection")) if "projection.weight" in shapes else None
        self.pre, self.skips, self.post, self.lins = (
            nn.ModuleList(map(linear_of, numbered(shapes, name))) for name in ("pre", "skips", "post", "lins")
        )
        self.norms = nn.ModuleList(map(norm_of, numbered(shapes, "norms")))
        self.lin = linear_of(shapes_under(shapes, "lin")) if "lin.weight" in shapes else None
        alpha, layers = keys["model.alpha"], range(1, keys["model.layers"] + 1)
        if kind == "gcnii":
            convs = [pyg.GCN2Conv(self.lins[0].out_features, alpha, keys["model.theta"], layer) for layer in layers]
        elif kind == "lightgcn":
            convs = [pyg.LGConv() for _ in layers]
        elif kind == "appnp":
            convs = [pyg.APPNP(keys["model.hops"], alpha)]
        else:
            convs = [conv_of(own, keys) for own in numbered(shapes, "convs")]
        self.convs = nn.ModuleList(convs)

    def run_layers(self, x: torch.Tensor, edges: Edges) -> torch.Tensor:
        """`x` ends with the learned rows."""
        match self.keys["model.type"]:
            case "lightgcn":
                return self._lightgcn(x, edges)
            case "gcnii":
                h = start = self.lins[0](self.input_dropout(x)).relu()
                for conv in self.convs:
                    h = conv(self.dropout(h), start, edges.index, edges.weight).relu()
                return self.lins[1](self.dropout(h))
            case "mlp" | "appnp":
                h = self.input_dropout(x)
                for number, lin in enumerate(self.lins[:-1]):
                    h = self._activate(lin(h), number)
                h = self.lins[-1](h)
                return self.convs[0](h, edges.index, edges.weight) if self.convs else h
        return self._stack(self.input_dropout(x), edges)

    def _activate(self, h: torch.Tensor, norm: int | None = None) -> torch.Tensor:
        return self.dropout((self.norms[norm](h) if self.norms and norm is not None else h).relu())

    def _lightgcn(self, x: torch.Tensor, edges: Edges) -> torch.Tensor:
        h = total = x[:, -self.embedding.embedding_dim :]
        for conv in self.convs:
            h = conv(h, edges.index, edges.weight)
            total = total + h
        mean = total / (len(self.convs) + 1)
        return mean if self.lin is None else self.lin(mean)

    def _stack(self, h: torch.Tensor, edges: Edges) -> torch.Tensor:
        before = [*([self.projection] if self.projection else []), *self.pre]
        for lin in before:
            h = self._activate(lin(h))
        outputs = []
        for number, conv in enumerate(self.convs):
            out = convolve(conv, h, edges) + (self.skips[number](h) if self.skips else 0)
            if number + 1 == len(self.convs) and not self.post and self.lin is None:
                return out
            out = self._activate(out, number)
            outputs.append(h := out + h if self.keys["model.residual"] and (number > 0 or before) else out)
        if self.keys["model.jk"] in ("cat", "max"):
            h = torch.cat(outputs, 1) if self.keys["model.jk"] == "cat" else torch.stack(outputs).amax(0)
        for lin in self.post[:-1]:
            h = self._activate(lin(h))
        return self.post[-1](h) if self.lin is None else self.lin(h)
