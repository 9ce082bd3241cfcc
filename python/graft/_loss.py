"""A user's loss on rows that lie on several ranks."""

from collections.abc import Callable
from typing import TypeAlias

import torch

from graft import _engine
from graft._errors import InputError

Loss: TypeAlias = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

_TOLERANCE = 1e-5


class SplitLoss:
    """One rank's part of function(scores[mask], y[mask]) on the whole graph. Making and calling it are collective.

    Where the function is a mean or a sum over the rows, each rank calls it on its own. For any other, such as one with
    class weights or one that ranks the rows, the ranks first gather all the split's scores.
    """

    def __init__(self, function: Loss, rows: _engine.Outputs, mask: torch.Tensor, ranks: _engine.LossContext) -> None:
        self._function = function
        self._ranks = ranks
        own = mask.nonzero().squeeze(1)
        self._rows = own[rows.vertices[own].argsort()]
        self._labels = rows.labels[self._rows]
        self._share: float | None = 1.0  # None if the scores are gathered
        if ranks.ranks == 1:
            return

        vertices = rows.vertices[self._rows]
        is_in_split = ranks.sum(torch.zeros(ranks.vertices, device=mask.device).index_fill(0, vertices, 1)) > 0
        self._size = int(is_in_split.sum())
        self._positions = (is_in_split.cumsum(0) - 1)[vertices]
        self._all_labels = self._gather(self._labels.float()).to(self._labels.dtype)
        self._share = self._find_share()

    def __call__(self, scores: torch.Tensor) -> torch.Tensor:
        own = scores.index_select(0, self._rows)
        if self._share is not None:
            return self._own_part(own, self._share)
        # Each rank has the whole loss, so the parameters that it reads directly get their share of its gradient.
        whole = self._gather(own.detach()).index_add(0, self._positions, (own - own.detach()) * self._ranks.ranks)
        return self._value(whole, self._all_labels) / self._ranks.ranks

    def _value(self, scores: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        value = self._function(scores, labels)
        if not isinstance(value, torch.Tensor) or value.numel() != 1:
            raise InputError("the loss must return a tensor of one number, such as the mean over the rows")
        return value.reshape(())

    def _own_part(self, scores: torch.Tensor, share: float) -> torch.Tensor:
        return self._value(scores, self._labels) * share if len(scores) > 0 else scores.sum()

    def _gather(self, own: torch.Tensor) -> torch.Tensor:
        return self._ranks.sum(own.new_zeros(self._size, *own.shape[1:]).index_copy(0, self._positions, own))

    def _find_share(self) -> float | None:
        """The factor with which the ranks' own losses have the whole one's sum and gradients, on random scores."""
        draws = torch.rand(self._size, self._ranks.outputs, generator=torch.Generator().manual_seed(0))
        scores = (draws * 0.8 + 0.1).to(self._positions.device).requires_grad_()
        with torch.enable_grad(), torch.autograd.set_multithreading_enabled(False):
            whole = self._value(scores, self._all_labels)
            expected = torch.autograd.grad(whole, scores)[0][self._positions]
            # A rank without rows could not give parameters that the loss reads the gradient that its peers wait for.
            is_stranded = len(self._rows) == 0 and self._value(scores.detach(), self._all_labels).requires_grad

            for share in (len(self._rows) / self._size, 1.0):
                own = scores.detach()[self._positions].requires_grad_()
                try:
                    part = self._own_part(own, share)
                    error = (torch.autograd.grad(part, own)[0] - expected).norm() > _TOLERANCE * expected.norm()
                except (RuntimeError, IndexError, ValueError):  # it needs all rows
                    part, error = torch.zeros_like(whole), True
                faults = float(bool(error) or is_stranded)
                total, faults = self._ranks.sum(
                    torch.stack([part.detach().float(), scores.new_tensor(faults)])
                ).tolist()
                # The ranks' own values of the whole loss may differ in their rounding, so they vote.
                is_off = not abs(total - whole.item()) <= 10 * _TOLERANCE * abs(whole.item())
                if faults + self._ranks.sum(scores.new_tensor([float(is_off)])).item() == 0:
                    return share
        return None
