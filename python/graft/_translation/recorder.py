"""Sees every call of torch in a model's pass, and picks the rule that turns a call on lazy tensors into nodes."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from graft._translation import decompositions, graph_rules, row_rules
from graft._translation.arguments import Arguments
from graft._translation.lazy import LazyTensor, RowCount
from graft._translation.nodes import Node
from graft._translation.random_draws import RANDOM_FUNCTIONS
from graft._translation.recording import Recording
from graft._translation.refusal import HOOK_REASON, Inexact
from graft._translation.row_wise import CallResult, row_wise

_RULES = row_rules.RULES | graph_rules.RULES
_METADATA = {"device", "is_cuda", "is_cpu", "is_meta", "is_mps", "is_quantized", "is_mkldnn", "is_sparse_csr"} | {
    *("numel", "nelement", "len", "is_floating_point", "is_complex", "is_contiguous", "element_size", "get_device")
}
_OPERATORS = {"add", "sub", "mul", "truediv", "div", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"}
_NUMPYS_NAMES = {"axis": "dim", "keepdims": "keepdim"}


@cache
def _accepts(function: Callable[..., Any], positional: int, *names: str) -> bool:
    try:
        inspect.signature(function).bind(*range(positional), **dict.fromkeys(names))
    except TypeError:
        return False
    return True


@cache
def _canonicalize(function: Any) -> tuple[str, Callable[..., Any], bool]:
    """Returns a function's plain name, its out-of-place form, and whether it changes its first argument in place."""
    name = getattr(function, "__name__", repr(function))
    if name == "__get__":
        return getattr(function.__self__, "__name__", name), function, False

    plain = name.strip("_")
    is_operator = name.startswith("__")
    if is_operator and plain[0] == "i" and plain[1:] in _OPERATORS:
        return plain[1:].replace("true", ""), getattr(torch.Tensor, f"__{plain[1:]}__"), True
    if plain != "setitem" and (is_operator or not name.endswith("_")):
        return {"truediv": "div", "true_divide": "div"}.get(plain, plain), function, False
    if hasattr(torch.Tensor, plain) and callable(getattr(torch.Tensor, plain)):
        return plain, getattr(torch.Tensor, plain), True

    def on_a_copy(first: torch.Tensor, *args: Any, **kwargs: Any) -> torch.Tensor:
        first = first.clone(memory_format=torch.contiguous_format)
        function(first, *args, **kwargs)
        return first

    return plain, on_a_copy, True


def _saved_tensors_hooks() -> object:
    """Returns the hooks through which autograd saves tensors at this moment."""
    return torch._C._autograd._top_saved_tensors_default_hooks(True)


class Recorder(TorchFunctionMode):
    """Records one pass. As a mode it also sees calls without a LazyTensor, such as torch.zeros(x.size(0))."""

    def __init__(self, recording: Recording) -> None:
        super().__init__()
        self._recording = recording
        self._outer_hooks = _saved_tensors_hooks()
        self._grad_enabled = torch.is_grad_enabled()

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if self._recording.is_in_checkpoint or _saved_tensors_hooks() == self._outer_hooks:
            return self._record(function, types, Arguments(args, kwargs or {}))
        # An activation checkpoint would run its function again in backward, where there are no rows. It does so only
        # for tensors that were saved through its hooks, so these hooks take the place of its own.
        self._recording.is_in_checkpoint = True
        try:
            with torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda saved: saved):
                return self._record(function, types, Arguments(args, kwargs or {}))
        finally:
            self._recording.is_in_checkpoint = False

    def _record(self, function: Any, types: Any, arguments: Arguments) -> Any:
        has_rows = LazyTensor in types
        if self._recording.has_replaced_tensors:
            arguments = arguments.map(self._recording.current)
            has_rows = any(isinstance(leaf, LazyTensor) for leaf in arguments.leaves())
        try:
            return self._call_on_rows(function, arguments) if has_rows else self._call_plain(function, arguments)
        except Inexact as reason:
            raise self._recording.refusal(reason) from None

    def _call_plain(self, function: Any, arguments: Arguments) -> Any:
        recording = self._recording
        name = getattr(function, "__name__", "")
        rule = row_rules.RULES_WITHOUT_ROWS.get(name)
        if rule and any(isinstance(leaf, RowCount) for leaf in arguments.leaves()):
            result = recording.constants.result_of(
                function, arguments, lambda: CallResult(self._apply_rule(rule, arguments))
            ).nodes
            if result is not None:
                return recording.lazy(result) if isinstance(result, Node) else result
        if name == "register_hook":
            raise Inexact(HOOK_REASON)
        if name in RANDOM_FUNCTIONS:
            return recording.draws.track(recording.draws.draw(name, function, *arguments.args, **arguments.kwargs))
        if not recording.draws.depends_on_draw(arguments):
            return arguments.apply(function)
        if name == "__bool__":
            raise Inexact("a random draw decides what it computes, and a plan is for one computation; multiply by it")
        return recording.draws.track(arguments.apply(function))

    def _call_on_rows(self, function: Any, arguments: Arguments) -> Any:
        recording = self._recording
        name, pure_function, in_place = _canonicalize(function)
        if name in _METADATA:
            with torch._C.DisableTorchFunctionSubclass():
                return arguments.apply(function)
        self._refuse_contexts(arguments)

        if not arguments.args and "input" in arguments.kwargs:
            arguments = Arguments((arguments.kwargs.pop("input"),), arguments.kwargs)
        first = arguments.args[0] if arguments.args else None
        if name in decompositions.RULES and not in_place and (isinstance(first, LazyTensor) or name.endswith("_as")):
            with self:
                result = self._apply_rule(decompositions.RULES[name], arguments)
            if result is not None:
                return result

        if arguments.kwargs.get("inplace"):
            in_place, arguments = True, Arguments(arguments.args, arguments.kwargs | {"inplace": False})
        node_arguments = arguments.map(recording.node_of)
        result, is_view = recording.constants.result_of(
            function, node_arguments, lambda: self._result_of(name, pure_function, node_arguments)
        )

        if in_place:
            return recording.write_in_place(first, result)
        if isinstance(first, LazyTensor) and result is first.node and name in row_rules.SAME_TENSOR:
            return first
        version_counter = first.version_counter if is_view and isinstance(first, LazyTensor) else None
        if isinstance(result, Node):
            return recording.lazy(result, version_counter)
        if isinstance(result, torch.Tensor):
            return result
        return type(result)([recording.lazy(one, version_counter) for one in result])

    def _result_of(self, name: str, function: Callable[..., Any], arguments: Arguments) -> CallResult:
        result = self._apply_rule(_RULES[name], arguments) if name in _RULES else None
        if result is None:
            return row_wise(name, function, arguments, self._recording.graph.vertices)
        return CallResult(result, name in ("detach", "data") or (name == "getitem" and result is arguments.args[0]))

    def _apply_rule(self, rule: Callable[..., Any], arguments: Arguments) -> Any:
        """Returns the rule's result, or None if the call is not its kind or has an argument that it does not take."""
        kwargs = {_NUMPYS_NAMES.get(name, name): value for name, value in arguments.kwargs.items()}
        if not _accepts(rule, len(arguments.args) + 1, *kwargs):
            return None
        return rule(self._recording, *arguments.args, **kwargs)

    def _refuse_contexts(self, arguments: Arguments) -> None:
        if arguments.kwargs.get("out") is not None:
            raise Inexact("it passes `out` to a function on the rows; assign the result instead")
        if torch.is_autocast_enabled(self._recording.device.type):
            raise Inexact("it computes under autocast, and Graft computes in float32")
        # Unlike no_grad, the forward of an autograd.Function also turns forward-mode gradients off.
        if self._grad_enabled and not torch._C._is_fwd_grad_enabled() and not torch.is_inference_mode_enabled():
            raise Inexact(
                "the rows go through an autograd.Function, a backward hook or a reentrant checkpoint; "
                "use torch's functions and detach, or use_reentrant=False"
            )
