"""A torch.nn.Module as the engine's model."""

import sys
from contextlib import AbstractContextManager, nullcontext

import torch

from graft import _engine
from graft._errors import InputError
from graft._translation.attributes import StateGuard
from graft._translation.calling import CallingConvention, Inputs
from graft._translation.constants import ConstantNodes
from graft._translation.layers import with_rewritten_layers
from graft._translation.nodes import ROWS, JoinTypes, Node, VertexType, rows_in
from graft._translation.pass_recording import PassRecording
from graft._translation.recorder import Recorder
from graft._translation.refusal import HOOK_REASON, Inexact
from graft._translation.row_wise import reshape, rows_of_table
from graft._translation.typed_calls import HeteroInputs, outputs_by_type

_LARGEST_EXACT_INTEGER = 2**24  # The engine holds weights as float32.


def _refuse_inexact_state(name: str, tensor: torch.Tensor) -> None:
    if tensor.is_floating_point():
        if tensor.dtype != torch.float32:
            raise InputError(
                f"the model's '{name}' is {tensor.dtype}, and Graft computes in float32; call float() on it"
            )
    elif tensor.numel() > 0 and tensor.long().abs().max() > _LARGEST_EXACT_INTEGER:
        raise InputError(f"the model's '{name}' has integers above 2**24; register it with persistent=False")


def without_compiling() -> AbstractContextManager[object]:
    """Whatever torch.compile has wrapped runs as it was written, so that its calls can be recorded."""
    has_compiler = "torch._dynamo" in sys.modules  # The compiler takes seconds to import.
    context: AbstractContextManager[object] = (
        torch.compiler.set_stance("force_eager") if has_compiler else nullcontext()
    )
    return context


class Translation:
    """Runs a module under one plan. The engine shares `parameters` and `buffers` with it, and calls `forward`."""

    def __init__(
        self,
        model: torch.nn.Module,
        graph: _engine.DatasetInfo,
        convention: CallingConvention,
        *,
        is_stochastic: bool = True,
    ) -> None:
        self._model = model.cpu()  # The model is traced on the CPU.
        self._device = torch.device("cpu")
        self._graph = graph
        self._is_stochastic = is_stochastic
        self._call = convention
        self._constants = ConstantNodes(graph)
        self._state_guard = StateGuard(model)
        self.scores_are_flat = False  # This says whether the latest pass returned a vector in place of a matrix.

        self.parameters = list(model.named_parameters())
        self._are_trained = [parameter.requires_grad for _, parameter in self.parameters]
        names = {name for name, _ in self.parameters}
        state = model.state_dict(keep_vars=True)
        # A parameter that is shared is trained under its first name, and saved under all.
        self.buffers = [
            (name, value) for name, value in state.items() if name not in names and isinstance(value, torch.Tensor)
        ]
        for name, tensor in self.parameters + self.buffers:
            _refuse_inexact_state(name, tensor)

    def forward(self, engine_pass: _engine.Pass, training: bool) -> torch.Tensor:
        recording = PassRecording(self._model, self._constants, engine_pass, is_stochastic=self._is_stochastic)
        if recording.device != self._device:
            self._device = recording.device
            self._model.to(self._device)
        self._model.train(training)

        try:
            self._refuse_changed_parameters()
            inputs = self._inputs(recording)
            with (
                without_compiling(),
                with_rewritten_layers(self._model, recording),
                self._state_guard.during_pass(is_traced=engine_pass.is_traced()),
                Recorder(recording),
            ):
                result = self._call(self._model, inputs)
            if not isinstance(inputs, HeteroInputs):
                self.scores_are_flat = isinstance(result, torch.Tensor) and result.dim() == 1
                return recording.scores(self._matrix_of(recording.node_of(result)))

            outputs = outputs_by_type(result, self._constants.types, all_types=self._graph.decodes_pairs)
            types = self._constants.vertex_types
            matrices = {
                types[number]: self._matrix_of(recording.node_of(rows), types[number])
                for number, rows in outputs.items()
            }
            self.scores_are_flat = all(rows.dim() == 1 for rows in outputs.values())
            return recording.scores(JoinTypes(matrices))
        except Inexact as reason:
            raise recording.refusal(reason) from reason

    def _inputs(self, recording: PassRecording) -> Inputs | HeteroInputs:
        given = self._constants
        if self._call.takes_dictionaries(given.types):
            x_dict, edge_index_dict = given.by_type
            return HeteroInputs(
                {name: recording.lazy(node) for name, node in x_dict.items()},
                {key: recording.lazy(node) for key, node in edge_index_dict.items()},
            )
        edge_inputs = (node and recording.lazy(node) for node in (given.edge_weight, given.edge_attr, given.edge_type))
        return Inputs(recording.lazy(given.x), recording.lazy(given.edge_index), *edge_inputs)

    def _refuse_changed_parameters(self) -> None:
        for (name, parameter), was_trained in zip(self.parameters, self._are_trained, strict=True):
            if parameter._backward_hooks or parameter._post_accumulate_grad_hooks:
                raise Inexact(f"its '{name}' has a hook, and {HOOK_REASON}")
            if parameter.requires_grad != was_trained:
                raise Inexact(
                    f"requires_grad of its '{name}' has changed since the plan was made; start a new run for that"
                )

    def _matrix_of(self, result: object, vertex_type: VertexType | None = None) -> Node:
        if isinstance(result, torch.Tensor) and result.shape[:1] == (rows_in(vertex_type, self._graph.vertices),):
            result = rows_of_table(result, 0, vertex_type)
        if not isinstance(result, Node) or result.space != vertex_type or result.axis != 0 or len(result.shape) > 2:
            raise Inexact("it must return one tensor, with a row of scores for each vertex")
        if result.dtype != torch.float32:
            raise Inexact(f"it returns {result.dtype}, and scores are float32")
        return reshape(result, (ROWS, result.width))
