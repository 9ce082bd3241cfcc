"""The ranks that run passes together: all of them, or one by itself."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple, NoReturn
from weakref import WeakKeyDictionary

import torch

from graft._attachment.graphs import FromOtherGraph, ScriptGraph, digest_of
from graft._attachment.program import Execution, Program, structure_of
from graft._attachment.script_lines import Line, script_lines
from graft._attachment.shares import Plan, Share
from graft._errors import InputError
from graft._job import Job
from graft._translation.nodes import CallOutput, Node, Results
from graft._translation.refusal import CHANGED_DATA
from graft._translation.schedule import dependencies_of, is_on_edges, topological_order


class PlannedKind(NamedTuple):
    plan: Plan
    line: Line  # that first needed it
    trains: bool
    targets: int


class _Pass(torch.autograd.Function):
    """One node of the script's autograd, from the tensors and earlier rows that a program reads to its results."""

    @staticmethod
    def forward(context: Any, run: "_Run", *_: torch.Tensor) -> tuple[torch.Tensor, ...]:
        context.run = run
        context.set_materialize_grads(False)
        own = run.forward().results
        results = [result.detach() for result in own]
        context.mark_non_differentiable(*(one for one, its in zip(results, own, strict=True) if not its.requires_grad))
        return tuple(results)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        with torch.no_grad():
            results = context.run.backward(gradients)
        if torch.is_grad_enabled():  # as under create_graph
            results = [one if one is None else _LastDerivative.apply(one.requires_grad_()) for one in results]
        return None, *results


class _LastDerivative(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, gradient: torch.Tensor) -> torch.Tensor:
        return gradient.clone()

    @staticmethod
    def backward(*_: Any) -> NoReturn:
        raise InputError(
            f"at {script_lines()[0]}, a gradient of the model is differentiated again, and Graft's passes have only "
            "first derivatives; call graft.detach before this phase"
        )


class _Run:
    def __init__(self, team: "Team", program: Program, plan: Plan, topic: str) -> None:
        self._team, self._program, self._plan, self._topic = team, program, plan, topic
        self._execution: Execution | None = None

    def forward(self) -> Execution:
        self._execution = Execution(self._program, self._team.device, self._plan)
        self._plan.engine.forward(self._execution)
        return self._execution

    def backward(self, gradients: Sequence[torch.Tensor | None]) -> list[torch.Tensor | None]:
        """The engine's backward pass uses up what the forward pass has saved, so a second one repeats that."""
        self._team.before_backward(f"{self._topic} {[gradient is None for gradient in gradients]}")
        with self._team.job.together():
            execution, self._execution = self._execution or self.forward(), None
            given = [(one, its) for one, its in zip(execution.results, gradients, strict=True) if its is not None]
            self._plan.engine.backward([one for one, _ in given], [its for _, its in given], execution.parameters)
        inputs = (*self._program.parameters, *self._program.earlier_rows)
        leaves = (*execution.parameters, *execution.earlier_rows)
        return [
            None if leaf.grad is None else leaf.grad.to(one.device) for one, leaf in zip(inputs, leaves, strict=True)
        ]


class Team:
    """It plans each kind of pass once, and keeps the results for as long as their nodes live. All is collective."""

    def __init__(
        self, job: Job, features: Callable[[], torch.Tensor | None], before_backward: Callable[[str], None]
    ) -> None:
        self.job = job
        self.passes = job.engine.start_passes()
        self.device = torch.device(self.passes.device())
        self.kinds: dict[object, PlannedKind] = {}
        self.before_backward = before_backward
        self._features = features
        self._graphs: dict[ScriptGraph, tuple[int, object]] = {}  # the engine's number, and the arrays that it reads
        self._shares: WeakKeyDictionary[Node, Share] = WeakKeyDictionary()
        # A pass that trains computes only the rows that are asked for, while its kind is always asked for the same.
        self._targets: dict[str, str | None] = {}  # by structure: their digest
        self._partial_shares: WeakKeyDictionary[Node, tuple[Share, str]] = WeakKeyDictionary()

    def pending(self, root: Node) -> list[Node]:
        """What a pass would compute for it, and the nodes that it would find computed, in topological order."""
        return topological_order(root, lambda node: () if node in self._shares else dependencies_of(node), ())

    def structure_of(self, pending: Sequence[Node], graph: ScriptGraph) -> str:
        earlier = {node: None for node in pending if self._is_earlier(node)}
        return (
            digest_of(torch.frombuffer(bytearray(structure_of(pending, earlier).encode()), dtype=torch.uint8))
            + graph.digest
        )

    def worth_keeping(self, pending: Sequence[Node], wanted_later: Iterable[Node]) -> list[int]:
        """The places of those among `pending` that a pass for the other nodes would otherwise compute again."""
        places = {node: place for place, node in enumerate(pending) if not self._is_earlier(node)}
        tuples = {node.inputs[0] for node in pending if isinstance(node, CallOutput)}
        keepable = {node for node in places if not (node.is_constant or is_on_edges(node) or node in tuples)}

        def inputs_of(node: Node) -> Collection[Node]:
            if node in keepable or node in self._shares or (node.is_constant and not isinstance(node, Results)):
                return ()
            return (node.source,) if isinstance(node, FromOtherGraph) else dependencies_of(node)

        wanted: Node = Results(wanted_later)
        reached = topological_order(wanted, inputs_of, ())
        return sorted(places[node] for node in reached if node in keepable and node is not pending[-1])

    def share_of(self, root: Node, graph: ScriptGraph, kept: Sequence[Node], targets: torch.Tensor | None) -> Share:
        """It has at least the rows of the `targets`, which are distinct vertices."""
        if root in self._shares:
            return self._shares[root]
        digest = None if targets is None else digest_of(targets)
        if root in self._partial_shares:
            share, structure = self._partial_shares[root]
            if digest is not None and self._targets[structure] == digest:
                return share
            self._targets[structure] = None

        for node in self.pending(root):
            if isinstance(node, FromOtherGraph):
                before = self.pending(node.source)
                shared = [before[place] for place in self.worth_keeping(before, self._all_but(node, root))]
                self._shares[node] = self.share_of(node.source, node.graph, shared, None)
        if root in self._shares:
            return self._shares[root]

        pending = self.pending(root)
        results = [root, *(node for node in pending if node in kept and node not in self._shares)]
        structure = self.structure_of(pending, graph)
        if len(results) > 1 or not root.requires_grad or self._targets.setdefault(structure, digest) != digest:
            self._targets[structure] = digest = None
        program = Program(pending, results, {node: self._shares[node] for node in pending if node in self._shares})
        kind = structure, digest, tuple(map(pending.index, results))
        if kind not in self.kinds:
            self.kinds[kind] = self._plan(program, graph, None if digest is None else targets)
        plan = self.kinds[kind].plan

        with torch.enable_grad():
            run = _Run(self, program, plan, structure)
            rows = _Pass.apply(run, *program.parameters, *program.earlier_rows)
        shares = [Share(own, node.axis, node.vertex_type, plan) for node, own in zip(results, rows, strict=True)]
        if digest is None:
            self._shares.update(zip(results, shares, strict=True))
        else:
            self._partial_shares[root] = shares[0], structure
        return shares[0]

    def forget(self, constant: Node) -> None:
        """Its whole value is kept, so its plan need not be."""
        if (share := self._shares.pop(constant, None)) is not None:
            self.kinds = {kind: planned for kind, planned in self.kinds.items() if planned.plan is not share.plan}

    def _all_but(self, crossing: FromOtherGraph, root: Node) -> list[Node]:
        """The pending nodes that do not depend on it."""
        later: set[Node] = {crossing}
        for node in (pending := self.pending(root)):
            if not later.isdisjoint(dependencies_of(node)):
                later.add(node)
        return [node for node in pending if node not in later]

    def _is_earlier(self, node: Node) -> bool:
        return node in self._shares or isinstance(node, FromOtherGraph)

    def _plan(self, program: Program, graph: ScriptGraph, targets: torch.Tensor | None) -> PlannedKind:
        features = self._features()
        if features is None and program.reads_features:
            raise InputError(CHANGED_DATA)
        if graph not in self._graphs:
            arrays = graph.arrays(features) if self.job.is_first else {}
            self._graphs[graph] = self.passes.add_graph(arrays), arrays
        traced = Execution(program, torch.device("cpu"), None)
        engine = self.passes.plan(
            self._graphs[graph][0], traced, traced.parameters, program.trains, targets, program.reads_earlier_rows
        )
        plan = Plan(engine, graph.vertices, self.device, self.job.engine.rank(), self.job.engine.size())
        return PlannedKind(plan, script_lines()[0], program.trains, graph.vertices if targets is None else len(targets))
