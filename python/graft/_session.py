"""One level below `train`: Graft reads, measures and plans, and the loop is the user's."""

import atexit
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from types import TracebackType
from typing import Any, Protocol, Self

import torch

from graft import _engine, _state
from graft._data import Graph
from graft._job import Job, Model
from graft._overrides import Overrides
from graft._translation.refusal import refusing_changed_passes


class Stateful(Protocol):
    """An optimizer, a scheduler, or anything else that a checkpoint should hold."""

    def state_dict(self) -> Any: ...
    def load_state_dict(self, state: Any, /) -> Any: ...


@dataclass(frozen=True)
class Outputs:
    """One rank's rows of a pass, on its device. No vertex is on two ranks, and a rank may have none.

    In a link task a row is a pair, with one score, the label 1.0 or 0.0, and two `vertices`.
    """

    scores: torch.Tensor
    """float32 [rows, classes]."""
    labels: torch.Tensor
    """int64 [rows] with -1 for none; for multi-label and regression, float32 [rows, classes] with NaN."""
    vertices: torch.Tensor
    """int64 [rows]: positions in the dataset."""
    train_mask: torch.Tensor
    val_mask: torch.Tensor
    test_mask: torch.Tensor


def _is_adam(holder: object) -> bool:
    """Whether it keeps the same moments as Graft's optimizer."""
    return isinstance(holder, torch.optim.Adam | torch.optim.AdamW) and not holder.defaults["amsgrad"]


def _outputs_of(outputs: _engine.Outputs) -> Outputs:
    return Outputs(*(getattr(outputs, one.name) for one in fields(Outputs)))


class Session:
    """A model that is ready to run passes over a graph. Use it in a `with`.

    All ranks make it, and call its methods, in the same order. No rank is left out of its plan, so all hold the same
    weights throughout. The arguments are those of `train`.
    """

    def __init__(self, data: Graph, model: Model = None, overrides: Overrides = None) -> None:
        self._job = Job("session", data, model, overrides)
        try:
            with self._job.engine_context():
                self.output = self._job.settle_output()
                self._session: _engine.Session | None = self._job.engine.start_session(self._job.module)
        except BaseException as error:
            self._job.close(error)
            raise
        atexit.register(self._close_at_exit)

        self.rank = self._job.engine.rank()
        self.size = self._job.engine.size()
        # From the configuration, for a loop that wants to follow it.
        self.epochs = self._open.epochs()
        self.updates_in_epoch = self._open.updates_in_epoch()
        self.learning_rate = self._open.learning_rate()
        # The labelled vertices of each split, in the whole graph.
        self.train_size = self._open.train_size()
        self.val_size = self._open.val_size()
        self.test_size = self._open.test_size()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self._close(error)

    def close(self) -> None:
        """Frees the rank's share of the graph, and gives the module back."""
        self._close(None)

    @property
    def epoch(self) -> int:
        """The training passes so far, those before a `resume` among them."""
        return self._open.epoch()

    @property
    def batch_size(self) -> int:
        """The training vertices or positives of the latest training pass, on all ranks."""
        return self._open.batch_size()

    def parameters(self) -> list[torch.Tensor]:
        """For an optimizer. Those of a module are its own."""
        return self._open.parameters()

    def train_pass(self) -> Outputs:
        """A pass with gradients and dropout that covers the training split, or its next batch, with new masks."""
        with torch.inference_mode(False), refusing_changed_passes():
            return _outputs_of(self._open.train_pass())

    def backward(self, loss: torch.Tensor) -> None:
        """Sets every parameter's gradient to that of the sum of all ranks' losses.

        `loss` is this rank's part, from the latest `train_pass`: a sum over its rows, divided by a size of all
        ranks, such as `batch_size`. Add a penalty on the parameters on every rank, divided by `size`. The gradients are
        clipped as train.clip_grad_norm asks.
        """
        self._open.backward(loss)

    def step(self) -> None:
        """Updates all parameters as `train` does, with its optimizer and its schedule.

        A loop with an optimizer of its own leaves this out, and Graft then updates only the learned rows.
        """
        self._open.step()

    def evaluation_pass(self) -> Outputs:
        """A pass without them that covers the validation and test splits."""
        with torch.inference_mode(False), refusing_changed_passes():
            return _outputs_of(self._open.evaluation_pass())

    def sum(self, value: float | torch.Tensor) -> float:
        """The sum of all ranks' numbers."""
        return self._open.sum(value.item() if isinstance(value, torch.Tensor) else float(value))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Rank 0 writes the weights, in the form that model.init_from reads."""
        self._open.save(os.fspath(path))

    def save_checkpoint(self, *stateful: Stateful) -> None:
        """Rank 0 writes a checkpoint as `train` does into `output`, with the state of these objects. Two are kept."""
        for index, state in self._states_of_adam(stateful):
            if state:
                self._job.engine.set_session_moments(index, int(state["step"]), state["exp_avg"], state["exp_avg_sq"])
        self._open.save_checkpoint(_state.save(*stateful) if stateful else b"")

    def resume(self, *stateful: Stateful) -> bool:
        """Goes on from the latest checkpoint in `output`, with the same objects. False if there is none.

        From a checkpoint of Graft's own optimizer, torch's Adam and AdamW take the moments.
        """
        content = self._open.resume()
        if content is None:
            return False
        if content and (stateful or not any(steps for steps, *_ in self._job.engine.session_moments())):
            _state.restore(content, *stateful)
            return True
        if others := [type(one).__name__ for one in stateful if not _is_adam(one)]:
            raise self._job.refuse(
                f"the checkpoint has the state of Graft's own Adam, and none for {', '.join(others)}; leave that "
                "out of resume, so that it starts afresh"
            )
        moments = self._job.engine.session_moments()
        for index, state in self._states_of_adam(stateful):
            steps, mean, square = moments[index]
            if mean is not None and square is not None:
                state.update(step=torch.tensor(float(steps)), exp_avg=mean.clone(), exp_avg_sq=square.clone())
        return True

    def _states_of_adam(self, stateful: Sequence[Any]) -> Iterator[tuple[int, dict[str, Any]]]:
        """For each parameter that one of these Adams has: its position, and that Adam's state for it."""
        positions = {id(parameter): index for index, parameter in enumerate(self.parameters())}
        for adam in filter(_is_adam, stateful):
            for parameter in (one for group in adam.param_groups for one in group["params"] if id(one) in positions):
                yield positions[id(parameter)], adam.state[parameter]

    @property
    def _open(self) -> _engine.Session:
        if self._session is None:
            raise RuntimeError("the session is closed")
        return self._session

    def _close(self, error: BaseException | None) -> None:
        if self._session is not None:
            self._keep_notes()
            self._session = None
            atexit.unregister(self._close_at_exit)
            self._job.close(error)

    def _keep_notes(self) -> None:
        if self._job.module and self._job.is_first and self.epoch > 0:
            self._job.module.keep_notes(self._job.engine.session_notes())

    def _close_at_exit(self) -> None:
        self._close(getattr(sys, "last_value", None))
