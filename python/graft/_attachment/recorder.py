"""Turns a script's calls of torch into nodes where there is a rule, and gives all others whole tensors."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import Any

import torch

from graft._attachment import reductions, script_rules, whole_calls
from graft._attachment.executor import Executor
from graft._attachment.expressions import Expressions
from graft._attachment.graphs import is_edge_index
from graft._attachment.known_tensors import KnownTensors
from graft._attachment.losses import LOSSES, loss_over_ranks
from graft._attachment.notes import Notes
from graft._attachment.recording import ScriptRecording
from graft._attachment.script_lines import script_lines
from graft._attachment.tensors import Expression, Memory, ScriptTensor
from graft._attachment.values import Values
from graft._errors import InputError
from graft._translation import decompositions, row_rules
from graft._translation.arguments import Arguments
from graft._translation.constants import ConstantCache
from graft._translation.lazy import RowCount
from graft._translation.nodes import Stages
from graft._translation.refusal import Inexact
from graft._translation.rules import METADATA, apply_rule, canonicalize, in_checkpoint, saved_tensors_hooks

_METADATA = METADATA | {"dim", "ndim", "dtype", "layout", "is_sparse", "is_nested", "is_inference", "hash"}
_CHANGE_AUTOGRAD = {"register_hook", "retain_grad", "requires_grad", "set"}
_DRAWS = {"rand_like": torch.rand, "randn_like": torch.randn}


class Unrecordable(InputError):
    """The whole call of the model must run on plain tensors."""


def _trains_rows(arguments: Arguments) -> bool:
    return any(isinstance(leaf, ScriptTensor) and leaf.requires_grad for leaf in arguments.leaves())


class ScriptRecorder:
    def __init__(self, known: KnownTensors, constants: ConstantCache, executor: Executor, notes: Notes) -> None:
        self.values = Values(executor, known)
        self.notes = notes
        self.recording = ScriptRecording(self, known, constants, self.values)
        self.is_in_call = False
        self._known = known
        self._expressions = Expressions(self.recording, known, self.values)

    def start_call(self, arguments: Iterable[object]) -> None:
        self._known.notice(arguments)
        self.is_in_call = True

    def finish_call(self, results: Sequence[object]) -> None:
        self._expressions.forget_copies()
        lazy = [one.expression for one in results if isinstance(one, ScriptTensor)]
        self.recording.finish([one for one in lazy if one.needs_pass and one.vertices is None])

    def plain(self, tensor: ScriptTensor) -> torch.Tensor:
        with torch._C.DisableTorchFunction():
            return self.values.plain(tensor)

    def record(self, function: Any, arguments: Arguments) -> Any:
        name = canonicalize(function)[0]
        if name in _METADATA or (name == "requires_grad" and not isinstance(arguments.args[0], ScriptTensor)):
            with torch._C.DisableTorchFunctionSubclass():
                return arguments.apply(function)
        # Unlike no_grad, the forward of an autograd.Function also turns forward-mode gradients off.
        if not torch._C._is_fwd_grad_enabled() and not torch.is_inference_mode_enabled() and _trains_rows(arguments):
            raise Unrecordable(
                f"at {script_lines()[0]}, an autograd.Function's `apply` was looked up before graft.attach; "
                "write Function.apply(...) where it is called"
            )
        with ExitStack() as contexts:
            if saved_tensors_hooks() is not None and not self.recording.is_in_checkpoint:
                contexts.enter_context(in_checkpoint(self.recording))
            if torch.is_inference_mode_enabled():  # Its tensors have no versions.
                contexts.enter_context(torch.inference_mode(False))
                contexts.enter_context(torch.no_grad())
            result = self._record(function, arguments)
            if not self.is_in_call:
                self.finish_call([])
            return result

    def by_relation(self, x: Any, edge_index: Any, edge_type: Any, stages: Stages) -> torch.Tensor | None:
        if not all(type(one) is torch.Tensor and one.dtype == torch.long for one in (edge_index, edge_type)):
            return None
        if not is_edge_index(edge_index) or edge_type.shape != edge_index.shape[1:] or not isinstance(x, torch.Tensor):
            return None
        try:
            product = self._expressions.by_relation(self._recognize(x), edge_index, edge_type, stages)
        except Inexact:
            return None
        return self.recording.tensor_for(product)

    def dispatch(self, function: Any, arguments: Arguments) -> Any:
        """For a call from compiled code, where autograd has not seen the tensor."""
        with torch.overrides.enable_reentrant_dispatch():
            if torch.is_grad_enabled() and _trains_rows(arguments):
                raise Unrecordable(
                    f"at {script_lines()[0]}, compiled code reads rows that lie on the ranks; give it tensor.to_dense()"
                )
            return arguments.map(self.values.plain).apply(function)

    def _record(self, function: Any, given: Arguments) -> Any:
        name, pure_function, in_place = canonicalize(function)
        arguments = given.map(self._recognize)
        leaves = arguments.leaves()
        lazy = [leaf for leaf in leaves if isinstance(leaf, ScriptTensor)]
        if not lazy and name == "linear" and (rows := self._as_rows(arguments.args[0])) is not None:
            arguments, lazy = arguments._replace(args=(rows, *arguments.args[1:])), [rows]
        if not lazy and not script_rules.is_sparse_product(name, arguments):
            is_factory = name in script_rules.FACTORIES and any(isinstance(leaf, RowCount) for leaf in leaves)
            if not is_factory:
                return arguments.apply(function)
        first = arguments.args[0] if arguments.args else None
        if isinstance(first, ScriptTensor) and name in ("size", "shape"):
            return first.size(*arguments.args[1:], **arguments.kwargs)
        if isinstance(first, ScriptTensor) and name in _DRAWS:
            return _DRAWS[name](first.shape, **{"dtype": first.dtype, "device": first.device} | arguments.kwargs)

        if arguments.kwargs.get("inplace"):
            in_place, pure_arguments = True, Arguments(arguments.args, arguments.kwargs | {"inplace": False})
        else:
            pure_arguments = arguments
        try:
            if in_place:
                return self._change(name, pure_function, pure_arguments)
            result = self._apply(name, function, arguments)
            return given.args[0] if result is first else result
        except Inexact as reason:
            why = str(reason).partition(";")[0]  # The remedy that follows is for a refusal.
        return self._compute_whole(name, function, arguments, why, changes_first=in_place)

    def _recognize(self, value: Any) -> Any:
        if isinstance(value, ScriptTensor):
            is_plain = value.memory.is_changed or value.handler is not self
            return value.handler.plain(value) if is_plain else value
        if (
            type(value) is torch.Tensor
            and value.layout == torch.strided
            and (expression := self._known.expression_of(value)) is not None
        ):
            return self.recording.tensor_for(expression, Memory(expression, value))
        return value

    def _as_rows(self, table: torch.Tensor) -> ScriptTensor | None:
        """An embedding, or features that the script has made, are cut from their first product on."""
        is_matrix = table.dim() == 2 and table.dtype == torch.float32 and table.layout == torch.strided
        spaces = self._known.spaces_of_size(len(table)) if is_matrix and table.device == self._known.device else []
        return self.recording.tensor_for(self._expressions.of_table(table, spaces[0])) if len(spaces) == 1 else None

    def _apply(self, name: str, function: Callable[..., Any], arguments: Arguments) -> Any:
        """Raises Inexact if no rule fits."""
        if function in LOSSES and (loss := loss_over_ranks(self.values, function, arguments)) is not None:
            return loss
        lazy = [leaf for leaf in arguments.leaves() if isinstance(leaf, ScriptTensor)]
        script_rules.require_usual_context(name, arguments, lazy, self.recording.device)
        first = arguments.args[0] if arguments.args else None

        if name in ("batch_norm", "instance_norm") and self.recording.is_in_checkpoint and torch.is_grad_enabled():
            raise Unrecordable(f"at {script_lines()[0]}, a batch norm is in an activation checkpoint; take it out")
        if name in decompositions.RULES and name != "bernoulli" and lazy and (first is lazy[0] or name.endswith("_as")):
            self.recording.graph = lazy[0].expression.graph
            if (result := apply_rule(self.recording, decompositions.RULES[name], arguments)) is not None:
                return result
        if (
            name in reductions.RULES
            and (result := apply_rule(self.values, reductions.RULES[name], arguments)) is not None
        ):
            return result
        if (picked := script_rules.pick_vertices(name, first, arguments)) is not None:
            return self.recording.tensor_for(picked)

        result, is_view = self._expressions.of_call(name, function, arguments)
        if isinstance(result, torch.Tensor):
            return result
        if isinstance(first, ScriptTensor) and result is first.expression and name in row_rules.SAME_TENSOR:
            return first

        def tensor_for(expression: Expression) -> ScriptTensor:
            if not is_view or not isinstance(first, ScriptTensor):
                return self.recording.tensor_for(expression)
            views = first.views if expression is first.expression else (*first.views, expression)
            return self.recording.tensor_for(expression, first.memory, views)

        return tensor_for(result) if isinstance(result, Expression) else type(result)([*map(tensor_for, result)])

    def _change(self, name: str, pure_function: Callable[..., Any], arguments: Arguments) -> torch.Tensor:
        """A tensor that shares its memory with no other just becomes the result."""
        target = arguments.args[0] if arguments.args else None
        if not isinstance(target, ScriptTensor) or target.memory.values is not None or len(target.memory.tensors) > 1:
            raise Inexact(f"`{name}` changes in place what a plain tensor or a view shares")
        if name in _CHANGE_AUTOGRAD or (target.requires_grad and not torch.is_grad_enabled()):
            raise Inexact(f"`{name}` changes what autograd sees")
        lazy = [leaf for leaf in arguments.leaves() if isinstance(leaf, ScriptTensor)]
        script_rules.require_usual_context(name, arguments, lazy, self.recording.device)
        result, _ = self._expressions.of_call(name, pure_function, arguments)
        if not isinstance(result, Expression) or result.node.dtype != target.dtype:
            raise Inexact(f"`{name}` changes a tensor in place to another kind")
        changed = self.recording.tensor_for(result)
        if changed.shape != target.shape and name not in ("squeeze", "unsqueeze", "t", "transpose"):
            raise Inexact(f"`{name}` changes a tensor's shape in place")
        target.become(result, changed.shape)
        self.recording.watch(target)
        return target

    def _compute_whole(
        self, name: str, function: Callable[..., Any], arguments: Arguments, reason: str, *, changes_first: bool
    ) -> Any:
        lazy = [leaf for leaf in arguments.leaves() if isinstance(leaf, ScriptTensor)]
        bytes_before, start = self.values.gathered_bytes, time.perf_counter()
        plain = arguments.map(self.values.plain)
        result = whole_calls.apply(function, plain)

        first = arguments.args[0] if arguments.args else None
        if isinstance(first, ScriptTensor) and (changes_first or name in _CHANGE_AUTOGRAD):
            first.memory.mark_as_changed()
            first._size = plain.args[0].shape
        gathered = self.values.gathered_bytes - bytes_before
        if gathered or script_rules.is_sparse_product(name, arguments) or any(not one.node.is_constant for one in lazy):
            self.notes.add(reason, gathered, time.perf_counter() - start, is_in_model=self.is_in_call)
        return result
