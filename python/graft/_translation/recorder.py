"""Sees every call of torch in a model's pass, and picks the rule that turns a call on lazy tensors into nodes."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from graft._translation import decompositions, row_rules
from graft._translation.arguments import Arguments
from graft._translation.lazy import LazyTensor, RowCount
from graft._translation.nodes import Node
from graft._translation.pass_recording import PassRecording
from graft._translation.random_draws import RANDOM_FUNCTIONS
from graft._translation.refusal import HOOK_REASON, Inexact
from graft._translation.row_wise import CallResult
from graft._translation.rules import METADATA, apply_rule, canonicalize, in_checkpoint, result_of, saved_tensors_hooks


class Recorder(TorchFunctionMode):
    """Records one pass. As a mode it also sees calls without a LazyTensor, such as torch.zeros(x.size(0))."""

    def __init__(self, recording: PassRecording) -> None:
        super().__init__()
        self._recording = recording
        self._outer_hooks = saved_tensors_hooks()
        self._grad_enabled = torch.is_grad_enabled()

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if self._recording.is_in_checkpoint or saved_tensors_hooks() == self._outer_hooks:
            return self._record(function, types, Arguments(args, kwargs or {}))
        with in_checkpoint(self._recording):
            return self._record(function, types, Arguments(args, kwargs or {}))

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
                function, arguments, lambda: CallResult(apply_rule(recording, rule, arguments))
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
        name, pure_function, in_place = canonicalize(function)
        if name in METADATA:
            with torch._C.DisableTorchFunctionSubclass():
                return arguments.apply(function)
        self._refuse_contexts(arguments)

        if not arguments.args and "input" in arguments.kwargs:
            arguments = Arguments((arguments.kwargs.pop("input"),), arguments.kwargs)
        first = arguments.args[0] if arguments.args else None
        if name in decompositions.RULES and not in_place and (isinstance(first, LazyTensor) or name.endswith("_as")):
            with self:
                result = apply_rule(recording, decompositions.RULES[name], arguments)
            if result is not None:
                return result

        if arguments.kwargs.get("inplace"):
            in_place, arguments = True, Arguments(arguments.args, arguments.kwargs | {"inplace": False})
        node_arguments = arguments.map(recording.node_of)
        result, is_view = recording.constants.result_of(
            function, node_arguments, lambda: result_of(recording, name, pure_function, node_arguments)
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
