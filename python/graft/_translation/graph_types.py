"""The types of a graph, as PyG names them."""

import json
from typing import Any

from graft import _engine

EdgeType = tuple[str, str, str]


class GraphTypes:
    def __init__(self, graph: _engine.DatasetInfo) -> None:
        self.schema: dict[str, Any] = json.loads(graph.schema).get("types", {"vertices": [], "relations": []})
        self.has_own_columns: bool = self.schema.get("own_columns", False)
        self.names: list[str] = [one["name"] for one in self.schema["vertices"]]
        self.widths: list[int] = [one["features"] for one in self.schema["vertices"]]
        self.first_columns = graph.first_columns
        self.labelled: int = self.schema.get("labelled", -1)
        # Each relation has a source type and a target type; -1 stands for any type.
        self.ends: list[tuple[int, int]] = [(one["source"], one["target"]) for one in self.schema["relations"]]

    def columns_of(self, number: int) -> slice:
        return slice(self.first_columns[number], self.mark_of(number))

    def mark_of(self, number: int) -> int:
        """Returns the column of the features that is 1 for this type's vertices."""
        return self.first_columns[number + 1] - 1

    def edge_types(self) -> list[EdgeType]:
        """Returns PyG's key for each relation, without the types that a stored name may include to be unique."""
        keys = []
        for (source, target), relation in zip(self.ends, self.schema["relations"], strict=True):
            parts = relation["name"].split("___")
            reverse = "rev_" if parts[0] == f"rev_{self.names[target]}" else ""
            keys.append(
                (self.names[source], reverse + parts[1] if len(parts) == 3 else relation["name"], self.names[target])
            )
        return keys
