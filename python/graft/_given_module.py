"""A user's torch.nn.Module for the length of a job."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import torch

from graft import _engine, _notes
from graft._decoding import check_link_model, decode_of
from graft._errors import InputError
from graft._translation import held_values
from graft._translation.calling import CallingConvention, Signature
from graft._translation.check import check, clear_idle_parameters, initialize_lazy_parameters
from graft._translation.refusal import SPARSE_REMEDY
from graft._translation.translation import Translation, without_compiling


class DataFacts(NamedTuple):
    """What all ranks know of rank 0's data, beyond what the engine tells them."""

    names: Sequence[str] = ()  # of its attributes, if it is in memory
    label_shape: Sequence[int] | None = None  # of one vertex's y, if that is in memory
    merges_repeats: bool = False  # the user has asked to count a repeated edge once


class GivenModule:
    """The engine calls `examine` on rank 0 and then `translate` on all, for each plan."""

    def __init__(self, module: torch.nn.Module, facts: DataFacts | None = None) -> None:
        module = getattr(module, "_orig_mod", module)  # behind torch.compile
        if any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
            raise InputError("the model is compiled with TorchScript; pass the module as it was before")
        for slot in held_values.slots_of(module):
            if isinstance(slot.value, torch.Tensor) and slot.value.layout != torch.strided:
                raise InputError(
                    f"the model's '{slot.path}' is a sparse matrix, which Graft cannot cut; {SPARSE_REMEDY}"
                )

        self.facts = facts or DataFacts()
        self.decode = decode_of(module)
        self._module = module
        self._modes = [(part, part.training) for part in module.modules()]
        self._device = next((one.device for one in module.parameters()), torch.device("cpu"))
        self._outputs = 0
        self._translation: Translation | None = None

    @property
    def scores_are_flat(self) -> bool:
        """Whether its latest pass has returned a vector."""
        return self._translation is not None and self._translation.scores_are_flat

    def signature(self, *, is_link: bool) -> Signature:
        return Signature(self._module, is_link=is_link)

    def unsaved_values(self) -> str:
        """What it holds outside its state_dict, for `adopt` on the other ranks. The engine sends the rest."""
        return held_values.pack(self._module)

    def adopt(self, unsaved_values: str) -> None:
        held_values.unpack(unsaved_values, self._module)

    def identity(self) -> str:
        return _notes.identity(self._module)

    def notes(self, *, to_train: bool) -> str:
        return _notes.recall(self._module, to_train=to_train)

    def keep_notes(self, notes: str) -> None:
        _notes.keep(self._module, notes)

    def examine(self, graph: _engine.DatasetInfo, repeated_edges: int) -> int:
        with without_compiling():
            convention = self._prepare(graph)
            if graph.relation_sizes and convention.signature.takes_relations:  # two relations may have the same ends
                repeated_edges += graph.edges - sum(graph.relation_sizes)
            if repeated_edges > 0 and not self.facts.merges_repeats and not graph.is_dated:
                self._object_to_repeats(repeated_edges)
            self._outputs = self._outputs or check(self._module, graph, convention)
            if graph.decodes_pairs:
                check_link_model(self._module, graph, convention, self._outputs)
        return self._outputs

    def translate(self, graph: _engine.DatasetInfo) -> Translation:
        with without_compiling():
            self._translation = Translation(self._module, graph, self._prepare(graph))
        return self._translation

    def give_back(self) -> None:
        self._translation = None
        self._module.to(self._device)
        for part, training in self._modes:
            part.training = training

    def _prepare(self, graph: _engine.DatasetInfo) -> CallingConvention:
        convention = CallingConvention(self._module, graph, frozenset(self.facts.names))
        initialize_lazy_parameters(self._module, graph, convention)
        clear_idle_parameters(self._module, graph, convention)
        return convention

    def _object_to_repeats(self, count: int) -> None:
        """Arrays in memory are what PyG would get. A file's format says that a repeated edge is one edge."""
        repeats = f"the data repeats {count} edges, which PyG counts each time and Graft once"
        if self.facts.names:
            raise InputError(
                f"{repeats}; set dataset.merge_weights to sum or max, which gives the graph of "
                "torch_geometric.utils.coalesce(edge_index, edge_weight, reduce=...) for each relation"
            )
        logging.getLogger("graft").warning("%s; setting dataset.merge_weights silences this", repeats)
