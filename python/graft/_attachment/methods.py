"""Intercepts a script's calls of its model, and leaves the module an ordinary one in all else."""

import copy
import inspect
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import update_wrapper
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.checkpoint import CheckpointFunction

from graft._attachment import generators
from graft._attachment.recorder import ScriptRecorder, Unrecordable
from graft._attachment.tensors import ScriptTensor
from graft._errors import InputError
from graft._translation.arguments import Arguments
from graft._translation.attributes import remember_state
from graft._translation.layers import rewrite_of
from graft._translation.rules import in_checkpoint


class _Running:
    """The outermost call of any attached model."""

    recorder: ScriptRecorder | None = None
    is_plain = False


def plain_values(values: Any) -> Any:
    return tree_map_only(ScriptTensor, lambda tensor: tensor.handler.plain(tensor), values)


@contextmanager
def _running_plainly() -> Iterator[None]:
    was_plain, _Running.is_plain = _Running.is_plain, True
    try:
        yield
    finally:
        _Running.is_plain = was_plain


class _SeeingPlainCalls(TorchFunctionMode):
    """The graph's own tensors are plain ones, so a call on those alone would pass unseen."""

    def __init__(self, recorder: ScriptRecorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if _Running.is_plain and ScriptTensor not in types:
            return function(*args, **(kwargs or {}))
        return self._recorder.record(function, Arguments(args, kwargs or {}))


@contextmanager
def seeing_autograd_functions() -> Iterator[None]:
    """Torch does not show a tensor's class when an autograd.Function is applied to it, so this replaces `apply`."""
    original = vars(torch.autograd.Function)["apply"]

    def apply(kind: type, *args: Any, **kwargs: Any) -> Any:
        if kind is CheckpointFunction and _Running.recorder is not None and not _Running.is_plain:
            function, _, *inputs = args
            with in_checkpoint(_Running.recorder.recording):
                return function(*inputs)
        if any(isinstance(one, ScriptTensor) for one in (*args, *kwargs.values())):
            args, kwargs = plain_values((args, kwargs))
        with _running_plainly():
            return original.__get__(None, kind)(*args, **kwargs)

    torch.autograd.Function.apply = classmethod(apply)
    try:
        yield
    finally:
        torch.autograd.Function.apply = original


class Method:
    """It stands among a module's attributes, in front of its class's method. A pickle of the module has none."""

    def __init__(self, module: torch.nn.Module, name: str, recorder: ScriptRecorder) -> None:
        self.own = vars(module).get(name)  # if the module had one besides its class's
        self._function: Callable[..., Any] = getattr(module, name)
        update_wrapper(self, self._function, updated=())
        self.recorder = recorder
        self._module = module
        self._name = name
        self._rewrite = rewrite_of(module) if name == "forward" and self.own is None else None
        self._faults: dict[bool, str] = {}  # by the module's mode: why it cannot be recorded, or nothing if it has been

    def __reduce__(self) -> tuple[Any, ...]:
        return (getattr, (self._module, self._name)) if self.own is None else (copy.copy, (self.own,))

    def __deepcopy__(self, memo: dict[int, Any]) -> "Method":
        module = copy.deepcopy(self._module, memo)
        if self.own is not None:
            vars(module)[self._name] = copy.deepcopy(self.own, memo)
        return Method(module, self._name, self.recorder)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        is_in_backward = torch._C._current_graph_task_id() != -1  # as when a checkpoint is computed again
        if _Running.is_plain or is_in_backward:
            return self._function(*args, **kwargs)
        if _Running.recorder is not None:
            return self._call_in(_Running.recorder, args, kwargs)
        mode = self._module.training
        if mode in self._faults:
            return (
                self._call_plainly(args, kwargs, self._faults[mode])
                if self._faults[mode]
                else self._record(args, kwargs)
            )

        restore, drawn = remember_state(self._module), generators.save()
        try:
            result = self._record(args, kwargs)
        except Exception as error:
            if isinstance(error, InputError) and not isinstance(error, Unrecordable):
                raise
            fault = str(error).strip().splitlines()[-1].partition(";")[0] if str(error).strip() else repr(error)
        else:
            self._faults[mode] = ""
            return result
        restore()
        generators.restore(drawn)
        result = self._call_plainly(args, kwargs, fault)  # If it is the script's own fault, this raises it.
        self._faults[mode] = fault
        return result

    def _call_in(self, recorder: ScriptRecorder, args: Any, kwargs: Any) -> Any:
        if self._rewrite is None:
            return self._function(*args, **kwargs)
        return self._rewrite(recorder.recording, self._module, *args, **kwargs)

    def _record(self, args: Any, kwargs: Any) -> Any:
        recorder, is_grad_enabled = self.recorder, torch.is_grad_enabled()
        recorder.start_call([*args, *kwargs.values()])
        _Running.recorder = recorder
        try:
            with torch.inference_mode(False), torch.set_grad_enabled(is_grad_enabled):
                with _SeeingPlainCalls(recorder):
                    result = self._call_in(recorder, args, kwargs)
                recorder.finish_call(tree_leaves(result))
            return result
        finally:
            _Running.recorder, recorder.is_in_call = None, False
            recorder.recording.forget()

    def _call_plainly(self, args: Any, kwargs: Any, fault: str) -> Any:
        start = time.perf_counter()
        args, kwargs = plain_values((args, kwargs))
        with _running_plainly():
            result = self._function(*args, **kwargs)
        self.recorder.notes.add(fault, 0, time.perf_counter() - start, is_in_model=True)
        return result


def _names_to_intercept(module: torch.nn.Module, *, is_whole_model: bool) -> list[str]:
    """A script may also call a part of its model, if that passes messages."""
    if isinstance(module, torch.jit.ScriptModule):
        return []
    if not is_whole_model:
        passes_messages = any(hasattr(part, "propagate") or rewrite_of(part) for part in module.modules())
        return (
            ["forward"] if passes_messages and not isinstance(module, torch.nn.ModuleList | torch.nn.ModuleDict) else []
        )
    own = [name for name, _ in inspect.getmembers_static(type(module), inspect.isfunction)]
    own = [name for name in own if not hasattr(torch.nn.Module, name) and name != "reset_parameters"]
    return ["forward", *(name for name in own if not name.startswith("_") and not hasattr(module, "propagate"))]


def intercept(model: torch.nn.Module, recorder: ScriptRecorder) -> None:
    release(model)
    for module in model.modules():
        for name in _names_to_intercept(module, is_whole_model=module is model):
            vars(module)[name] = Method(module, name, recorder)


def release(model: torch.nn.Module) -> None:
    for module in model.modules():
        for name, method in [(name, one) for name, one in vars(module).items() if isinstance(one, Method)]:
            del vars(module)[name]
            if method.own is not None:
                vars(module)[name] = method.own


def recorder_of(model: torch.nn.Module) -> ScriptRecorder | None:
    method = vars(model).get("forward")
    return method.recorder if isinstance(method, Method) else None
