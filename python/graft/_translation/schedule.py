"""Gives each hop of a model one of the engine's steps.

The rows of the vertices come in *levels*. Level 0 is the first step's inputs, and level s + 1 the targets of step s.
Each level's rows are the first of the level before, so rows of different levels combine by cutting to the later.
"""

from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple, TypeVar

from graft import _engine
from graft._translation.nodes import (
    AdditiveScores,
    AppendLoops,
    ByRelation,
    Earlier,
    EdgeSet,
    Endpoint,
    FixedRows,
    Gather,
    MaximumOfSources,
    Node,
    Scatter,
    Transform,
)
from graft._translation.refusal import Inexact

T = TypeVar("T", bound=Hashable)


class HopKind(Enum):
    """The edges that a hop runs on. All hops of one step are of one kind."""

    AS_GIVEN = auto()
    ONE_LOOP_EACH = auto()
    BY_RELATION = auto()


class Step(NamedTuple):
    number: int
    one_loop_each: bool  # If this is set, the engine has added the missing self loops.


class Task(NamedTuple):
    """A node to compute. A node on edges has a task for each step that reads it, since each step has its own edges."""

    node: Node
    step: Step | None = None


def topological_order(root: T, inputs_of: Callable[[T], Iterable[T]], known: Container[T]) -> list[T]:
    """Returns all that `root` depends on, and then `root`, without what is `known`."""
    order: list[T] = []
    seen = {root}
    path: list[tuple[T, Iterator[T]]] = [] if root in known else [(root, iter(inputs_of(root)))]
    while path:
        item, inputs = path[-1]
        following = next((one for one in inputs if one not in seen and one not in known), None)
        if following is None:
            order.append(item)
            path.pop()
        else:
            seen.add(following)
            path.append((following, iter(inputs_of(following))))
    return order


def dependencies_of(node: Node) -> tuple[Node, ...]:
    return node.inputs if node.edges is None else (*node.inputs, node.edges)


def is_on_edges(node: Node) -> bool:
    return node.edges is not None or isinstance(node, EdgeSet)


class Schedule:
    def __init__(self) -> None:
        self.level: dict[Node, int] = {}  # The level of a node on edges is the first step in which it can be computed.
        self.step_of: dict[Node, Step] = {}  # Only the nodes that make a hop have a step.
        self._hops: list[HopKind] = []  # Each step has one entry.

    @property
    def last_level(self) -> int:
        return max(1, len(self._hops))

    def place(self, node: Node) -> None:
        """Gives a node its level, and its step if it makes a hop. Its inputs must have been placed."""
        levels = [self.level[source] for source in dependencies_of(node)]
        reads_targets_only = isinstance(node, Gather) and node.endpoint == Endpoint.TARGET
        if reads_targets_only or (isinstance(node, AppendLoops | Scatter | AdditiveScores) and len(node.inputs) == 2):
            levels[len(node.inputs) - 1] -= 1
        earliest = max([0, *levels])

        hop = self._hop_kind_of(node)
        if hop is None:
            self.level[node] = earliest
            return
        number = next((at for at in range(earliest, len(self._hops)) if self._hops[at] == hop), None)
        if number is None:
            number = len(self._hops)
            self._hops.append(hop)
        if number >= _engine.MAX_STEPS:
            raise Inexact(f"it takes more than {_engine.MAX_STEPS} hops, which is Graft's limit")
        self.step_of[node] = Step(number, hop == HopKind.ONE_LOOP_EACH)
        self.level[node] = number + 1

    def leave_out_neighbours(self, nodes: Iterable[Node]) -> None:
        """Of the last nodes of a pass without a hop, in order, those behind a product need only the outputs' rows.

        The first product of the features stays where it is, so that sparse ones stay sparse.
        """
        for node in () if self._hops else nodes:
            is_late = any(
                isinstance(one, Transform | FixedRows | Earlier) or self.level[one] > 0 for one in node.inputs
            )
            self.level[node] = 1 if is_late else self.level[node]

    def inputs_of(self, task: Task) -> list[Task]:
        """Returns the tasks for the node's inputs, and then one for the set of edges that it computes on, if any."""
        node = task.node
        step = task.step or self.step_of.get(node)
        if step is None:
            return [Task(source) for source in node.inputs]
        if isinstance(node, EdgeSet) and step.one_loop_each:
            return []
        edges = node.edges or next((source.edges for source in node.inputs if source.edges is not None), None)
        needed = node.inputs if edges is None or isinstance(node, EdgeSet) else (*node.inputs, edges)
        return [Task(source, step if is_on_edges(source) else None) for source in needed]

    @staticmethod
    def _hop_kind_of(node: Node) -> HopKind | None:
        if isinstance(node, ByRelation):
            return HopKind.BY_RELATION
        edge_values = node.edge_weights if isinstance(node, Transform) else None
        if isinstance(node, Scatter | MaximumOfSources):
            edge_values = node.inputs[0]
        if edge_values is not None:
            if edge_values.edges is not None and edge_values.edges.relation is not None:
                return HopKind.BY_RELATION
            return HopKind.ONE_LOOP_EACH if edge_values.suits_added_loops else HopKind.AS_GIVEN
        if not isinstance(node, Transform) or node.stages.reduce is None:
            return None
        return HopKind.ONE_LOOP_EACH if node.stages.reduce == _engine.Reduce.symmetric else HopKind.AS_GIVEN
