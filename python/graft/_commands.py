"""The commands of the program `graft`, as functions."""

import csv
import json
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from graft._data import Graph
from graft._given_module import GivenModule
from graft._job import Job, Model
from graft._loss import GivenLoss, Loss
from graft._optimizer import GivenOptimizer, Optimizer
from graft._overrides import Overrides
from graft._progress import ProgressBar

_SIGNAL_STATUS = 128  # and the signal's number


@dataclass(frozen=True)
class Run:
    """What a training run has written, on every rank."""

    output: Path
    """The run's folder, on rank 0's host."""
    summary: dict[str, Any]
    """summary.json. It is empty if the run has paused, as it does at train.max_seconds."""
    metrics: list[dict[str, Any]] = field(repr=False)
    """The lines of metrics.jsonl: one for each epoch."""


@dataclass(frozen=True)
class Sweep:
    """What a sweep has written, on every rank. The tables are empty if it has paused."""

    output: Path
    """Its folder, on rank 0's host."""
    table: list[dict[str, Any]]
    """The rows of sweep.csv: one for each setting, and the best first."""
    runs: list[dict[str, Any]] = field(repr=False)
    """The rows of runs.csv."""


@dataclass(frozen=True)
class Partition:
    """A plan that has been made ahead, on every rank."""

    output: Path
    """Its folder on rank 0's host, for plan.path."""
    parts: torch.Tensor
    """Each vertex's rank."""
    plan: dict[str, Any] = field(repr=False)
    """plan.json."""


@dataclass(frozen=True)
class Info:
    """A dataset as Graft reads it. Printed, it is the text of `graft info`."""

    vertices: int
    edges: int
    features: int
    outputs: int
    """The classes, labels or regression targets; 0 without labels."""
    task: str | None
    train_size: int
    val_size: int
    test_size: int
    text: str = field(repr=False)
    edge_features: int = 0

    def __str__(self) -> str:
        return self.text


def _is_true(answer: Any) -> bool:
    """A callback such as `lambda metrics: writer.add(metrics)` may return anything, and means nothing by it."""
    return (answer.item() if getattr(answer, "shape", None) == () else answer) is True


def _raise_if_stopped(status: int, remedy: str) -> None:
    if status == _SIGNAL_STATUS + signal.SIGINT:
        raise KeyboardInterrupt(remedy)
    if status != 0:
        sys.exit(status)


def _rows_of(table: str) -> list[dict[str, Any]]:
    def value_of(cell: str) -> Any:
        try:
            return json.loads(cell or "null")
        except ValueError:
            return cell

    return [{name: value_of(cell) for name, cell in row.items()} for row in csv.DictReader(table.splitlines())]


def train(
    data: Graph,
    model: Model = None,
    overrides: Overrides = None,
    *,
    loss: Loss | None = None,
    optimizer: "Optimizer | None" = None,
    on_epoch: Callable[[dict[str, Any]], bool | None] | None = None,
    progress: bool = True,
) -> Run:
    """Trains on the whole graph, and writes the run's folder. A module ends with the last weights on every rank.

    Args:
        data: A PyG Data, a dict of the plain form's arrays, or the path of a dataset or configuration. Only rank 0's
            is read.
        model: A module that is called as model(x, edge_index), or the name of a built-in model.
        overrides: Keys of the configuration and their values, such as {"train.epochs": 200}.
        loss: In place of the task's; called as loss(scores[train_mask], y[train_mask]).
        optimizer: In place of Adam: one or a list of torch's for the module's parameters, or a function from
            parameters to those.
        on_epoch: Called on every rank with each epoch's metrics. The run ends when it returns True.
        progress: Whether rank 0 shows a bar.

    Raises:
        InputError: On all ranks, for bad input or a model that would not be exact.
        KeyboardInterrupt: After Ctrl-C, once the epoch has ended and a checkpoint is written.
    """
    with Job("train", data, model, overrides, loss) as job, job.engine_context(), ExitStack() as stack:
        for key in ("train.lr", "train.weight_decay", "train.optimizer") if optimizer is not None else ():
            if job.was_given(key):
                raise job.refuse(f"{key} is for Graft's own Adam; set it in your optimizer")
        if loss is not None and job.was_given("train.class_weights"):
            raise job.refuse("train.class_weights is for Graft's own loss; weigh the classes in yours")
        for name, function in (("loss", loss), ("on_epoch", on_epoch)):
            if function is not None and (not callable(function) or isinstance(function, type)):
                raise job.refuse(f"{name} is {function!r}; give a function, or an instance that can be called")
        job.settle_output()
        job.engine.resume_if_restarted()
        output = job.engine.output()

        status = job.engine.train(
            job.module,
            None if loss is None else GivenLoss(loss, job),
            None if optimizer is None else GivenOptimizer(optimizer),
            None if on_epoch is None else lambda line: _is_true(on_epoch(json.loads(line))),
            stack.enter_context(ProgressBar(is_shown=progress and job.is_first)),
            threading.current_thread() is threading.main_thread(),
        )
        weights = [path for name in ("model", "best") if (path := output / f"{name}.safetensors").exists()]
        if job.is_first and job.module and weights:
            job.module.keep_notes(job.engine.notes_in(weights[0]))
        summary, metrics = (job.read_on_first(output / name) for name in ("summary.json", "metrics.jsonl"))

    _raise_if_stopped(status, f"the run is saved in {output}; go on with train.resume=True")
    return Run(output, json.loads(summary or "{}"), [json.loads(line) for line in metrics.splitlines()])


def predict(data: Graph, model: Model = None, overrides: Overrides = None) -> torch.Tensor | None:
    """The scores of all vertices, or of predict.vertices, on rank 0, and None on the others.

    A module runs with its own weights, or is first given those of model.init_from. With the key `output`, the files of
    `graft predict` are written too.
    """
    with Job("predict", data, model, overrides) as job, job.engine_context(), ExitStack() as stack:
        if job.is_first and not job.was_given("output"):
            job.set("output", stack.enter_context(tempfile.TemporaryDirectory(prefix="graft-")))
        job.engine.predict(job.module)
        return torch.from_numpy(np.load(job.engine.output() / "logits.npy")) if job.is_first else None


def evaluate(data: Graph, model: Model = None, overrides: Overrides = None) -> dict[str, Any]:
    """The metrics of a module's own weights or of model.init_from, on every rank, as `graft evaluate` gives them.

    With the key `output`, they are written to summary.json too.
    """
    with Job("evaluate", data, model, overrides) as job, job.engine_context(), ExitStack() as stack:
        if job.is_first and not job.was_given("output"):
            job.set("output", stack.enter_context(tempfile.TemporaryDirectory(prefix="graft-")))
        return dict(json.loads(job.read_on_first(job.engine.evaluate(job.module) / "summary.json")))


def sweep(data: Graph, model: Callable[[], torch.nn.Module] | str | None = None, overrides: Overrides = None) -> Sweep:
    """Trains with each combination of the values that `overrides` list, as in {"train.lr": [0.01, 0.001]}.

    `model` is the name of a built-in model, or a function that makes a new module. It is called for each run, after
    torch has been seeded with that run's train.seed. With the same `output`, a sweep goes on where it has stopped.
    """
    make = None if isinstance(model, torch.nn.Module | str) else model
    with Job("sweep", data, make() if make else model, overrides) as job, job.engine_context():
        if isinstance(model, torch.nn.Module):
            raise job.refuse(
                "each run of a sweep needs a new module; pass a function that makes one, as lambda: MyModel()"
            )

        def make_for(seed: int) -> GivenModule:
            assert make is not None
            assert job.module is not None
            torch.manual_seed(seed)
            return GivenModule(make(), job.module.facts)

        output = job.settle_output()
        status = job.engine.sweep(make_for if make else None, threading.current_thread() is threading.main_thread())
        table, runs = (_rows_of(job.read_on_first(output / name)) for name in ("sweep.csv", "runs.csv"))
    _raise_if_stopped(status, f"the sweep is saved in {output}; to go on, call it again with that output")
    return Sweep(output, table, runs)


def partition(
    data: Graph,
    model: Model = None,
    overrides: Overrides = None,
    *,
    parts: int | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Partition:
    """Plans for the file that the key `cluster` names, or for so many equal `parts`, and writes the plan into `out`."""
    with Job("partition", data, model, overrides) as job, job.engine_context():
        if parts is not None and not 1 <= parts <= job.engine.MOST_PARTS:
            raise job.refuse(f"parts is {parts}; expected 1 to {job.engine.MOST_PARTS}")
        if out is not None:
            job.set("output", out)
        output = job.settle_output()
        owners = job.engine.partition(job.module, parts or 0)
        return Partition(output, torch.tensor(owners), json.loads(job.read_on_first(output / "plan.json")))


def info(data: Graph, overrides: Overrides = None) -> Info:
    """Reads and checks a dataset."""
    with Job("info", data, None, overrides) as job:
        facts, text = job.engine.describe()
    task = facts.task if facts.outputs > 0 else None
    train_size, val_size, test_size = facts.split_sizes
    return Info(
        facts.vertices,
        facts.edges,
        facts.features,
        facts.outputs,
        task,
        train_size,
        val_size,
        test_size,
        text,
        facts.edge_features,
    )
