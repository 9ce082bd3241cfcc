"""The life of attached models: the calls that users make, and the jobs behind them."""

import atexit
import json
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, TypeVar
from weakref import WeakSet

import torch

from graft import _engine
from graft._attachment import generators, methods
from graft._attachment.executor import Executor
from graft._attachment.graphs import digest_of
from graft._attachment.known_tensors import KnownTensors, tensors_in
from graft._attachment.meetings import Errand, Meetings
from graft._attachment.notes import Notes
from graft._attachment.recorder import ScriptRecorder
from graft._errors import InputError
from graft._job import Job
from graft._overrides import Overrides, assignments_of
from graft._translation import held_values
from graft._translation.attributes import holds_rows
from graft._translation.constants import ConstantCache
from graft._translation.translation import without_compiling

Module = TypeVar("Module", bound=torch.nn.Module)

_KEYS = ("cluster", "device", "threads", "tf32", "comm.", "plan.")
_KEYS_OF_RUNS = ("plan.path", "plan.drop_ranks", "plan.adapt")
_TOLERANCE = 1e-5


class _Attachment:
    """The job for one graph. Models that are attached to the same tensors share it, and so its plans."""

    def __init__(self, data: Any, settings: list[str], meetings: Meetings) -> None:
        self.settings = settings
        self.models: WeakSet[torch.nn.Module] = WeakSet()
        self.job = Job("attach", None, None, settings)
        try:
            self.known = KnownTensors(data, constants := ConstantCache())
            self._require_same_data()
            self.executor = Executor(self.job, meetings, self.known.features)
        except BaseException as error:
            self.job.close(error)
            raise
        notes = Notes(warns=self.job.is_first and self.job.engine.size() > 1)
        self.recorder = ScriptRecorder(self.known, constants, self.executor, notes)

    def is_for(self, data: Any, settings: list[str]) -> bool:
        own = [(name, id(tensor)) for name, tensor in self.known.of_data.items()]
        return settings == self.settings and own == [(name, id(tensor)) for name, tensor in tensors_in(data)]

    def add(self, model: torch.nn.Module) -> None:
        """The model gets rank 0's weights, and the script its generators."""
        engine = self.job.engine
        if engine.size() > 1:
            packed = held_values.pack(model, with_weights=True) if self.job.is_first else ""
            held_values.unpack(engine.from_first(packed), model, with_weights=True)
            generators.restore(engine.from_first(generators.save()))
        methods.intercept(model, self.recorder)
        self.models.add(model)

    def _require_same_data(self) -> None:
        if self.job.engine.size() == 1:
            return
        own = json.dumps({name: _fingerprint_of(tensor) for name, tensor in self.known.of_data.items()})
        first, *others = map(json.loads, self.job.engine.meet(own, 0, ""))
        for rank, other in enumerate(others, 1):
            for name in sorted(first.keys() | other.keys()):
                (text, value), (its_text, its_value) = (one.get(name, ("", 0)) for one in (first, other))
                if text != its_text or abs(value - its_value) > _TOLERANCE * abs(value):
                    raise self.job.refuse(
                        f"the data's '{name}' differs between rank 0 and rank {rank}; let every rank load the same, "
                        "and call torch_geometric.seed_everything before anything is split or drawn"
                    )


def _fingerprint_of(tensor: torch.Tensor) -> tuple[str, float]:
    """Exact for whole numbers. Hosts may have rounded others differently."""
    if tensor.layout != torch.strided:
        entries = tensor.to_sparse_coo().coalesce()
        return digest_of(entries.indices()), _fingerprint_of(entries.values())[1]
    if not tensor.is_floating_point():
        return digest_of(tensor), 0
    rows = torch.atleast_2d(tensor.detach()).flatten(1)
    sizes = torch.linalg.vector_norm(rows, 1, dim=1).nan_to_num(0, 1, 1).cpu().double()
    return str(tensor.shape), float(sizes @ torch.linspace(1, 2, len(sizes), dtype=torch.float64))


class _Process:
    """All attachments of this process."""

    def __init__(self) -> None:
        self.attachments: list[_Attachment] = []
        self._meetings = Meetings()
        self._changes = ExitStack()  # to torch, while any model is attached
        self._pooled: _engine.PooledTensors | None = None

    def attachment_for(self, data: Any, settings: list[str]) -> _Attachment:
        found = next((one for one in self.attachments if one.is_for(data, settings)), None)
        self.close_unused(Errand.ATTACHING, but=found)
        if found is not None:
            return found
        made = _Attachment(data, settings, self._meetings)
        if not self.attachments:
            self._changes.enter_context(methods.seeing_autograd_functions())
            self._changes.enter_context(without_compiling())
            self._pooled = _engine.PooledTensors()
            atexit.register(self._close_at_exit)
        self.attachments.append(made)
        self._meetings.jobs.append(made.job)
        return made

    def close_unused(self, errand: Errand, but: _Attachment | None = None) -> None:
        """Those that have no model on any rank."""
        used = [place for place, one in enumerate(self.attachments) if one.models or one is but]
        if self.attachments and self.attachments[0].executor.ranks > 1:
            visits = self._meetings.meet(errand, "attachments", wishes=used)
            used = [place for visit in visits for place in visit.wishes] if visits else [*range(len(self.attachments))]
        self._close([one for place, one in enumerate(self.attachments) if place not in used])

    def _close(self, unused: list[_Attachment], error: BaseException | None = None) -> None:
        for attachment in reversed(unused):
            self.attachments.remove(attachment)
            self._meetings.jobs.remove(attachment.job)
            attachment.executor.close(error)
        if not self.attachments:
            self._changes.close()
            self._pooled = None
            atexit.unregister(self._close_at_exit)

    def _close_at_exit(self) -> None:
        error = None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)
        if error is None and self.attachments[0].executor.ranks > 1:
            try:
                self._meetings.meet(Errand.LEAVING)
            except InputError as refusal:  # The ranks that have not ended raise it.
                error = refusal
        self._close([*self.attachments], error)


_process = _Process()


def _module_of(model: object) -> torch.nn.Module:
    if not isinstance(model, torch.nn.Module):
        raise InputError(f"the model is {model!r}; give an instance of torch.nn.Module")
    return getattr(model, "_orig_mod", model)  # behind torch.compile


def attach(model: Module, data: Any, overrides: Overrides = None) -> Module:
    """From now on the model's calls on this graph run on all ranks, and the script's own loop follows unchanged.

    Args:
        model: Any module. It is changed in place and returned, with rank 0's weights.
        data: A PyG Data or HeteroData, or a dict of tensors. Every rank must have the same.
        overrides: Keys for the cluster, the devices and the plan, such as {"comm.compress": "bf16"}.
    """
    module, settings = _module_of(model), [*assignments_of(overrides)]
    if isinstance(module, torch.jit.ScriptModule):
        raise InputError("the model is compiled with TorchScript; pass the module as it was before")
    if not isinstance(data, Mapping) and not (hasattr(data, "stores") and hasattr(data, "to_dict")):
        raise InputError(f"data is a {type(data).__name__}; give a PyG Data, such as dataset[0], or a dict of tensors")
    for key in (text.partition("=")[0] for text in settings):
        if not key.startswith(_KEYS) or key in _KEYS_OF_RUNS:
            raise InputError(f"{key} is for graft.train, and an attached model has the script's own loop; leave it out")
    _process.attachment_for(data, settings).add(module)
    return model


def detach(model: Module) -> Module:
    """Makes it an ordinary module again, and returns it."""
    module = _module_of(model)
    for part in module.modules():  # What it keeps of a call, such as a layer's cache, becomes plain.
        kept = {name: value for name, value in vars(part).items() if name not in held_values.MODULE_INTERNALS}
        vars(part).update({name: methods.plain_values(value) for name, value in kept.items() if holds_rows(value)})
    methods.release(module)
    for attachment in _process.attachments:
        attachment.models.discard(module)
    _process.close_unused(Errand.EVALUATING)
    return model


def summary(model: torch.nn.Module) -> dict[str, Any]:
    """The plans of an attached model, its times so far, and the lines that are gathered. Any one rank may ask."""
    recorder = methods.recorder_of(_module_of(model))
    if recorder is None:
        raise InputError("the model is not attached; call graft.summary between graft.attach and graft.detach")
    return recorder.values.executor.summary() | {"gathered": recorder.notes.summary()}
