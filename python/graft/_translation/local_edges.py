"""One rank's part of an EdgeSet in one step. All values here are matrices, with a row for each edge or vertex."""

from abc import ABC, abstractmethod
from functools import cached_property

import torch
import torch.nn.functional as F

from graft import _engine
from graft._translation import noise
from graft._translation.nodes import DropoutMask, Endpoint


class LocalEdges(ABC):
    """The edges of an EdgeSet that lead into one step's targets."""

    def __init__(self, step: "StepEdges") -> None:
        self.step = step

    @abstractmethod
    def gather(self, rows: torch.Tensor, endpoint: Endpoint) -> torch.Tensor:
        """Returns the row of one endpoint for each edge.

        `rows` are float32. They belong to the step's inputs for the sources, and to its targets otherwise.
        """

    @abstractmethod
    def source_ids(self) -> torch.Tensor: ...

    @abstractmethod
    def target_rows(self) -> torch.Tensor:
        """A step in which the model asks for these keeps all of a target's edges on one rank."""

    @abstractmethod
    def multiplicities(self) -> torch.Tensor | None:
        """In a sample, how many edges each stands for, in one column."""

    def ids(self, endpoint: Endpoint) -> torch.Tensor:
        return self.source_ids() if endpoint == Endpoint.SOURCE else self.step.target_ids[self.target_rows()]

    def keys(self) -> noise.RowIds:
        return noise.RowIds(self.ids(Endpoint.SOURCE), self.ids(Endpoint.TARGET))

    def sum(self, messages: torch.Tensor) -> torch.Tensor:
        if (multiplicities := self.multiplicities()) is not None:
            messages = (messages * multiplicities).to(messages.dtype)
        return messages.new_zeros(len(self.step.target_ids), messages.size(1)).index_add(
            0, self.target_rows(), messages
        )

    def reduce(self, messages: torch.Tensor, reduce: str, base: torch.Tensor, with_base: bool) -> torch.Tensor:
        index = self.target_rows().unsqueeze(1).expand_as(messages)
        return base.scatter_reduce(0, index, messages, reduce, include_self=with_base)

    def maximum(self, messages: torch.Tensor) -> torch.Tensor:
        """A target without edges gets zeros."""
        return self.reduce(messages, "amax", messages.new_zeros(len(self.step.target_ids), messages.size(1)), False)

    def maximum_of_sources(self, rows: torch.Tensor) -> torch.Tensor:
        return self.maximum(self.gather(rows, Endpoint.SOURCE))

    def additive_scores(
        self, sources: torch.Tensor, targets: torch.Tensor, attention: torch.Tensor, slope: float
    ) -> torch.Tensor:
        both = self.gather(sources, Endpoint.SOURCE) + self.gather(targets, Endpoint.TARGET)
        return (F.leaky_relu(both, slope).unflatten(1, attention.shape) * attention).sum(2)

    def softmax(self, scores: torch.Tensor) -> torch.Tensor:
        powers = (scores - self.maximum(scores.detach())[self.target_rows()]).exp()
        return powers / self.sum(powers)[self.target_rows()]

    def dropout(self, values: torch.Tensor, mask: DropoutMask) -> torch.Tensor:
        key = noise.key_of(self.step.engine_pass.seed(), f"{mask.path} {mask.use}")
        draws = noise.draw(self.step.engine_pass, key, self.keys(), values.size(1))
        return values * (draws >= mask.probability) / (1 - mask.probability)


class StepEdges(LocalEdges):
    """The edges that the engine holds for the step, on which its own kernels run."""

    def __init__(self, engine_pass: _engine.Pass, index: int, one_loop_each: bool, relation: int | None) -> None:
        self.engine_pass = engine_pass
        self.index = index
        self._relation = -1 if relation is None else relation
        block = engine_pass.block(index)
        self.engine = block.edges(one_loop_each) if relation is None else block.edges_of(relation)

    @property
    def step(self) -> "StepEdges":  # type: ignore[override]
        return self

    @cached_property
    def target_ids(self) -> torch.Tensor:
        return self.engine_pass.vertex_ids()[: self.engine_pass.block(self.index).num_targets()]

    @cached_property
    def _target_rows(self) -> torch.Tensor:
        return self.engine_pass.target_rows(self.index, self._relation)

    def gather(self, rows: torch.Tensor, endpoint: Endpoint) -> torch.Tensor:
        return (self.engine.src if endpoint == Endpoint.SOURCE else self.engine.dst)(_engine.Rows(rows))

    def source_ids(self) -> torch.Tensor:
        return self.engine_pass.source_ids(self.index, self._relation)

    def ids(self, endpoint: Endpoint) -> torch.Tensor:
        if endpoint == Endpoint.SOURCE:
            return self.source_ids()
        return self.engine_pass.target_ids(self.index, self._relation)

    def target_rows(self) -> torch.Tensor:
        return self._target_rows

    def multiplicities(self) -> torch.Tensor | None:
        return self.engine_pass.multiplicities(self.index, self._relation)

    def sum(self, messages: torch.Tensor) -> torch.Tensor:
        if messages.dtype != torch.float32:
            return super().sum(messages)
        return self.engine.reduce(messages, _engine.Reduce.sum)

    def maximum(self, messages: torch.Tensor) -> torch.Tensor:
        if messages.dtype != torch.float32:
            return super().maximum(messages)
        return self.engine.maximum(messages)

    def maximum_of_sources(self, rows: torch.Tensor) -> torch.Tensor:
        return self.engine.maximum_of_sources(_engine.Rows(rows))

    def additive_scores(
        self, sources: torch.Tensor, targets: torch.Tensor, attention: torch.Tensor, slope: float
    ) -> torch.Tensor:
        return self.engine.additive_scores(_engine.Rows(sources), _engine.Rows(targets), attention, slope)

    def softmax(self, scores: torch.Tensor) -> torch.Tensor:
        return self.engine.softmax(scores)

    def dropout(self, values: torch.Tensor, mask: DropoutMask) -> torch.Tensor:
        return self.engine.dropout(values, _engine.Dropout(*mask))


class SelectedEdges(LocalEdges):
    def __init__(self, parent: LocalEdges, mask: torch.Tensor) -> None:
        super().__init__(parent.step)
        self.parent = parent
        self.positions = mask.nonzero().squeeze(1)
        self._target_rows = parent.target_rows()[self.positions]

    def gather(self, rows: torch.Tensor, endpoint: Endpoint) -> torch.Tensor:
        if endpoint == Endpoint.TARGET:
            return rows.index_select(0, self._target_rows)
        return self.parent.gather(rows, endpoint).index_select(0, self.positions)

    def source_ids(self) -> torch.Tensor:
        return self.parent.source_ids()[self.positions]

    def target_rows(self) -> torch.Tensor:
        return self._target_rows

    def multiplicities(self) -> torch.Tensor | None:
        of_parent = self.parent.multiplicities()
        return None if of_parent is None else of_parent[self.positions]


class EdgesAndLoops(LocalEdges):
    def __init__(self, parent: LocalEdges) -> None:
        super().__init__(parent.step)
        self.parent = parent
        loops = torch.arange(len(self.step.target_ids), device=self.step.target_ids.device)
        self._target_rows = torch.cat([parent.target_rows(), loops])

    def gather(self, rows: torch.Tensor, endpoint: Endpoint) -> torch.Tensor:
        if endpoint == Endpoint.TARGET:
            return rows.index_select(0, self._target_rows)
        return torch.cat([self.parent.gather(rows, endpoint), rows[: len(self.step.target_ids)]])

    def source_ids(self) -> torch.Tensor:
        return torch.cat([self.parent.source_ids(), self.step.target_ids])

    def target_rows(self) -> torch.Tensor:
        return self._target_rows

    def multiplicities(self) -> torch.Tensor | None:
        of_parent = self.parent.multiplicities()
        return None if of_parent is None else torch.cat([of_parent, of_parent.new_ones(len(self.step.target_ids), 1)])
