"""How a model takes its graph."""

import inspect
from typing import Any, NoReturn

import torch

from graft._translation.refusal import Inexact

_NAMES_OF_FEATURES = ("x", "h", "input", "inputs", "feat", "feats", "features")
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


class GraphView:
    """What a model with `forward(data)` gets in place of PyG's Data."""

    batch = None

    def __init__(
        self,
        x: torch.Tensor,
        edge_index: torch.Tensor,
        edge_weight: torch.Tensor | None,
        edge_attr: torch.Tensor | None,
    ) -> None:
        self.x, self.edge_index, self.edge_weight, self.edge_attr = x, edge_index, edge_weight, edge_attr
        self.num_nodes, self.num_edges = x.size(0), edge_index.size(1)
        self.num_features = self.num_node_features = x.size(1)

    def to(self, *_: object, **__: object) -> "GraphView":
        return self

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise Inexact(f"it reads data.{name}, and a model gets x, edge_index, edge_weight and edge_attr alone")


class Convention:
    """model(x, edge_index), with edge_weight and edge_attr if it takes them; or model(data); or model(x).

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
        self.takes_weights = self._takes_data or self._weights_name is not None

    def __call__(
        self,
        model: torch.nn.Module,
        x: torch.Tensor,
        edge_index: torch.Tensor,
        edge_weight: torch.Tensor | None,
        edge_attr: torch.Tensor | None,
    ) -> Any:
        call = model.encode if self._encodes else model
        if self._takes_data:
            return call(GraphView(x, edge_index, edge_weight, edge_attr))
        if self._takes_features_only:
            return call(x)
        of_edges = {self._weights_name: edge_weight} if self._weights_name else {}
        if self._needs_edge_attr or (self._takes_edge_attr and edge_attr is not None):
            of_edges["edge_attr"] = edge_attr
        return call(x, edge_index, **of_edges)
