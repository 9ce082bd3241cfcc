import json
from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from graft._plain.columns import encode_columns
from graft._plain.edges import Edges
from graft._plain.layers import Decoder, shapes_under
from graft._plain.networks import Network

EdgeType = tuple[str, str, str]


class TrainedModel(Network):
    """It prepares a graph as its training did, and gives the scores of `graft predict`."""

    def __init__(self, notes: Mapping[str, Any]) -> None:
        shapes, types = notes["shapes"], notes.get("types", {})
        super().__init__(shapes, notes["config"])
        self.notes = notes
        self.output_names: list[str] = notes["output_names"]
        self.embedding = nn.Embedding(*shapes["embedding.weight"]) if "embedding.weight" in shapes else None
        self.vertex_ids: list[str] = notes.get("vertex_ids", [])  # of the learned rows, unless they count from 0
        self.decoder = Decoder(self.keys["link.decoder"], shapes_under(shapes, "decoder"))
        self._types = {one["name"]: one for one in types["vertices"]} if types.get("own_columns") else {}
        self._relations: list[str] = [one["name"] for one in types.get("relations", ())]
        self._listed_relations = len(self._relations) // (1 + types.get("reverses", False))

    def features(self, table: Mapping[str, Any], vertex_type: str | None = None) -> torch.Tensor:
        """`x` for the raw rows of a DataFrame, or of a dict of columns."""
        if self._types and vertex_type not in self._types:
            raise ValueError(f"vertex_type is {vertex_type!r}; expected one of {[*self._types]}")
        notes = self._types[vertex_type] if self._types else self.notes
        if not notes["encodings"] and notes["features"] and not self.notes["features_are_degrees"]:
            raise ValueError("the model was trained on features as they were given; pass those as x")
        return encode_columns(table, notes["encodings"])

    def edge_features(self, table: Mapping[str, Any]) -> torch.Tensor:
        """`edge_attr` for the raw rows of a table of edges."""
        return encode_columns(table, self.notes["edge_encodings"])

    def relation_number(self, relation: str | EdgeType) -> int:
        """Its entry in an `edge_type`."""
        names = [relation] if isinstance(relation, str) else ["___".join(relation), relation[1]]
        if found := [self._relations.index(name) for name in names if name in self._relations]:
            return found[0]
        raise ValueError(f"the relation is {relation!r}, and the model knows {self._relations}")

    def forward(
        self,
        x: Any,
        edge_index: Any,
        edge_weight: torch.Tensor | None = None,
        edge_attr: torch.Tensor | None = None,
        edge_type: torch.Tensor | None = None,
        ids: Any = None,
    ) -> Any:
        """Logits, a regression's values, or the embeddings of a model of pairs.

        `x` is None without features. `ids` name the vertices for learned rows, unless they are in the order of
        training. For types with columns of their own, `x`, `edge_index`, `ids` and the result are dicts, as in PyG.
        """
        if not isinstance(edge_index, Mapping):
            return self._scores(x, Edges(edge_index, edge_weight, edge_attr, edge_type), ids)

        given = x or {}
        if self.embedding is not None and ids is None:
            ids = {
                name: [one.removeprefix(f"{name}:") for one in self.vertex_ids if one.startswith(f"{name}:")]
                for name in self._types
            }
        if missing := [name for name, one in self._types.items() if name not in given and (one["features"] or not ids)]:
            raise ValueError(f"x has no rows for {missing}; give a type without features torch.empty(vertices, 0)")
        rows = [
            given[name] if name in given else next(self.parameters()).new_empty(len(ids[name]), 0)
            for name in self._types
        ]
        firsts = dict(zip(self._types, accumulate(map(len, rows), initial=0), strict=False))
        lists = [edges + edges.new_tensor([[firsts[key[0]]], [firsts[key[2]]]]) for key, edges in edge_index.items()]
        numbers = [edges.new_full(edges.shape[1:], self.relation_number(key)) for key, edges in edge_index.items()]
        scores = self._scores(
            torch.block_diag(*(F.pad(one, (0, 1), value=1) for one in rows)),
            Edges(torch.cat(lists, 1), type=torch.cat(numbers)),
            ids and [f"{name}:{one}" for name in self._types for one in ids[name]],
        )
        return dict(zip(self._types, scores.split([*map(len, rows)]), strict=True))

    def decode(self, z: Any, edge_label_index: torch.Tensor, relation: Any = None) -> torch.Tensor:
        """The scores of pairs. `relation` is a name, an edge_type, or for a dict `z` PyG's triple."""
        sources, targets = (z[relation[0]], z[relation[2]]) if isinstance(z, Mapping) else (z, z)
        if relation is None and self.decoder.rel_emb is not None and self._listed_relations > 1:
            raise ValueError(f"the decoder needs the pairs' relation, which is one of {self._relations}")
        if not isinstance(relation, torch.Tensor):
            relation = torch.full_like(edge_label_index[0], 0 if relation is None else self.relation_number(relation))
        scores = self.decoder(sources[edge_label_index[0]], targets[edge_label_index[1]], relation)
        return self._in_units_of_labels(scores.view(len(scores), -1)) if self.notes.get("labels_pairs") else scores

    def save(self, folder: str | Path) -> None:
        """Writes the weights, and the file trained_model.py, whose `load` reads them with only torch and PyG."""
        (folder := Path(folder)).mkdir(parents=True, exist_ok=True)
        (folder / "trained_model.py").write_text(_source(), encoding="utf-8")
        (folder / "trained_model.json").write_text(json.dumps(self.notes))
        torch.save(self.state_dict(), folder / "trained_model.pt")

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the code, as cloudpickle's would, since no importable file has it."""
        scope = {"__name__": __name__, "SOURCE": _source(), "NOTES": self.notes}
        return eval, ("exec(SOURCE, globals()) or TrainedModel(NOTES)", scope), (self.state_dict(), self.training)

    def __setstate__(self, state: tuple[Mapping[str, torch.Tensor], bool]) -> None:
        self.load_state_dict(state[0], assign=True)
        self.train(state[1])

    def _scores(self, x: torch.Tensor | None, edges: Edges, ids: Sequence[Any] | None) -> torch.Tensor:
        notes, learned = self.notes, self._learned_rows(ids)
        vertices = next((len(one) for one in (x, learned, ids) if one is not None), None) or int(edges.index.max()) + 1
        edges = self._prepared(edges, vertices)
        if notes["features_are_degrees"]:
            x = edges.merged(vertices, adds_weights=False, by_relation=False).degree_features(vertices)
        if x is None and notes["features"] and self.keys["model.type"] != "lightgcn":
            raise ValueError(f"x is None, and the model was trained on {notes['features']} features")
        if x is not None and self.keys["dataset.normalize_features"]:
            x = x - (notes["feature_shift"] or 0)
            x = x / x.sum(1, keepdim=True).clamp(min=1)
        if learned is not None and len(learned) != vertices:
            raise ValueError(f"the model has learned rows for {len(learned)} vertices, and x has {vertices}; pass ids")
        scores = self.run_layers(torch.cat([one for one in (x, learned) if one is not None], 1), edges)
        return scores if notes.get("labels_pairs") else self._in_units_of_labels(scores)

    def _in_units_of_labels(self, scores: torch.Tensor) -> torch.Tensor:
        notes = self.notes
        if "target_means" not in notes:
            return scores
        return scores * scores.new_tensor(notes["target_deviations"]) + scores.new_tensor(notes["target_means"])

    def _learned_rows(self, ids: Sequence[Any] | None) -> torch.Tensor | None:
        """A vertex that training never saw gets zeros."""
        if self.embedding is None or ids is None:
            return None if self.embedding is None else self.embedding.weight
        weight = self.embedding.weight
        places = {str(name): place for place, name in enumerate(self.vertex_ids or range(len(weight)))}
        names = ids.tolist() if isinstance(ids, torch.Tensor) else ids
        return F.pad(weight, (0, 0, 0, 1))[[places.get(str(name), len(weight)) for name in names]]

    def _prepared(self, edges: Edges, vertices: int) -> Edges:
        by_relation = any(name in self.notes["shapes"] for name in ("convs.0.lin_l", "convs.0.lin", "convs.0.root"))
        if by_relation and edges.type is None and self._relations:
            raise ValueError(f"edge_type is None; give each edge its number among {self._relations}")
        if self.notes["edge_features"] and edges.attr is None and self.keys["model.type"] == "gatv2":
            raise ValueError(f"edge_attr is None, and the model was trained on {self.notes['edge_features']} features")
        edges = edges._replace(
            weight=edges.weight if self.keys["dataset.edge_weights"] else None,
            attr=edges.attr.view(len(edges.attr), -1)
            if self.notes["edge_features"] and edges.attr is not None
            else None,
        )
        direction = self.keys["dataset.undirected"]
        has_reverses = self._relations and edges.type is not None and bool((edges.type >= self._listed_relations).any())
        if direction in (True, "messages") and not has_reverses:
            edges = edges.with_reverses(vertices, self._listed_relations, unless_listed=direction == "messages")
        return edges.merged(vertices, adds_weights=self.keys["dataset.merge_weights"] == "sum", by_relation=by_relation)


def _source() -> str:
    return globals().get("SOURCE") or Path(__file__).read_text(encoding="utf-8")


def load(folder: str | Path | None = None) -> TrainedModel:
    """What `save` has written, by default beside this file. It is ready to evaluate."""
    folder = Path(folder or Path(__file__).parent)
    model = TrainedModel(json.loads((folder / "trained_model.json").read_text()))
    model.load_state_dict(torch.load(folder / "trained_model.pt", "cpu", weights_only=True))
    model.eval()
    return model
