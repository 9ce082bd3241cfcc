"""Small graphs with the schema of the user's, and plain PyG's scores on them."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from graft import _engine
from graft._translation.attributes import forget_caches
from graft._translation.calling import CallingConvention, Inputs
from graft._translation.graph_types import GraphTypes
from graft._translation.random_draws import DeterministicMode
from graft._translation.refusal import Inexact
from graft._translation.typed_calls import HeteroInputs, outputs_by_type

VERTICES = 61
_LEAST_VERTICES_OF_TYPE = 9


@dataclass
class SampleGraph:
    inputs: Inputs
    types: GraphTypes
    convention: CallingConvention
    vertices: int
    node_type: torch.Tensor | None = None

    @staticmethod
    def draw(graph: _engine.DatasetInfo, vertices: int, seed: int, convention: CallingConvention) -> "SampleGraph":
        """Draws a directed graph.

        With the seed 0 it has some self loops and a vertex that no edge leads to. With others it has all self loops.
        """
        generator, types = torch.Generator().manual_seed(seed), GraphTypes(graph)
        if graph.decodes_pairs:
            types.labelled = -1
        if convention.takes_dictionaries(types):
            least = max(_LEAST_VERTICES_OF_TYPE, VERTICES // len(types.names))
            sizes = least + torch.arange(len(types.names)) if vertices == VERTICES else torch.tensor(graph.type_sizes)
            return SampleGraph._draw_typed(graph, sizes, types, convention, generator)

        linked = min(vertices, VERTICES)
        targets = torch.arange(linked).repeat(4)
        targets = targets[targets != VERTICES // 2]
        sources = (targets + torch.randint(-6, 7, targets.shape, generator=generator)).clamp(0, linked - 1)
        loops = torch.arange(linked if seed > 0 else 0).expand(2, -1)
        edge_index = torch.cat([torch.stack([sources, targets]), loops], 1).unique(dim=1) + vertices - linked
        weights = torch.rand(edge_index.size(1), generator=generator) + 0.5 if graph.weighted else None
        x = torch.rand(vertices, graph.features, generator=generator)
        row = () if graph.edge_features_are_flat else (graph.edge_features,)
        edge_attr = torch.rand(edge_index.size(1), *row, generator=generator) if graph.edge_features else None
        edge_type = torch.randint(max(1, len(types.ends)), edge_index.shape[1:], generator=generator)
        return SampleGraph(Inputs(x, edge_index, weights, edge_attr, edge_type), types, convention, vertices)

    @staticmethod
    def _draw_typed(
        graph: _engine.DatasetInfo,
        sizes: torch.Tensor,
        types: GraphTypes,
        convention: CallingConvention,
        generator: torch.Generator,
    ) -> "SampleGraph":
        firsts, node_type = sizes.cumsum(0) - sizes, torch.arange(len(sizes)).repeat_interleave(sizes)
        x = torch.zeros(len(node_type), graph.features)
        for number, size in enumerate(sizes.tolist()):
            x[node_type == number, types.columns_of(number)] = torch.rand(
                size, types.widths[number], generator=generator
            )
            x[node_type == number, types.mark_of(number)] = 1

        def draw_ends(ends: tuple[int, int]) -> torch.Tensor:
            count = (3 * min(VERTICES, int(sizes[ends[1]])),)
            return torch.stack(
                [firsts[end] + torch.randint(int(sizes[end]), count, generator=generator) for end in ends]
            )

        edges = [draw_ends(ends).unique(dim=1) for ends in types.ends]
        edge_type = torch.cat([torch.full(one.shape[1:], number) for number, one in enumerate(edges)])
        return SampleGraph(Inputs(x, torch.cat(edges, 1), None, None, edge_type), types, convention, len(x), node_type)

    def arrays(self) -> dict[str, Any]:
        """Returns the graph as the named arrays that the engine reads."""
        tensors = {**self.inputs._asdict(), "node_type": self.node_type}
        arrays = {name: one.contiguous().numpy() for name, one in tensors.items() if one is not None}
        if self.node_type is not None:
            schema = self.types.schema | {"labelled": self.types.labelled, "reverses": False}
        else:
            schema = {
                "vertices": [],
                "relations": [{"name": str(number)} for number in range(max(1, len(self.types.ends)))],
            }
        return arrays | {"encodings": np.array([json.dumps({"types": schema})])}

    def scores_of(self, model: torch.nn.Module, *, training: bool) -> torch.Tensor:
        forget_caches(model)
        model.train(training)
        with DeterministicMode(), torch.set_grad_enabled(training):
            if self.node_type is None:
                scores = self.convention(
                    model, Inputs._make(None if one is None else one.clone() for one in self.inputs)
                )
            else:
                scores = self._scores_by_type(model, self.node_type)
        if not isinstance(scores, torch.Tensor) or scores.dim() not in (1, 2) or len(scores) != self.vertices:
            found = f"the shape {list(scores.shape)}" if isinstance(scores, torch.Tensor) else type(scores).__name__
            raise Inexact(
                f"it must return one tensor, with a row of scores or a link task's embedding for each of "
                f"{self.vertices} vertices, and returns {found}; wrap it in a module that does"
            )
        return scores.reshape(len(scores), -1)

    def _scores_by_type(self, model: torch.nn.Module, node_type: torch.Tensor) -> torch.Tensor:
        types, x = self.types, self.inputs.x
        local = torch.arange(len(x)) - torch.searchsorted(node_type, node_type)
        x_dict = {
            name: x[node_type == at, types.columns_of(at)] for at, name in enumerate(types.names) if types.widths[at]
        }
        edges = {
            key: local[self.inputs.edge_index[:, self.inputs.edge_type == at]]
            for at, key in enumerate(types.edge_types())
        }
        outputs = outputs_by_type(self.convention(model, HeteroInputs(x_dict, edges)), types, all_types=False)
        row = next(iter(outputs.values())).shape[1:]
        sizes = node_type.bincount().tolist()
        return torch.cat([outputs.get(number, torch.zeros(size, *row)) for number, size in enumerate(sizes)])
