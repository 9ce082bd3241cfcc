"""A user's torch.nn.Module for the length of a job."""

import logging
from typing import Literal

import torch

from graft import _engine
from graft._decoding import check_decode, decode_of
from graft._errors import InputError
from graft._translation.calling import Convention
from graft._translation.check import check, initialize_lazy_parameters
from graft._translation.translation import Translation


class GivenModule:
    """The engine calls `examine` on rank 0 and then `translate` on all, for each plan."""

    def __init__(self, module: torch.nn.Module) -> None:
        module = getattr(module, "_orig_mod", module)  # behind torch.compile
        if any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
            raise InputError("the model is compiled with TorchScript; pass the module as it was before")
        self.takes_weights = Convention(module).takes_weights
        self.on_repeated_edges: Literal["refuse", "warn", "merge"] = "merge"

        self.decode = decode_of(module)
        self._module = module
        self._modes = [(part, part.training) for part in module.modules()]
        self._device = next((one.device for one in module.parameters()), torch.device("cpu"))
        self._outputs = 0

    def examine(self, graph: _engine.DatasetInfo, repeated_edges: int) -> int:
        if graph.relation_sizes and Convention(self._module).takes_relations:  # two relations may have the same ends
            repeated_edges += graph.edges - sum(graph.relation_sizes)
        repeats = f"the data repeats {repeated_edges} edges, which PyG counts each time and Graft once"
        if repeated_edges > 0 and self.on_repeated_edges == "refuse":
            raise InputError(f"{repeats}; pass data.coalesce(), or set dataset.merge_weights to sum or max")
        if repeated_edges > 0 and self.on_repeated_edges == "warn":
            logging.getLogger("graft").warning("%s; setting dataset.merge_weights silences this", repeats)
        initialize_lazy_parameters(self._module, graph)
        self._outputs = self._outputs or check(self._module, graph)
        if self.decode and graph.task == "link":
            check_decode(self._module, self.decode, self._outputs)
        return self._outputs

    def translate(self, graph: _engine.DatasetInfo) -> Translation:
        initialize_lazy_parameters(self._module, graph)
        return Translation(self._module, graph)

    def give_back(self) -> None:
        self._module.to(self._device)
        for part, training in self._modes:
            part.training = training
