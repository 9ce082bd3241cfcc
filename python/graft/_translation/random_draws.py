"""A model's random draws for plain tensors, such as dropout on its weights, which every rank must make alike."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from graft._translation import noise
from graft._translation.arguments import Arguments
from graft._translation.refusal import Inexact

_FROM_GENERATOR = {"rand", "randn", "randint", "randperm", "bernoulli", "multinomial", "normal", "poisson"}
_IN_PLACE = {"uniform_", "normal_", "bernoulli_", "random_", "exponential_"}
_WITHOUT_GENERATOR = {"randint_like", "gumbel_softmax", "dropout1d", "dropout2d", "feature_dropout", "alpha_dropout"}
RANDOM_FUNCTIONS = _FROM_GENERATOR | _IN_PLACE | _WITHOUT_GENERATOR | {"dropout", "rand_like", "randn_like"}


class RandomDraws:
    """The draws of one pass. They are made on the CPU, and leave torch's own generator alone.

    Without a seed it `is_off`, for comparing results: dropout drops nothing, and torch.rand and randn give FIXED_DRAW.
    """

    FIXED_DRAW = 0.99

    def __init__(self, seed: int | None) -> None:
        self.is_off = seed is None
        self._seed = seed or 0
        self._draws = 0
        self._drawn: dict[int, object] = {}  # These plain tensors depend on a draw. The keys are their ids.

    def next_key(self) -> int:
        self._draws += 1
        return noise.key_of(self._seed, f"draw {self._draws}")

    def track(self, result: Any) -> Any:
        if isinstance(result, torch.Tensor):
            self._drawn[id(result)] = result
        return result

    def depends_on_draw(self, arguments: Arguments) -> bool:
        return bool(self._drawn) and any(id(leaf) in self._drawn for leaf in arguments.leaves())

    def draw(self, name: str, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if name == "dropout":
            return self._dropout(*args, **kwargs)
        if name in ("rand_like", "randn_like"):
            like, name = args[0], name.removesuffix("_like")
            return self.draw(name, getattr(torch, name), like.shape, dtype=like.dtype, device=like.device)
        if name in _WITHOUT_GENERATOR:
            if not kwargs.get("training", True):
                return function(*args, **kwargs)
            raise Inexact(f"`{name}` would draw other numbers on each rank; use torch.rand, randn or dropout")

        if name == "bernoulli" and len(args) == 1 and not kwargs:
            # This draws as decompositions.bernoulli does for the rows, so that the check can compare the two.
            return (self.draw("rand_like", torch.rand_like, args[0]) < args[0]).to(args[0].dtype)

        first = args[0] if args and isinstance(args[0], torch.Tensor) else None
        device = kwargs.pop("device", None) if first is None else first.device
        kwargs["generator"] = torch.Generator().manual_seed(0 if self.is_off else self.next_key())
        result = function(*(one.cpu() if isinstance(one, torch.Tensor) else one for one in args), **kwargs)
        if self.is_off and name in ("rand", "randn"):
            result.fill_(self.FIXED_DRAW)
        return first.copy_(result) if first is not None and name in _IN_PLACE else result.to(device)

    def _dropout(
        self, input: torch.Tensor, p: float = 0.5, training: bool = True, inplace: bool = False, *, train: bool = True
    ) -> torch.Tensor:
        if self.is_off or not (training and train) or p == 0:
            return input
        factors = (self.draw("rand", torch.rand, input.shape, device=input.device) >= p) / max(1 - p, 1e-30)
        return input.mul_(factors) if inplace else input * factors


class DeterministicMode(TorchFunctionMode):
    """Runs a model on plain tensors with its randomness off, as RandomDraws without a seed does."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(function, "__name__", "")
        if name in RANDOM_FUNCTIONS - _WITHOUT_GENERATOR:
            return RandomDraws(None).draw(name, function, *args, **(kwargs or {}))
        return function(*args, **(kwargs or {}))
