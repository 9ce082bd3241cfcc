"""The recording of a model that runs within a pass of the engine."""

from collections import Counter
from typing import Any

import torch

from graft import _engine
from graft._translation import patterns
from graft._translation.constants import ConstantNodes
from graft._translation.evaluator import Evaluator
from graft._translation.lazy import LazyTensor, VersionCounter
from graft._translation.nodes import ROWS, ByRelation, DropoutMask, EdgeSet, Endpoint, Full, JoinTypes, Node, Stages
from graft._translation.random_draws import RandomDraws
from graft._translation.recording import Recording, ShowStatistics
from graft._translation.refusal import Inexact, calling_modules, refusal
from graft._translation.row_wise import call, cast, reshape, rows_of_table


class PassRecording(Recording):
    """Maps one pass's tensors to nodes and back, and computes the values that the pass asks for."""

    constants: ConstantNodes

    def __init__(
        self, model: torch.nn.Module, constants: ConstantNodes, engine_pass: _engine.Pass, *, is_stochastic: bool
    ) -> None:
        super().__init__(constants.graph.vertices, torch.device(engine_pass.device()), constants)
        self.graph = constants.graph
        self.draws = RandomDraws(engine_pass.seed() if is_stochastic else None)
        self.is_stochastic = is_stochastic

        self._model = model
        self._paths = {id(module): path for path, module in model.named_modules()}
        self._evaluator = Evaluator(engine_pass)
        self._pass = object()  # A LazyTensor holds this token, so that keeping one does not keep the pass's values.
        self._dropout_uses: Counter[str] = Counter()
        self._edge_counts: dict[EdgeSet, int] = {}
        # A LazyTensor replaces each plain tensor that rows were written into. The keys are the plain tensors' ids.
        self._replaced: dict[int, tuple[torch.Tensor, LazyTensor]] = {}

    def lazy(self, node: Node, version_counter: VersionCounter | None = None) -> LazyTensor:
        return LazyTensor(node, self.graph.vertices, self.device, self._pass, version_counter)

    @property
    def has_replaced_tensors(self) -> bool:
        return bool(self._replaced)

    def current(self, value: Any) -> Any:
        return self._replaced[id(value)][1] if id(value) in self._replaced else value

    def node_of(self, value: Any) -> Any:
        value = self.current(value)
        if not isinstance(value, LazyTensor):
            return value
        if value.version_seen != value.version_counter.version:
            raise Inexact("it reads a tensor that it has changed in place through a view; compute a new tensor instead")
        if value.pass_token is not self._pass and not value.node.is_constant:
            raise Inexact("it reads rows that it kept from an earlier pass; set cached=False, or compute them again")
        return value.node

    def scores(self, matrix: Node) -> torch.Tensor:
        return self._evaluator.scores(matrix)

    def refusal(self, reason: object) -> Exception:
        return refusal(self._model, self._paths, reason)

    def write_in_place(self, target: Any, result: Node | torch.Tensor) -> torch.Tensor:
        if not isinstance(result, Node):
            return target.copy_(result)
        result = cast(result, target.dtype)
        if isinstance(target, LazyTensor):
            if result.shape != target.node.shape:
                raise Inexact("it changes a tensor's shape in place; assign the result instead")
            target.change_to(result)
            return target

        is_kept = any(value is target for module in self._model.modules() for value in _attributes_of(module))
        if is_kept or target._is_view():
            raise Inexact("it writes rows into a tensor that it keeps, and a rank has only its own rows")
        self._replaced[id(target)] = target, self.lazy(result)
        return self._replaced[id(target)][1]

    def last_vertex(self, endpoint: Endpoint) -> int:
        return self.graph.last_source if endpoint == Endpoint.SOURCE else self.graph.last_target

    def by_relation(self, x: Any, edge_index: Any, edge_type: Any, stages: Stages) -> torch.Tensor | None:
        if self.node_of(edge_type) is not self.constants.edge_type:
            return None
        if self.node_of(edge_index) is not self.constants.edge_index:
            raise Inexact("RGCNConv must get the edge_index of the data unchanged, beside its edge_type")
        h = self.node_of(x)
        if isinstance(h, torch.Tensor) and h.shape[:1] == (self.vertices,):
            h = rows_of_table(h, 0)
        return self.lazy(ByRelation.of(h, stages, max(1, len(self.graph.relation_sizes))))

    def next_key(self) -> int:
        return self.draws.next_key()

    def next_dropout_mask(self, probability: float) -> DropoutMask:
        path = self._paths[id(next(calling_modules(self._paths), self._model))] or "."
        self._dropout_uses[path] += 1
        return DropoutMask(probability, path, self._dropout_uses[path])

    def sum_of_rows(self, node: Node) -> torch.Tensor:
        """In a batch, the marked rows stand for all."""
        with torch._C.DisableTorchFunction():
            rows = cast(node, torch.float32)
            if rows.axis != 0:
                rows = call(torch.movedim, rows, rows.axis, 0)
            matrix = reshape(rows, (ROWS, rows.width))
            if node.edges is not None:
                matrix = patterns.sum_into_targets(matrix)
            vertex_type, count = matrix.vertex_type, self.graph.vertices
            if vertex_type is None:
                mean = self._evaluator.mean_over_vertices(matrix)
            else:
                mean = self._evaluator.mean_over_type(JoinTypes({vertex_type: matrix}), vertex_type) * vertex_type.share
            return (mean * count).view(rows.shape_for(1)).movedim(0, node.axis)

    def statistics_of(self, matrix: Node, show: ShowStatistics) -> _engine.Statistics:
        with torch._C.DisableTorchFunction():
            show(statistics := self._evaluator.statistics(matrix))
        return statistics

    def count_edges(self, edges: EdgeSet) -> int:
        if edges not in self._edge_counts:
            self._edge_counts[edges] = max(1, round(self.sum_of_rows(Full(edges, (ROWS,), torch.float32, 1)).item()))
        return self._edge_counts[edges]


def _attributes_of(module: torch.nn.Module) -> list[Any]:
    return [*vars(module).values(), *module._buffers.values(), *module._parameters.values()]
