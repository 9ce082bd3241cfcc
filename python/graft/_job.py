"""What all calls share: the ranks' connection, their settings, and how an error ends them."""

import itertools
import json
import os
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Any, Self, TypeAlias

import torch

from graft import _data, _emulated_gpu, _engine
from graft._data import GivenData, Graph
from graft._errors import InputError
from graft._given_module import DataFacts, GivenModule
from graft._outside_values import fingerprints_of, require_alike
from graft._overrides import Overrides, assignment, assignments_of
from graft._translation.refusal import refusing_changed_passes
from graft._usage import PAIRS, Use, account_for

Model: TypeAlias = torch.nn.Module | str | None


class Job:
    """Making it and leaving it are collective. Bad input is an InputError on all ranks."""

    def __init__(
        self, command: str, data: Graph, model: Model, overrides: Overrides, loss: object = None, *, alone: bool = False
    ) -> None:
        self.module: GivenModule | None = None
        self._data = GivenData()  # the engine reads its arrays where they are
        _emulated_gpu.register_if_wanted()
        self.engine = _engine.Job(alone)
        self.is_first = self.engine.rank() == 0
        try:
            self._configure(command, data, model, overrides, loss)
        except BaseException as error:
            self.close(error)
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close(error)

    def close(self, error: BaseException | None = None) -> None:
        if error is not None:
            self._share(error)
        self.engine.close()
        if self.module:
            self.module.give_back()

    @contextmanager
    def together(self) -> Iterator[None]:
        """For collective work in a job that outlives an error."""
        try:
            yield
        except Exception as error:
            self._share(error)
            raise

    def _share(self, error: BaseException) -> None:
        """After an error that the other ranks do not have, it ends them all, since they may be waiting for this one."""
        if self.engine.size() > 1 and not getattr(error, "on_all_ranks", False):
            # The end of a traceback says most, and a message between ranks is short.
            self.engine.fail(f"rank {self.engine.rank()}: {''.join(traceback.format_exception(error))[-9000:]}")
            error.on_all_ranks = True  # type: ignore[attr-defined]

    @cached_property
    def timeout_seconds(self) -> float:
        return float(self.engine.settings()["comm.timeout_seconds"])

    def set(self, key: str, value: Any) -> None:
        self.engine.set(assignment(key, value))

    def was_given(self, key: str) -> bool:
        return key in self.engine.given_keys()

    def refuse(self, message: str) -> InputError:
        """For a fault that every rank finds by itself."""
        error = InputError(message)
        error.on_all_ranks = True  # type: ignore[attr-defined]
        return error

    def settle_output(self) -> Path:
        """Rank 0's folder. Unless one is named, each call gets a new one, and the latest is resumed or overwritten."""
        folder = self.engine.output()
        if self.is_first and not self.was_given("output"):
            settings = self.engine.settings()
            names = (folder.with_name(f"{folder.name}-{number}") for number in itertools.count(2))
            used = list(itertools.takewhile(Path.exists, itertools.chain([folder], names)))
            if used and "true" in (settings["train.resume"], settings["overwrite"]):
                folder = used[-1]
            elif used:
                folder = folder.with_name(f"{folder.name}-{len(used) + 1}")
        folder = Path(self.engine.from_first(str(folder)))
        self.set("output", folder)
        return folder

    def read_on_first(self, path: Path) -> str:
        """Every rank gets it; empty if there is no such file."""
        return self.engine.from_first(path.read_text() if self.is_first and path.exists() else "")

    def engine_context(self) -> AbstractContextManager[object]:
        """The engine seeds torch's generator to make a registered model, and needs tensors with versions."""
        stack = ExitStack()
        stack.enter_context(refusing_changed_passes() if self.module else torch.random.fork_rng(devices=[]))
        stack.enter_context(torch.inference_mode(False))
        return stack

    def _configure(self, command: str, data: Graph, model: Model, overrides: Overrides, loss: object) -> None:
        path, notes, fault, assignments = "", "", "", []
        try:
            if self.engine.size() > 1:
                fingerprints = fingerprints_of(model, loss)
                require_alike(fingerprints, self._from_first(fingerprints))
            assignments = [*assignments_of(overrides)]
            assignments += self._take_model(model, assignments)
            if self.is_first and self.module and command != "sweep":
                notes = self.module.notes(to_train=command not in ("predict", "evaluate"))
            if self.is_first and isinstance(data, str | os.PathLike):
                path = os.fspath(data) or "."
            elif self.is_first and command not in ("attach", "load"):
                self._data = _data.read(data, self.module.signature(is_link=False) if self.module else None)
        except InputError as error:
            fault = str(error)
        self.engine.configure(command, path, self._data.arrays, assignments, self.module is not None, notes, fault)
        if fault := self.engine.from_first(self._fault_in_use(command) if self.is_first else ""):
            raise self.refuse(fault)
        if self.module is None:
            return

        self.module.facts = DataFacts(**self._from_first(self._facts()._asdict()))
        if self.engine.size() > 1:
            self.module.adopt(self.engine.from_first(self.module.unsaved_values() if self.is_first else ""))
        if not any(self.module.signature(is_link=is_link).takes("edge_weight") for is_link in (False, True)):
            self.set("dataset.edge_weights", False)

    def _from_first(self, values: dict[str, Any]) -> dict[str, Any]:
        return dict(json.loads(self.engine.from_first(json.dumps(values))))

    def _fault_in_use(self, command: str) -> str:
        """Empty if all that the user has given is used, or may be left out."""
        settings, arrays = self.engine.settings(), self._data.by_role()
        has_only_pairs = "y" not in arrays and any(name in arrays for name in PAIRS)
        is_link = settings["dataset.task"] == "link" or (settings["dataset.task"] == "auto" and has_only_pairs)
        of_pairs = is_link or ("label_index" in arrays and arrays["label_index"].ndim == 2)
        signature = self.module.signature(is_link=of_pairs) if self.module else None
        is_dated = ("label_time" if "label_index" in arrays else "node_time") in arrays or "y" not in arrays
        try:
            account_for(Use(self._data.attributes, signature, settings, is_link, command != "predict", is_dated))
        except InputError as error:
            return str(error)
        return ""

    def _facts(self) -> DataFacts:
        arrays = self._data.by_role()
        merges = self.was_given("dataset.merge_weights") or self.engine.settings()["dataset.undirected"] == "true"
        return DataFacts(
            names=[one.name for one in self._data.attributes],
            label_shape=arrays["y"].shape[1:] if "y" in arrays else None,
            merges_repeats=merges,
        )

    def _take_model(self, model: Model, assignments: list[str]) -> list[str]:
        if model is None or isinstance(model, str):
            return [assignment("model.type", model)] if model is not None else []
        if not isinstance(model, torch.nn.Module):
            raise InputError(f'the model is {model!r}; give an instance of torch.nn.Module, or a name such as "gcn"')
        for key in (text.partition("=")[0] for text in assignments):
            if key.removeprefix("sweep.") == "link.decoder":
                raise InputError(
                    "link.decoder is for the built-in models; give your module a method decode(z, edge_label_index)"
                )
            if key.removeprefix("sweep.").startswith("model.") and key != "model.init_from":
                raise InputError(
                    f"{key} is for the built-in models, and this one is a module of your own; leave it out"
                )
        if any(hasattr(vars(part).get("forward"), "recorder") for part in model.modules()):
            raise InputError("the model is attached, for a loop of your own; call graft.detach on it first")
        self.module = GivenModule(model)
        return [assignment("model.type", "given")]
