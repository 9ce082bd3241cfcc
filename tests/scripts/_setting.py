"""What the scripts beside this file read and report. Each is plain PyG, but for its import of graft and one line."""

import runpy
import time
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import torch
import torch_geometric
from torch_geometric.data import Data, HeteroData
from torch_geometric.utils import coalesce, remove_self_loops, to_undirected

import graft

FOLDER = Path(__file__).parent
NAMES = sorted(path.stem for path in FOLDER.glob("[a-z]*.py"))


@dataclass
class Setting:
    graph: Data
    epochs: int = 4
    hidden: int = 16
    dropout: float = 0  # Graft draws its own masks, so losses can be compared only without.
    figures: list = field(default_factory=list)  # by epoch: the loss, and whatever else the script reports
    times: list = field(default_factory=list)
    summary: dict | None = None

    @property
    def classes(self):
        return int(self.graph.y.max()) + 1

    def data(self):
        return self.graph.clone()

    def typed_data(self):
        """The graph's vertices, dealt out to three types of unequal sizes and widths."""
        graph, data = self.graph, HeteroData()
        rest = torch.arange(graph.num_nodes) % 7
        members = {"paper": rest < 4, "author": (rest >= 4) & (rest < 6), "venue": rest == 6}
        numbers = {name: mask.cumsum(0) - 1 for name, mask in members.items()}
        for cut, (name, mask) in enumerate(members.items()):
            data[name].x = graph.x[mask, cut:]
        for name in ("y", "train_mask", "val_mask", "test_mask"):
            data["paper"][name] = graph[name][members["paper"]]
        for source, name, target in (
            ("paper", "cites", "paper"),
            ("author", "writes", "paper"),
            ("paper", "by", "author"),
            ("venue", "prints", "paper"),
            ("paper", "in", "venue"),
        ):
            row, column = graph.edge_index[
                :, members[source][graph.edge_index[0]] & members[target][graph.edge_index[1]]
            ]
            data[source, name, target].edge_index = torch.stack([numbers[source][row], numbers[target][column]])
        return data

    def report(self, *figures):
        self.figures.append([float(torch.as_tensor(figure).detach()) for figure in figures])
        self.times.append(time.perf_counter())


def small_graph(vertices=150, features=12, classes=4):
    """It has vertices without edges, and hubs."""
    generator = torch.Generator().manual_seed(1)
    y = torch.randint(classes, (vertices,), generator=generator)
    ends = (torch.rand(2, 4 * vertices, generator=generator) ** torch.tensor([[1], [2]]) * (vertices - 3)).long()
    x = torch.rand(vertices, features, generator=generator) + torch.nn.functional.one_hot(y, features)
    part = torch.randint(4, (vertices,), generator=generator)
    edge_index = coalesce(to_undirected(remove_self_loops(ends)[0]))
    return Data(x=x, edge_index=edge_index, y=y, train_mask=part == 0, val_mask=part == 1, test_mask=part > 1)


setting = None  # of the script that is running


def run(name, given, *, attached, overrides=None):
    """Fills in the setting's figures and times, and returns it."""
    global setting
    setting = given
    models, attach = [], graft.attach

    def attach_if_wanted(model, data):
        if attached:
            models.append(attach(model, data, overrides))
        return model

    torch_geometric.seed_everything(0)
    try:
        with mock.patch.object(graft, "attach", attach_if_wanted):
            runpy.run_path(str(FOLDER / f"{name}.py"), run_name="__main__")
        setting.summary = graft.summary(models[0]) if models else None
    finally:
        for model in models:
            graft.detach(model)
    return setting
