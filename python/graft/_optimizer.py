"""A user's optimizer in Graft's training loop."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch

from graft import _state
from graft._errors import InputError

Optimizers: TypeAlias = "torch.optim.Optimizer | Sequence[torch.optim.Optimizer]"
Optimizer: TypeAlias = "Optimizers | Callable[[list[torch.Tensor]], Optimizers]"


class GivenOptimizer:
    """One or several, which step in their order.

    Each `factor` is the share of their own learning rates that train.schedule gives the epoch.
    """

    def __init__(self, given: Optimizer) -> None:
        self._given = given

    def attach(self, parameters: list[torch.Tensor]) -> None:
        made = self._given(parameters) if callable(self._given) else self._given
        self._optimizers: list[Any] = list(made) if isinstance(made, list | tuple) else [made]
        if not self._optimizers or not all(isinstance(one, torch.optim.Optimizer) for one in self._optimizers):
            raise InputError(
                f"this {type(made).__name__} is no optimizer; give one of torch's, a list of them, or a function from "
                "the parameters to those, and step a scheduler in on_epoch"
            )
        if any(isinstance(one, torch.optim.LBFGS) for one in self._optimizers):
            raise InputError("LBFGS runs passes of its own in each step; use it in a graft.Session")
        own = {id(parameter) for parameter in parameters}
        if any(id(one) not in own for group in self._groups() for one in group["params"]):
            raise InputError(
                "the optimizer has parameters that are not the model's, and only those are summed over the ranks; "
                "register them in the model, or pass a function from the parameters to an optimizer"
            )

    def rate(self, factor: float) -> float:
        return float(self._groups()[0].get("lr") or 0) * factor

    def step(self, factor: float) -> None:
        scaled = [(group, group["lr"]) for group in self._groups() if factor != 1]
        for group, rate in scaled:
            group["lr"] = rate * factor
        try:
            for optimizer in self._optimizers:
                optimizer.step()
        finally:
            for group, rate in scaled:
                group["lr"] = rate

    def save(self) -> bytes:
        return _state.save(*self._optimizers)

    def restore(self, content: bytes) -> None:
        _state.restore(content, *self._optimizers)

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimizer in self._optimizers for group in optimizer.param_groups]
