"""A loaded model that scores a few vertices at a time."""

import atexit
from collections.abc import Sequence
from types import TracebackType
from typing import Any, Self

import numpy as np
import torch

from graft._data import Graph
from graft._job import Job, Model
from graft._overrides import Overrides
from graft._translation.refusal import refusing_changed_passes


class Predictor:
    """Reads and plans once, and then computes only what each call's vertices need. Use it in a `with`.

    All ranks make it and call it in the same order. The arguments are those of `predict`.
    """

    def __init__(self, data: Graph, model: Model = None, overrides: Overrides = None) -> None:
        self._job: Job | None = Job("predict", data, model, overrides)
        try:
            with self._job.engine_context():
                self._graph = self._job.engine.start_predictor(self._job.module)
            if self._graph.labels_pairs:
                raise self._job.refuse("this model predicts labels of pairs; use graft.predict with predict.pairs")
            self.num_vertices = self._graph.vertices
        except BaseException as error:
            self._job.close(error)
            raise
        atexit.register(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close(error)

    def __call__(self, vertices: Sequence[int] | torch.Tensor | None = None, time: Any = None) -> torch.Tensor | None:
        """The scores of rank 0's `vertices` on that rank, and None on the others.

        They are positions in the dataset, or a mask over it. Without any, all vertices are scored. After a training
        on dated labels, the scores are for the `time`, a date or a number as the data has them, or else for the latest.
        """
        if self._job is None:
            raise RuntimeError("the predictor is closed")
        positions, fault = self._positions_of(vertices) if self._job.is_first else ([], "")
        times, fault_in_time = self._times_of(time) if self._job.is_first else ([], "")
        if fault := self._job.engine.from_first(fault or fault_in_time):
            raise self._job.refuse(fault)
        if vertices is None and self._graph.is_dated:
            positions = list(range(self.num_vertices))
        with torch.inference_mode(False), refusing_changed_passes():
            # For the engine no vertex stands for all.
            scores = self._job.engine.score(positions if positions or vertices is None else [0], times)
        return scores[: None if vertices is None else len(positions)] if self._job.is_first else None

    def close(self, error: BaseException | None = None) -> None:
        """Frees the rank's share of the graph, and gives the module back."""
        job, self._job = self._job, None
        if job is not None:
            atexit.unregister(self.close)
            job.close(error)

    def _times_of(self, time: Any) -> tuple[list[float], str]:
        """One or none, or else the fault."""
        if time is None or not self._graph.is_dated:
            return [], "" if time is None else "the model was trained without times; leave time out"
        fault = (
            f"time is {time!r}; expected {'one date, such as 2020-04-23' if self._graph.has_dates else 'one number'}"
        )
        try:
            number = (
                (np.datetime64(time) - np.datetime64(0, "D")) / np.timedelta64(1, "D")
                if self._graph.has_dates
                else float(time)
            )
        except (TypeError, ValueError):
            return [], fault
        return ([float(number)], "") if np.isfinite(number) else ([], fault)

    def _positions_of(self, vertices: Sequence[int] | torch.Tensor | None) -> tuple[list[int], str]:
        """Or else the fault."""
        fault = f"expected positions of vertices from 0 to {self.num_vertices - 1}, or a mask over them"
        try:
            given = torch.as_tensor([] if vertices is None else vertices)
        except (TypeError, ValueError, RuntimeError):
            return [], fault
        if given.dtype == torch.bool and given.shape == (self.num_vertices,):
            given = given.nonzero()
        is_whole = given.dtype != torch.bool and not given.is_floating_point()
        if given.numel() > 0 and not (is_whole and given.min() >= 0 and given.max() < self.num_vertices):
            return [], fault
        return given.flatten().tolist(), ""
