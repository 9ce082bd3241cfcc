"""How a model takes its graph."""

import inspect
from typing import Any, NamedTuple, NoReturn

import torch

from graft._translation.graph_types import GraphTypes
from graft._translation.refusal import Inexact
from graft._translation.typed_calls import Dictionaries

_NAMES_OF_FEATURES = ("x", "h", "input", "inputs", "feat", "feats", "features")
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


class Inputs(NamedTuple):
    x: torch.Tensor
    edge_index: torch.Tensor
    edge_weight: torch.Tensor | None
    edge_attr: torch.Tensor | None
    edge_type: torch.Tensor | None


class GraphView:
    """What a model with `forward(data)` gets in place of PyG's Data or HeteroData."""

    batch = None

    def __init__(self, inputs: Inputs | Dictionaries) -> None:
        vars(self).update(inputs._asdict())
        if isinstance(inputs, Inputs):
            self.num_nodes, self.num_edges = inputs.x.size(0), inputs.edge_index.size(1)
            self.num_features = self.num_node_features = inputs.x.size(1)

    def to(self, *_: object, **__: object) -> "GraphView":
        return self

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise Inexact(
            f"it reads data.{name}, and a model gets x, edge_index, edge_weight, edge_attr and edge_type, "
            "or x_dict and edge_index_dict"
        )


def _is_from_to_hetero(module: torch.nn.Module) -> bool:
    return isinstance(module, torch.fx.GraphModule) and "get_dict" in module.code


class Convention:
    """model(x, edge_index), with edge_weight, edge_attr and edge_type if it takes them; or model(data); or model(x).

    A model for typed graphs is called as model(x_dict, edge_index_dict).
    A link model without `forward` has its `encode` called in the same way.
    """

    def __init__(self, model: torch.nn.Module) -> None:
        self._encodes = (
            hasattr(model, "encode") and type(model).forward is torch.nn.Module.forward and "forward" not in vars(model)
        )
        parameters = inspect.signature(model.encode if self._encodes else model.forward).parameters
        positional = [one for one in parameters.values() if one.kind in _POSITIONAL]
        required = [one.name for one in positional if one.default is one.empty]
        is_variadic = any(one.kind == one.VAR_POSITIONAL for one in parameters.values())

        has_one_argument = len(required) == 1 and not is_variadic and "edge_index" not in parameters
        self._takes_features_only = has_one_argument and required[0] in _NAMES_OF_FEATURES
        self._takes_data = has_one_argument and not self._takes_features_only
        self._weights_name = "edge_weight" if "edge_weight" in parameters else None
        if self._weights_name is None and len(required) == 3 and required[2] not in ("edge_attr", "edge_type", "batch"):
            self._weights_name = required[2]
        self._takes_edge_attr = "edge_attr" in parameters
        self._needs_edge_attr = "edge_attr" in required
        self._takes_edge_type = "edge_type" in parameters
        kinds = {type(module).__name__ for module in model.modules()}
        self._is_for_types = (
            "x_dict" in parameters or "HeteroConv" in kinds or any(map(_is_from_to_hetero, model.modules()))
        )
        self.takes_relations = self._is_for_types or bool(kinds & {"RGCNConv", "FastRGCNConv"})
        self.takes_weights = self._takes_data or self._weights_name is not None

    def takes_dictionaries(self, types: GraphTypes) -> bool:
        if self._is_for_types and not types.has_own_columns:
            raise Inexact(
                "it takes a dict for each type, and the data has no types with features of their own; pass a HeteroData"
            )
        return self._is_for_types

    def __call__(self, model: torch.nn.Module, inputs: Inputs | Dictionaries) -> Any:
        call = model.encode if self._encodes else model
        if self._takes_data:
            return call(GraphView(inputs))
        if isinstance(inputs, Dictionaries):
            return call(*inputs)
        if self._takes_features_only:
            return call(inputs.x)
        of_edges = {self._weights_name: inputs.edge_weight} if self._weights_name else {}
        if self._needs_edge_attr or (self._takes_edge_attr and inputs.edge_attr is not None):
            of_edges["edge_attr"] = inputs.edge_attr
        if self._takes_edge_type:
            of_edges["edge_type"] = inputs.edge_type
        return call(inputs.x, inputs.edge_index, **of_edges)
