"""How a model takes its graph."""

import inspect
from typing import Any, NamedTuple, NoReturn

import torch

from graft import _engine
from graft._errors import InputError
from graft._translation.graph_types import GraphTypes
from graft._translation.refusal import Inexact
from graft._translation.typed_calls import HeteroInputs

_NAMES_OF_FEATURES = ("x", "x_dict", "h", "input", "inputs", "feat", "feats", "features")
_NAMES_OF_EDGES = ("edge_index", "edge_index_dict", "edge_idx", "edges", "adj", "adj_t")
_NONE_IN_A_DATA = ("edge_weight", "edge_attr")  # PyG's Data has None for these if they were not given.
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class Inputs(NamedTuple):
    x: torch.Tensor
    edge_index: torch.Tensor
    edge_weight: torch.Tensor | None
    edge_attr: torch.Tensor | None
    edge_type: torch.Tensor | None


class GraphView:
    """What a model with `forward(data)` gets in place of PyG's Data or HeteroData, whose attributes are `names`."""

    def __init__(self, inputs: Inputs | HeteroInputs, names: frozenset[str]) -> None:
        self._names = names
        vars(self).update(inputs._asdict())
        if "batch" not in names:
            self.batch = None
        if isinstance(inputs, Inputs) and inputs.x is not None:
            self.num_nodes, self.num_edges = inputs.x.size(0), inputs.edge_index.size(1)
            self.num_features = self.num_node_features = inputs.x.size(1)
        if "adj_t" in names and isinstance(inputs, Inputs):
            self.adj_t = inputs.edge_index

    def to(self, *_: object, **__: object) -> "GraphView":
        return self

    def __contains__(self, name: str) -> bool:
        return vars(self)[name] is not None if name in vars(self) else name in self._names

    def __getitem__(self, name: object) -> Any:
        return getattr(self, name) if isinstance(name, str) else self._refuse(f"data[{name!r}]")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse(f"data.{name}")

    @staticmethod
    def _refuse(what: str) -> NoReturn:
        raise Inexact(
            f"it reads {what}, and a model gets x, edge_index, edge_weight, edge_attr and edge_type, "
            "or x_dict and edge_index_dict; put it into one of those, or keep it in the model as a buffer"
        )


def _is_from_to_hetero(module: torch.nn.Module) -> bool:
    return isinstance(module, torch.fx.GraphModule) and "get_dict" in module.code


def is_pygs_autoencoder(method: object) -> bool:
    """Whether a method is that of PyG's GAE or its kin, which hand their arguments to the encoder or the decoder."""
    return getattr(method, "__module__", "") == "torch_geometric.nn.models.autoencoder"


class Signature:
    """What each parameter of the model's `forward` gets. A link model with `encode` and `decode` has `encode` called.

    A parameter's role is a field of Inputs, or "data" for all of them in one object. It follows from the parameter's
    name, or else from its place in (x, edge_index, edge_weight). A model for typed graphs gets the first two as dicts.
    """

    def __init__(self, model: torch.nn.Module, *, is_link: bool) -> None:
        has_forward = type(model).forward is not torch.nn.Module.forward or "forward" in vars(model)
        encodes = hasattr(model, "encode") and (not has_forward or (is_link and hasattr(model, "decode")))
        self.method = "encode" if encodes else "forward"
        self.title = f"{type(model).__name__}.{self.method}"

        method = getattr(model, self.method)
        parameters = inspect.signature(model.encoder.forward if is_pygs_autoencoder(method) else method).parameters
        self.names = [name for name, one in parameters.items() if one.kind not in _VARIADIC]
        self.required = [name for name in self.names if parameters[name].default is inspect.Parameter.empty]
        self.positional = [name for name in self.names if parameters[name].kind in _POSITIONAL]
        self.is_variadic = any(one.kind == one.VAR_POSITIONAL for one in parameters.values())
        self.takes_any_name = len(self.names) < len(parameters)

        kinds = {type(module).__name__ for module in model.modules()}
        self.is_for_types = (
            "x_dict" in parameters or "HeteroConv" in kinds or any(map(_is_from_to_hetero, model.modules()))
        )
        self.takes_relations = self.is_for_types or bool(kinds & {"RGCNConv", "FastRGCNConv"})
        self.roles = self._find_roles()

    def takes(self, role: str) -> bool:
        return not {role, "data"}.isdisjoint(self.roles.values())

    def _find_roles(self) -> dict[str, str]:
        takes_edges = self.is_variadic or any(name in _NAMES_OF_EDGES for name in self.names)
        takes_one = len(self.positional) > 0 and self.required in ([], self.positional[:1]) and not takes_edges
        if takes_one and self.positional[0].lower() not in _NAMES_OF_FEATURES:
            return {self.positional[0]: "data"}

        fields = Inputs._fields[: 2 if self.is_for_types else None]
        roles = {name: role for name in self.names if (role := name.removesuffix("_dict")) in fields}
        for name, role in zip(self.positional, fields[:3], strict=False):
            is_meant = role == "x" or name in self.required or (role == "edge_index" and name in _NAMES_OF_EDGES)
            if is_meant and name not in (*roles, "batch") and role not in roles.values():
                roles[name] = role
        return roles


class CallingConvention:
    """A model's signature, and what a graph has for it. `names` are the attributes of the user's data."""

    def __init__(self, model: torch.nn.Module, graph: _engine.DatasetInfo, names: frozenset[str]) -> None:
        self.signature = signature = Signature(model, is_link=graph.decodes_pairs)
        self.names = names
        self._has_relations = bool(graph.relation_sizes) or "edge_type" in signature.required

        if not signature.roles and not signature.is_variadic:
            raise InputError(f"{signature.title} takes no graph; give it the parameters x and edge_index")
        for name in signature.required:
            role = signature.roles.get(name)
            if role is None or (role == "edge_weight" and name not in _NONE_IN_A_DATA and not graph.weighted):
                passed = "x_dict and edge_index_dict" if signature.is_for_types else ", ".join(Inputs._fields)
                raise InputError(
                    f"{signature.title} needs '{name}', and Graft has nothing to pass for it: it passes {passed}; "
                    + (
                        "return the vertices' embeddings, and score the pairs in a method decode(z, edge_label_index)"
                        if "label_index" in name
                        else "give it a default, or keep its value in the model"
                    )
                )

    def __str__(self) -> str:
        signature = self.signature
        shown = [name for name, role in signature.roles.items() if name in signature.required or role == "edge_index"]
        return f"{signature.method}({', '.join(shown or ['x', 'edge_index'])})"

    def takes_dictionaries(self, types: GraphTypes) -> bool:
        if self.signature.is_for_types and not types.has_own_columns:
            raise Inexact(
                "it takes a dict for each type, and the data has no types with features of their own; pass a HeteroData"
            )
        return self.signature.is_for_types

    def __call__(self, model: torch.nn.Module, inputs: Inputs | HeteroInputs) -> Any:
        signature = self.signature
        if isinstance(inputs, Inputs) and not self._has_relations:
            inputs = inputs._replace(edge_type=None)
        values: dict[str, Any] = dict(zip(Inputs._fields, inputs, strict=False))
        if "data" in signature.roles.values():
            values["data"] = GraphView(inputs, self.names)
        named = {
            name: values[role]
            for name, role in signature.roles.items()
            if values[role] is not None or name in signature.required
        }

        placed = []
        for name in signature.positional:
            if name not in named:
                break
            placed.append(named.pop(name))
        if signature.is_variadic:
            placed += [values[role] for role in ("x", "edge_index") if not signature.takes(role)]
        return (model.encode if signature.method == "encode" else model)(*placed, **named)
