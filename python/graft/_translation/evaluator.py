"""Computes nodes on one rank's rows, through the engine's layer API."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property, singledispatchmethod
from typing import Any

import torch

from graft import _engine
from graft._translation import nodes, noise
from graft._translation.fusion import fuse
from graft._translation.local_edges import EdgesAndLoops, LocalEdges, SelectedEdges, StepEdges
from graft._translation.local_types import LocalTypes
from graft._translation.nodes import Endpoint, Node, VertexType
from graft._translation.patterns import is_full, strip_views
from graft._translation.refusal import Inexact
from graft._translation.schedule import Schedule, Step, Task, dependencies_of, topological_order


def as_matrix(node: Node, value: torch.Tensor) -> torch.Tensor:
    return value if node.is_matrix else value.movedim(node.axis, 0).reshape(value.size(node.axis), node.width)


def in_shape_of(node: Node, matrix: torch.Tensor) -> torch.Tensor:
    if node.is_matrix:
        return matrix
    return matrix.reshape(len(matrix), *(size for size in node.shape if size != nodes.ROWS)).movedim(0, node.axis)


def _share_of(node: Node) -> float:
    """Returns the part of the graph's edges or vertices that a node is computed on."""
    edges = next((one.edges for one in (node, *node.inputs) if one.edges is not None), None)
    if edges is not None and edges.relation is not None:
        return edges.count / max(1, edges.graph.edges)
    return 1 if node.compact_type is None else node.compact_type.share


class Evaluator:
    """Computes one pass's nodes. Its methods are collective: all ranks ask for the same nodes in the same order.

    A node of a vertex type has two forms: *compact*, with the rows of that type alone, and with all rows of its level,
    as the engine takes them. It is computed in one, and converted when a reader first needs the other.
    """

    def __init__(self, engine_pass: _engine.Pass, plan: object = None) -> None:
        """Passes with the same `plan` have the same rows. None is like no other."""
        self._plan = plan
        self._pass = engine_pass
        self._is_traced = engine_pass.is_traced()
        self._device = torch.device(engine_pass.device())
        self._schedule = Schedule()
        self._values: dict[Task, Any] = {}  # A value is a tensor, the engine's Rows, or LocalEdges.
        self._other_forms: dict[Task, torch.Tensor] = {}
        self._types = LocalTypes(engine_pass)

    def scores(self, node: Node) -> torch.Tensor:
        """Computes the pass's result. It frees values as it goes, so nothing may be asked for afterwards."""
        self._evaluate(node, is_last=True)
        return self._rows(node, self._schedule.last_level)

    def results(self, results: nodes.Results) -> tuple[list[torch.Tensor], int]:
        """As `scores`, for several nodes. It also returns their number of rows."""
        self._evaluate(results, is_last=True)
        return self._values[Task(results)], self._count(self._schedule.last_level)

    def mean_over_vertices(self, matrix: Node) -> torch.Tensor:
        self._evaluate(matrix, is_last=False)
        level = self._schedule.level[matrix]
        return self._block_with(level).mean_over_vertices(_engine.Rows(self._rows(matrix, level)))

    def statistics(self, matrix: Node) -> _engine.Statistics:
        self._evaluate(matrix, is_last=False)
        level = self._schedule.level[matrix]
        return self._block_with(level).statistics(_engine.Rows(self._rows(matrix, level)))

    def mean_over_type(self, matrix: Node, vertex_type: VertexType) -> torch.Tensor:
        """`matrix` is zero in the rows of other types. A batch has another share of each type than the graph."""
        mean = self.mean_over_vertices(matrix)
        level = self._schedule.level[matrix]
        is_of_type = mean.new_zeros(self._count(level), 1).index_fill(0, self._positions(vertex_type, level), 1)
        share = self._block_with(level).mean_over_vertices(_engine.Rows(is_of_type))
        return mean / share.masked_fill(share == 0, 1)

    def _evaluate(self, root: Node, *, is_last: bool) -> None:
        fuse(topological_order(root, dependencies_of, self._schedule.level))
        pending = topological_order(root, dependencies_of, self._schedule.level)
        for node in pending:
            self._schedule.place(node)
        if is_last:
            self._schedule.leave_out_neighbours(pending)

        tasks = topological_order(Task(root), self._schedule.inputs_of, self._values)
        inputs = {task: self._schedule.inputs_of(task) for task in tasks}
        readers = Counter(source for sources in inputs.values() for source in sources)
        for task in tasks:
            self._values[task] = self._run(task, inputs[task])
            for source in inputs[task] if is_last else ():
                readers[source] -= 1
                if readers[source] == 0:
                    del self._values[source]
                    self._other_forms.pop(source, None)

    def _run(self, task: Task, inputs: list[Task]) -> Any:
        node = task.node
        if any(tensor._version != version for tensor, version in node.tensors):
            raise Inexact("it changes a tensor in place after the rows have been computed from it; use a copy")
        has_edges = len(inputs) > len(node.inputs)
        with torch.set_grad_enabled(node.grad_enabled):
            return self._compute(node, task.step, self._values[inputs[-1]] if has_edges else None)

    # These methods fetch the values of a node's inputs.

    def _block_with(self, level: int) -> _engine.Block:
        return self._pass.block(max(0, level - 1))

    def _count(self, level: int) -> int:
        block = self._block_with(level)
        return block.num_targets() if level > 0 else block.num_inputs()

    def _positions(self, vertex_type: VertexType, level: int) -> torch.Tensor:
        return self._types.positions(vertex_type, self._count(level))

    def _other_form(self, node: Node) -> torch.Tensor:
        """Converts a node once, since the engine fetches the ghosts of one tensor once for all relations."""
        assert node.vertex_type is not None
        task, level = Task(node), self._schedule.level[node]
        if task not in self._other_forms:
            value, positions = self._values[task], self._positions(node.vertex_type, level)
            own = node.vertex_type.share * node.width
            self._note(node, None, 0, own, own if node.needs_all_rows else node.width)
            with torch.set_grad_enabled(node.grad_enabled):
                if node.needs_all_rows:
                    self._other_forms[task] = value.index_select(node.axis, positions)
                else:
                    zeros = value.new_zeros(node.shape_for(self._count(level)))
                    self._other_forms[task] = zeros.index_copy_(node.axis, positions, value)
        return self._other_forms[task]

    def _rows(self, node: Node, level: int) -> torch.Tensor:
        """Returns a node's value on all rows of a level."""
        value = self._other_form(node) if node.compact_type else self._values[Task(node)]
        value = value.dense() if isinstance(value, _engine.Rows) else value
        return value if level == self._schedule.level[node] else value.narrow(node.axis, 0, self._count(level))

    def _rows_of_type(self, node: Node, level: int, vertex_type: VertexType | None) -> torch.Tensor:
        """Returns a node's value on a level's rows of one type, or on all of them if no type is given."""
        if vertex_type is None:
            return self._rows(node, level)
        positions = self._positions(vertex_type, level)
        if node.vertex_type != vertex_type:
            return self._rows(node, level).index_select(node.axis, positions)
        value = self._values[Task(node)] if node.compact_type else self._other_form(node)
        return value if level == self._schedule.level[node] else value.narrow(node.axis, 0, len(positions))

    def _engine_rows(self, node: Node, level: int) -> _engine.Rows:
        """Returns a node's rows in the engine's form, in which sparse features stay sparse."""
        value = self._values[Task(node)]
        if isinstance(value, _engine.Rows) and level == self._schedule.level[node]:
            return value
        return _engine.Rows(self._rows(node, level))

    def _input(self, source: Node, reader: Node, step: Step | None) -> torch.Tensor:
        """Returns the value of `source` on the rows that `reader` is computed for."""
        if step is not None:
            return self._values[Task(source, step)]
        return self._rows_of_type(source, self._schedule.level[reader], reader.compact_type)

    def _size(self, node: Node, edges: LocalEdges | None) -> int:
        if edges is None:
            level = self._schedule.level[node]
            return len(self._positions(node.compact_type, level)) if node.compact_type else self._count(level)
        return edges.engine.size() if isinstance(edges, StepEdges) else len(edges.target_rows())

    @cached_property
    def _vertex_ids(self) -> torch.Tensor:
        return self._pass.vertex_ids()

    @cached_property
    def _degrees(self) -> torch.Tensor:
        return self._pass.degrees()

    def _kept(self, by_plan: nodes.ByPlan, step: Step | None, compute: Callable[[], torch.Tensor]) -> torch.Tensor:
        by_step = {} if self._plan is None else by_plan.setdefault(self._plan, {})
        if step not in by_step:
            by_step[step] = compute()
        return by_step[step]

    def _statistics_for(self, norm: nodes.BatchNorm, block: _engine.Block, rows: _engine.Rows) -> _engine.Statistics:
        if isinstance(norm.statistics, _engine.Statistics):
            return norm.statistics
        statistics = block.statistics(rows)
        if not self._is_traced:
            norm.statistics(statistics)
        return statistics

    def _note_work(self, node: Node, step: Step | None, flops: int = 0) -> None:
        if self._is_traced:
            share, read = _share_of(node), sum(source.width for source in node.inputs)
            self._note(node, step, share * flops, share * read, share * node.width)

    def _note(self, node: Node, step: Step | None, flops: float, read: float, written: float) -> None:
        """Tells the planner of the mean work for each of a step's edges, or else for each row of the node's level."""
        if not self._is_traced:
            return
        level = self._schedule.level[node]
        on = _engine.WorkOn.edges if step else _engine.WorkOn.targets if level > 0 else _engine.WorkOn.inputs
        self._pass.note_work(step.number if step else max(0, level - 1), on, flops, read, written, node.requires_grad)

    # Each kind of node has a method. `step` is set for nodes on edges, and `edges` for all that compute on edges.

    @singledispatchmethod
    def _compute(self, node: Node, step: Step | None, edges: Any) -> Any:
        raise NotImplementedError(type(node))

    @_compute.register
    def _edge_set(self, node: nodes.EdgeSet, step: Step, _: None) -> LocalEdges:
        if node.is_native or step.one_loop_each:
            return StepEdges(self._pass, *step, node.relation)
        parent: LocalEdges = self._values[Task(node.inputs[0], step)]
        if not isinstance(node, nodes.Selection):
            return self._with_loops(parent, step, node.target_type)
        if node.loops is None:
            return SelectedEdges(parent, self._values[Task(node.inputs[1], step)])
        return SelectedEdges(parent, (parent.ids(Endpoint.SOURCE) == parent.ids(Endpoint.TARGET)) == node.loops)

    def _with_loops(self, parent: LocalEdges, step: Step, vertex_type: VertexType | None) -> LocalEdges:
        """A relation gets loops at its own type alone, since a message from another type's zeros may not be finite."""
        edges = EdgesAndLoops(parent)
        if vertex_type is None:
            return edges
        given = len(parent.target_rows())
        is_kept = torch.arange(len(edges.target_rows()), device=self._device) < given
        return SelectedEdges(edges, is_kept.index_fill(0, given + self._positions(vertex_type, step.number + 1), True))

    @_compute.register
    def _features(self, node: nodes.Features, *_: None) -> _engine.Rows:
        return self._pass.features()

    @_compute.register
    def _weights(self, node: nodes.DatasetWeights, step: Step, edges: StepEdges) -> torch.Tensor:
        return edges.engine.weights().view(-1)

    @_compute.register
    def _edge_features(self, node: nodes.DatasetEdgeFeatures, step: Step, edges: StepEdges) -> torch.Tensor:
        return in_shape_of(node, edges.engine.features())

    @_compute.register
    def _edge_numbers(self, node: nodes.EdgeNumbers, step: Step, edges: StepEdges) -> torch.Tensor:
        return self._kept(node.by_plan, step, lambda: node.find(edges.ids(Endpoint.SOURCE), edges.ids(Endpoint.TARGET)))

    @_compute.register
    def _earlier(self, node: nodes.Earlier, *_: None) -> torch.Tensor:
        ids = self._types.numbers(node.vertex_type) + (node.vertex_type.first if node.vertex_type else 0)
        if self._is_traced:  # Its vertices are not this rank's.
            return node.rows.sum(node.axis, keepdim=True, dtype=node.dtype).expand(node.shape_for(len(ids))).clone()
        return node.rows.index_select(node.axis, node.positions[ids])

    @_compute.register
    def _fixed_rows(self, node: nodes.FixedRows, *_: None) -> torch.Tensor:
        return self._kept(node.by_plan, None, lambda: node.pick(self._types.numbers(node.vertex_type)))

    @_compute.register
    def _results(self, node: nodes.Results, *_: None) -> list[torch.Tensor]:
        return [self._rows(result, self._schedule.last_level) for result in node.inputs]

    @_compute.register
    def _edge_types(self, node: nodes.DatasetEdgeTypes, *_: object) -> None:
        raise Inexact("it computes with edge_type, which only RGCNConv may take; use a HeteroData and HeteroConv")

    @_compute.register
    def _by_relation(self, node: nodes.ByRelation, *_: None) -> torch.Tensor:
        stages, number = node.stages, self._schedule.step_of[node].number
        transform = _engine.Transform(stages.weight, stages.root_weight, stages.bias, False, None)
        return self._pass.block(number).propagate_by_relation(
            self._engine_rows(node.inputs[0], number), stages.reduce, transform
        )

    @_compute.register
    def _full(self, node: nodes.Full, step: Step | None, edges: LocalEdges | None) -> torch.Tensor:
        value = torch.full((), node.value, dtype=node.dtype, device=self._device)
        return value.expand(node.shape_for(self._size(node, edges)))

    @_compute.register
    def _ids(self, node: nodes.Ids, step: Step | None, edges: LocalEdges | None) -> torch.Tensor:
        def ids_at(endpoint: Endpoint) -> torch.Tensor:
            if edges is None or node.edges is None:
                ids = self._types.numbers(node.vertex_type)
            else:
                vertex_type = node.edges.type_at(endpoint)
                ids = edges.ids(endpoint) - vertex_type.first if vertex_type else edges.ids(endpoint)
            along_rows = [len(ids) if size == nodes.ROWS else 1 for size in node.shape]
            return ids.view(along_rows).expand(node.shape_for(len(ids)))

        if isinstance(node.endpoints, Endpoint):
            return ids_at(node.endpoints)
        return torch.where(
            node.endpoints.to(self._device) == Endpoint.SOURCE.value, ids_at(Endpoint.SOURCE), ids_at(Endpoint.TARGET)
        )

    @_compute.register
    def _noise(self, node: nodes.Noise, step: Step | None, edges: LocalEdges | None) -> torch.Tensor:
        self._note_work(node, step)
        ids = noise.RowIds(self._vertex_ids) if edges is None else edges.keys()
        if node.compact_type is not None:
            ids = noise.RowIds(ids.ids[self._positions(node.compact_type, 0)])
        return in_shape_of(node, noise.draw(self._pass, node.key, ids, node.width, normal=node.normal))

    @_compute.register
    def _degree_column(self, node: nodes.DegreeColumn, *_: None) -> torch.Tensor:
        return self._degrees[:, node.column]

    @_compute.register
    def _degree(self, node: nodes.Degree, *_: None) -> torch.Tensor:
        return self._input(node.inputs[0], node, None)

    @_compute.register
    def _of_type(self, node: nodes.OfType, *_: None) -> torch.Tensor:
        self._note_work(node, None)
        return self._input(node.inputs[0], node, None)

    @_compute.register
    def _join_types(self, node: nodes.JoinTypes, *_: None) -> torch.Tensor:
        self._note_work(node, None)
        level = self._schedule.level[node]
        joined = torch.zeros(node.shape_for(self._count(level)), dtype=node.dtype, device=self._device)
        for vertex_type, matrix in zip(node.types, node.inputs, strict=True):
            joined.index_copy_(0, self._positions(vertex_type, level), self._rows_of_type(matrix, level, vertex_type))
        return joined

    @_compute.register
    def _reshape(self, node: nodes.Reshape | nodes.Expand, step: Step | None, _: object) -> torch.Tensor:
        value = self._input(node.inputs[0], node, step)
        shape = node.shape_for(value.size(node.inputs[0].axis))
        return value.reshape(shape) if isinstance(node, nodes.Reshape) else value.expand(shape)

    @_compute.register
    def _call(self, node: nodes.Call, step: Step | None, _: object) -> Any:
        # Only a product makes use of a whole matrix for each row.
        matrices = [tensor for tensor, _ in node.tensors if tensor.dim() > 1 and tensor.requires_grad]
        is_product = node.name not in ("index_select", "embedding", "getitem")
        self._note_work(node, step, 2 * sum(matrix.numel() for matrix in matrices) * is_product)
        values = node.arguments.map(lambda leaf: self._input(leaf, node, step) if isinstance(leaf, Node) else leaf)
        return values.apply(node.function)

    @_compute.register
    def _pick(self, node: nodes.CallOutput, step: Step | None, _: object) -> torch.Tensor:
        return self._values[Task(node.inputs[0], step)][node.position]

    @_compute.register
    def _gather(self, node: nodes.Gather, step: Step, edges: LocalEdges) -> torch.Tensor:
        if not isinstance(edges, StepEdges):
            self._note_work(node, step)
        rows = as_matrix(node, self._rows(node.inputs[0], step.number + (node.endpoint == Endpoint.TARGET)))
        if node.endpoint == Endpoint.TARGET and node.dtype != torch.float32:
            return in_shape_of(node, rows[edges.target_rows()])
        gathered = edges.gather(rows.float(), node.endpoint)
        # Compression leaves whole numbers a little off, which a cast would round down.
        return in_shape_of(node, (gathered if node.dtype.is_floating_point else gathered.round()).to(node.dtype))

    @_compute.register
    def _select(self, node: nodes.Select, step: Step, edges: SelectedEdges) -> torch.Tensor:
        self._note_work(node, step)
        return self._input(node.inputs[0], node, step).index_select(node.axis, edges.positions)

    @_compute.register
    def _append_loops(self, node: nodes.AppendLoops, step: Step, _: object) -> torch.Tensor:
        self._note_work(node, step)
        values, loop_values = node.inputs
        assert node.edges is not None
        loops = self._rows_of_type(loop_values, step.number + 1, node.edges.target_type)
        return torch.cat([self._input(values, node, step), loops], node.axis)

    @_compute.register
    def _softmax(self, node: nodes.Softmax, step: Step, edges: LocalEdges) -> torch.Tensor:
        return in_shape_of(node, edges.softmax(as_matrix(node, self._input(node.inputs[0], node, step))))

    @_compute.register
    def _additive_scores(self, node: nodes.AdditiveScores, step: Step, edges: LocalEdges) -> torch.Tensor:
        sources, targets = (self._rows(rows, step.number + at) for at, rows in enumerate(node.inputs))
        return edges.additive_scores(sources, targets, node.attention, node.slope)

    @_compute.register
    def _maximum_of_sources(self, node: nodes.MaximumOfSources, _: None, edges: LocalEdges) -> torch.Tensor:
        return edges.maximum_of_sources(self._rows(node.inputs[1], self._schedule.step_of[node].number))

    @_compute.register
    def _edge_dropout(self, node: nodes.EdgeDropout, step: Step, edges: LocalEdges) -> torch.Tensor:
        return in_shape_of(node, edges.dropout(as_matrix(node, self._input(node.inputs[0], node, step)), node.mask))

    @_compute.register
    def _scatter(self, node: nodes.Scatter, _: None, edges: LocalEdges) -> torch.Tensor:
        step = self._schedule.step_of[node]
        messages = as_matrix(node, self._input(node.inputs[0], node, step))
        if len(node.inputs) == 1:
            return in_shape_of(node, edges.sum(messages))
        if node.reduce == "amax" and not node.with_base and is_full(strip_views(node.inputs[1]), 0):
            return in_shape_of(node, edges.maximum(messages))
        self._note_work(node, step)
        base = as_matrix(node, self._rows(node.inputs[1], step.number + 1))
        return in_shape_of(node, edges.reduce(messages, node.reduce, base, node.with_base))

    @_compute.register
    def _transform(self, node: nodes.Transform, _: None, edges: StepEdges | None) -> Any:
        stages, h = node.stages, node.inputs[0]
        if isinstance(node, nodes.Add) and not node.is_fused:
            self._note_work(node, None)
            return self._input(h, node, None) + self._input(node.inputs[1], node, None)

        step = self._schedule.step_of.get(node)
        if step is None and stages.present() == {"bias"}:
            self._note_work(node, None)
            return self._input(h, node, None) + stages.bias

        dropout = stages.dropout and _engine.Dropout(*stages.dropout)
        weight = stages.norm.weight if stages.norm else stages.weight
        transform = _engine.Transform(weight, stages.root_weight, stages.bias, stages.relu, dropout)
        if step is None:
            level = self._schedule.level[node]
            block, rows = self._block_with(level), self._engine_rows(h, level)
            if stages.norm:
                return block.normalize(
                    rows, self._statistics_for(stages.norm, block, rows), stages.norm.epsilon, transform
                )
            return block.transform(rows, transform)
        rows = self._engine_rows(h, step.number)
        if edges is None:
            return self._pass.block(step.number).propagate(rows, stages.reduce, transform)
        return edges.engine.propagate(rows, self._input(node.inputs[1], node, step), transform)
