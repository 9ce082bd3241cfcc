"""The arguments and results of models for typed graphs."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

from graft._translation.graph_types import EdgeType, GraphTypes
from graft._translation.refusal import Inexact


class HeteroInputs(NamedTuple):
    x_dict: dict[str, torch.Tensor]
    edge_index_dict: dict[EdgeType, torch.Tensor]


def outputs_by_type(result: Any, types: GraphTypes, *, all_types: bool) -> dict[int, Any]:
    """Picks the outputs that count: every type's embeddings for links, and else the labelled type's scores."""
    if not isinstance(result, Mapping):
        if types.labelled < 0:
            raise Inexact("no type has labels, so it must return a dict with the rows of each type")
        return {types.labelled: result}
    given = {number: result[name] for number, name in enumerate(types.names) if result.get(name) is not None}
    if all_types or types.labelled < 0:
        if not given or len({rows.shape[1:] for rows in given.values()}) > 1:
            raise Inexact("it must give the rows of all types one width")
        return given
    if types.labelled not in given:
        raise Inexact(f"its result has no scores for '{types.names[types.labelled]}', which has the labels")
    return {types.labelled: given[types.labelled]}
