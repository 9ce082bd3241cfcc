"""Sees every call of torch in a model's pass, and turns those on Lazy tensors into nodes."""

import inspect
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from graft import _engine
from graft._translation import chance, composites, graph_rules, patterns, row_rules
from graft._translation.constants import Constants
from graft._translation.evaluator import Evaluator
from graft._translation.lazy import Count, Lazy, Views
from graft._translation.nodes import ROWS, Arguments, EdgeSet, Full, Mask, Node, Selection
from graft._translation.refusal import HOOK_REASON, Inexact, calling_modules, refusal
from graft._translation.row_wise import Result, call, cast, reshape, row_wise

_RULES = row_rules.RULES | graph_rules.RULES
_FACTS = {"device", "is_cuda", "is_cpu", "is_meta", "is_mps", "is_quantized", "is_mkldnn", "is_sparse_csr"} | {
    *("numel", "nelement", "len", "is_floating_point", "is_complex", "is_contiguous", "element_size", "get_device")
}
_OPERATORS = {"add", "sub", "mul", "truediv", "div", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"}
_NUMPYS_NAMES = {"axis": "dim", "keepdims": "keepdim"}


@cache
def _takes(function: Callable[..., Any], positional: int, *names: str) -> bool:
    try:
        inspect.signature(function).bind(*range(positional), **dict.fromkeys(names))
    except TypeError:
        return False
    return True


@cache
def _meaning_of(function: Any) -> tuple[str, Callable[..., Any], bool]:
    """A plain name for it, a form of it that changes no argument, and whether it does change its first."""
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


def _saving_hooks() -> object:
    """Those through which autograd saves tensors at this moment."""
    return torch._C._autograd._top_saved_tensors_default_hooks(True)


class Recorder(TorchFunctionMode):
    """For one pass. As a mode it also sees the calls that have no Lazy argument, such as torch.zeros(x.size(0))."""

    def __init__(
        self, model: torch.nn.Module, constants: Constants, engine_pass: _engine.Pass, *, has_chance: bool
    ) -> None:
        super().__init__()
        self.graph = constants.graph
        self.device = torch.device(engine_pass.device())
        self.chance = chance.Chance(engine_pass.seed() if has_chance else None)

        self.constants = constants
        self._selections: dict[Node, Selection] = {}  # by their mask
        self._model = model
        self._paths = {id(module): path for path, module in model.named_modules()}
        self._evaluator = Evaluator(engine_pass)
        self._saving = _saving_hooks()
        self.is_in_checkpoint = False
        self._trains = torch.is_grad_enabled()
        self._pass = object()  # a Lazy that is kept must not keep the pass's values
        self._masks: Counter[str] = Counter()
        self._edge_counts: dict[EdgeSet, int] = {}
        # Plain tensors that have had rows written into them, by their id.
        self._replaced: dict[int, tuple[torch.Tensor, Lazy]] = {}

    def lazy(self, node: Node, views: Views | None = None) -> Lazy:
        return Lazy(node, self.graph.vertices, self.device, self._pass, views)

    def node_of(self, value: Any) -> Any:
        """All but a Lazy is returned as it is."""
        value = self._current(value)
        if not isinstance(value, Lazy):
            return value
        if value.changes_seen != value.views.changes:
            raise Inexact("it reads a tensor that it has changed in place through a view; compute a new tensor instead")
        if value.owner is not self._pass and not value.node.is_constant:
            raise Inexact("it reads rows that it kept from an earlier pass; set cached=False, or compute them again")
        return value.node

    def scores(self, matrix: Node) -> torch.Tensor:
        return self._evaluator.scores(matrix)

    def refusal(self, reason: object) -> Exception:
        return refusal(self._model, self._paths, reason)

    # For the rules.

    def selection_by(self, mask: Node, edges: EdgeSet) -> Selection:
        known = self._selections if self.constants.may_change(mask) else self.constants.selections
        return known.setdefault(mask, Selection(edges, mask))

    def next_mask(self, probability: float) -> Mask:
        path = self._paths[id(next(calling_modules(self._paths), self._model))] or "."
        self._masks[path] += 1
        return Mask(probability, path, self._masks[path])

    def sum_of_rows(self, node: Node) -> torch.Tensor:
        """Over the whole graph, as a plain tensor whose axis of the rows has the size 1."""
        with torch._C.DisableTorchFunction():
            rows = cast(node, torch.float32)
            if rows.axis != 0:
                rows = call(torch.movedim, rows, rows.axis, 0)
            matrix = reshape(rows, (ROWS, rows.width))
            if node.edges is None and node.vertex_type is not None:
                matrix = call(torch.where, call(torch.gt, node.vertex_type.mark, 0), matrix, 0.0)
            mean = self._evaluator.mean_over_vertices(
                matrix if node.edges is None else patterns.sum_into_targets(matrix)
            )
            return (mean * self.graph.vertices).view(rows.shape_for(1)).movedim(0, node.axis)

    def count_edges(self, edges: EdgeSet) -> int:
        if edges not in self._edge_counts:
            self._edge_counts[edges] = max(1, round(self.sum_of_rows(Full(edges, (ROWS,), torch.float32, 1)).item()))
        return self._edge_counts[edges]

    # The calls.

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if self.is_in_checkpoint or _saving_hooks() == self._saving:
            return self._record(function, types, Arguments(args, kwargs or {}))
        # An activation checkpoint would run its function again in backward, where there are no rows. It does so only
        # for the tensors that were saved through its hooks, so none is.
        self.is_in_checkpoint = True
        try:
            with torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda saved: saved):
                return self._record(function, types, Arguments(args, kwargs or {}))
        finally:
            self.is_in_checkpoint = False

    def _record(self, function: Any, types: Any, arguments: Arguments) -> Any:
        has_rows = Lazy in types
        if self._replaced:
            arguments = arguments.map(self._current)
            has_rows = any(isinstance(leaf, Lazy) for leaf in arguments.leaves())
        try:
            return self._call_on_rows(function, arguments) if has_rows else self._call_plain(function, arguments)
        except Inexact as reason:
            raise self.refusal(reason) from None

    def _current(self, value: Any) -> Any:
        return self._replaced[id(value)][1] if id(value) in self._replaced else value

    def _call_plain(self, function: Any, arguments: Arguments) -> Any:
        name = getattr(function, "__name__", "")
        rule = row_rules.RULES_WITHOUT_ROWS.get(name)
        if rule and any(isinstance(leaf, Count) for leaf in arguments.leaves()):
            result = self.constants.result_of(function, arguments, lambda: Result(self._follow(rule, arguments))).nodes
            if result is not None:
                return self.lazy(result) if isinstance(result, Node) else result
        if name == "register_hook":
            raise Inexact(HOOK_REASON)
        if name in chance.NAMES:
            return self.chance.mark(self.chance.draw(name, function, *arguments.args, **arguments.kwargs))
        if not self.chance.has_drawn(arguments):
            return arguments.apply(function)
        if name == "__bool__":
            raise Inexact("a random draw decides what it computes, and a plan is for one computation; multiply by it")
        return self.chance.mark(arguments.apply(function))

    def _call_on_rows(self, function: Any, arguments: Arguments) -> Any:
        name, pure_function, in_place = _meaning_of(function)
        if name in _FACTS:
            with torch._C.DisableTorchFunctionSubclass():
                return arguments.apply(function)
        self._refuse_contexts(arguments)

        if not arguments.args and "input" in arguments.kwargs:
            arguments = Arguments((arguments.kwargs.pop("input"),), arguments.kwargs)
        first = arguments.args[0] if arguments.args else None
        if name in composites.RULES and not in_place and (isinstance(first, Lazy) or name.endswith("_as")):
            with self:
                result = self._follow(composites.RULES[name], arguments)
            if result is not None:
                return result

        if arguments.kwargs.get("inplace"):
            in_place, arguments = True, Arguments(arguments.args, arguments.kwargs | {"inplace": False})
        of_nodes = arguments.map(self.node_of)
        result, is_view = self.constants.result_of(
            function, of_nodes, lambda: self._result_of(name, pure_function, of_nodes)
        )

        if in_place:
            return self._change(first, result)
        if isinstance(first, Lazy) and result is first.node and name in row_rules.SAME_TENSOR:
            return first
        views = first.views if is_view and isinstance(first, Lazy) else None
        if isinstance(result, Node):
            return self.lazy(result, views)
        return result if isinstance(result, torch.Tensor) else type(result)([self.lazy(one, views) for one in result])

    def _result_of(self, name: str, function: Callable[..., Any], arguments: Arguments) -> Result:
        result = self._follow(_RULES[name], arguments) if name in _RULES else None
        if result is None:
            return row_wise(name, function, arguments, self.graph.vertices)
        return Result(result, name in ("detach", "data") or (name == "getitem" and result is arguments.args[0]))

    def _follow(self, rule: Callable[..., Any], arguments: Arguments) -> Any:
        """None, as for any call that is not the rule's kind, if the rule lacks one of the arguments."""
        kwargs = {_NUMPYS_NAMES.get(name, name): value for name, value in arguments.kwargs.items()}
        return rule(self, *arguments.args, **kwargs) if _takes(rule, len(arguments.args) + 1, *kwargs) else None

    def _refuse_contexts(self, arguments: Arguments) -> None:
        if arguments.kwargs.get("out") is not None:
            raise Inexact("it passes `out` to a function on the rows; assign the result instead")
        if torch.is_autocast_enabled(self.device.type):
            raise Inexact("it computes under autocast, and Graft computes in float32")
        # Unlike no_grad, the forward of an autograd.Function also turns forward-mode gradients off.
        if self._trains and not torch._C._is_fwd_grad_enabled() and not torch.is_inference_mode_enabled():
            raise Inexact(
                "the rows go through an autograd.Function, a backward hook or a reentrant checkpoint; "
                "use torch's functions and detach, or use_reentrant=False"
            )

    def _change(self, target: Any, result: Node | torch.Tensor) -> torch.Tensor:
        if not isinstance(result, Node):
            return target.copy_(result)
        result = cast(result, target.dtype)
        if isinstance(target, Lazy):
            if result.shape != target.node.shape:
                raise Inexact("it changes a tensor's shape in place; assign the result instead")
            target.change_to(result)
            return target

        is_kept = any(value is target for module in self._model.modules() for value in _attributes_of(module))
        if is_kept or target._is_view():
            raise Inexact("it writes rows into a tensor that it keeps, and a rank has only its own rows")
        self._replaced[id(target)] = target, self.lazy(result)
        return self._replaced[id(target)][1]


def _attributes_of(module: torch.nn.Module) -> list[Any]:
    return [*vars(module).values(), *module._buffers.values(), *module._parameters.values()]
