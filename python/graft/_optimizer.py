"""A user's optimizer in Graft's training loop."""

from collections.abc import Callable
from typing import TypeAlias

import torch

from graft import _state
from graft._errors import InputError

Optimizer: TypeAlias = "torch.optim.Optimizer | Callable[[list[torch.Tensor]], torch.optim.Optimizer]"


class GivenOptimizer:
    """Each `factor` is the share of its own learning rates that train.schedule gives the epoch."""

    def __init__(self, given: Optimizer) -> None:
        self._given = given

    def attach(self, parameters: list[torch.Tensor]) -> None:
        given = self._given
        self._optimizer = given if isinstance(given, torch.optim.Optimizer) else given(parameters)
        if isinstance(self._optimizer, torch.optim.LBFGS):
            raise InputError("LBFGS runs passes of its own in each step; use it in a graft.Session")
        own = {id(parameter) for parameter in parameters}
        if any(id(one) not in own for group in self._optimizer.param_groups for one in group["params"]):
            raise InputError(
                "the optimizer has parameters that are not the model's, and only those are summed over the ranks; "
                "register them in the model, or pass a function from the parameters to an optimizer"
            )

    def rate(self, factor: float) -> float:
        return float(self._optimizer.param_groups[0].get("lr") or 0) * factor

    def step(self, factor: float) -> None:
        scaled = [(group, group["lr"]) for group in self._optimizer.param_groups if factor != 1]
        for group, rate in scaled:
            group["lr"] = rate * factor
        try:
            self._optimizer.step()
        finally:
            for group, rate in scaled:
                group["lr"] = rate

    def save(self) -> bytes:
        return _state.save(self._optimizer)

    def restore(self, content: bytes) -> None:
        _state.restore(content, self._optimizer)
