"""A user's loss on rows that lie on several ranks."""

from collections.abc import Callable
from typing import TypeAlias

import torch
import torch.nn.functional as F
from torch import nn

from graft import _engine
from graft._errors import InputError
from graft._job import Job

Loss: TypeAlias = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

_OF_CLASSES = (F.cross_entropy, F.nll_loss, nn.CrossEntropyLoss, nn.NLLLoss)
_OF_ENTRIES = (
    *(F.mse_loss, F.l1_loss, F.smooth_l1_loss, F.huber_loss, F.binary_cross_entropy_with_logits),
    *(nn.MSELoss, nn.L1Loss, nn.SmoothL1Loss, nn.HuberLoss, nn.BCEWithLogitsLoss),
)


def _is_among(function: Loss, known: tuple[object, ...]) -> bool:
    return any(function is one or type(function) is one for one in known)


def _reduction_of(function: Loss) -> str | None:
    """That of a loss of torch's own in which all rows count alike, and None for any other."""
    if not _is_among(function, _OF_CLASSES + _OF_ENTRIES):
        return None
    if not isinstance(function, nn.Module):
        return "mean"
    is_changed = function._forward_hooks or function._forward_pre_hooks or "forward" in vars(function)
    weighs_rows = getattr(function, "ignore_index", -1) >= 0 or any(
        getattr(function, name, None) is not None for name in ("weight", "pos_weight")
    )
    return None if is_changed or weighs_rows else str(function.reduction)


def _sum_of_integers(ranks: _engine.LossContext, own: torch.Tensor) -> torch.Tensor:
    """Each is zero on all ranks but one. It travels in two halves, which float32 holds exactly."""
    high, low = ranks.sum(torch.stack([own // 2**16, own % 2**16]).float()).long()
    return high * 2**16 + low


def _order_of(subjects: torch.Tensor) -> torch.Tensor:
    """Sorts vertices, or pairs by source and target. The labels of one vertex at several times keep their order."""
    keys = subjects if subjects.dim() == 1 else subjects[:, 0] * 2**32 + subjects[:, 1]
    return keys.argsort(stable=True)


class GivenLoss:
    """The function, with its arguments in the shapes that a plain loop would give. Making it is collective."""

    def __init__(self, function: Loss, job: Job) -> None:
        self.function = function
        self._module = job.module
        # A loss that draws at random must draw alike on all ranks, so they go on from rank 0's generator.
        state = bytes.fromhex(job.engine.from_first(torch.get_rng_state().numpy().tobytes().hex()))
        self._generator_state = torch.tensor(list(state), dtype=torch.uint8) if job.engine.size() > 1 else None

    def __call__(self, rows: _engine.Outputs, mask: torch.Tensor, ranks: _engine.LossContext) -> "SplitLoss":
        return SplitLoss(self, rows, mask, ranks)

    def value(self, scores: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        scores, labels = self._as_given(scores, labels)
        if _is_among(self.function, _OF_ENTRIES) and scores.shape != labels.shape:
            raise InputError(
                f"the loss would compare each row's scores, of the shape {list(scores.shape[1:])}, with labels of the "
                f"shape {list(labels.shape[1:])}; give y and the model's result the same shape"
            )
        if self._generator_state is None:
            value = self.function(scores, labels)
        else:
            with torch.random.fork_rng(devices=[]):
                torch.set_rng_state(self._generator_state)
                value = self.function(scores, labels)
                self._generator_state = torch.get_rng_state()
        if not isinstance(value, torch.Tensor) or value.numel() != 1:
            raise InputError("the loss must return a tensor of one number, such as the mean over the rows")
        if scores.requires_grad and torch.is_grad_enabled() and not value.requires_grad:
            raise InputError("the loss has no gradient; compute it from the scores, without detach, item or argmax")
        return value.reshape(())

    def _as_given(self, scores: torch.Tensor, labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The engine has a matrix of scores, and a vector of classes or a matrix of other labels."""
        if self._module is None:
            return scores, labels
        if self._module.scores_are_flat:
            scores = scores.squeeze(1)
        shape = self._module.facts.label_shape
        if shape is None:
            return scores, labels.view_as(scores) if labels.is_floating_point() else labels
        return scores, labels.view(len(labels), *shape) if tuple(shape) in ((), (1,)) else labels


class SplitLoss:
    """One rank's part of loss(scores[mask], y[mask]) on the graph or a batch. Making and calling it are collective.

    The ranks gather all the split's scores, which is right for any function. Only if it is known to be a mean or a sum
    over the rows does each rank call it on its own.
    """

    def __init__(self, loss: GivenLoss, rows: _engine.Outputs, mask: torch.Tensor, ranks: _engine.LossContext) -> None:
        self._loss = loss
        self._ranks = ranks
        own = mask.nonzero().squeeze(1)
        self._rows = own[_order_of(rows.vertices[own])]
        self._labels = rows.labels[self._rows]
        if ranks.ranks == 1:
            return

        # The rows are gathered rank by rank first, which tells their places in the order of the vertices.
        sizes = _sum_of_integers(ranks, len(own) * (torch.arange(ranks.ranks, device=mask.device) == ranks.place))
        self._size = int(sizes.sum())
        by_rank = sizes[: ranks.place].sum() + torch.arange(len(own), device=mask.device)
        vertices = rows.vertices[self._rows]
        placed = vertices.new_zeros(self._size, *vertices.shape[1:]).index_copy(0, by_rank, vertices)
        self._positions = _order_of(_sum_of_integers(ranks, placed)).argsort()[by_rank]
        self._all_labels = self._gather(self._labels.float()).to(self._labels.dtype)

    def __call__(self, scores: torch.Tensor) -> torch.Tensor:
        own = scores.index_select(0, self._rows)
        if self._ranks.ranks == 1:
            return self._loss.value(own, self._labels)
        # A callback may change a loss between epochs, so this is asked in each.
        if (reduction := _reduction_of(self._loss.function)) in ("mean", "sum"):
            part = self._loss.value(own, self._labels)
            return own.sum() if len(own) == 0 else part * (len(own) / self._size if reduction == "mean" else 1)
        # Each rank has the whole loss, so the parameters that it reads directly get their share of its gradient.
        whole = self._gather(own.detach()).index_add(0, self._positions, (own - own.detach()) * self._ranks.ranks)
        return self._loss.value(whole, self._all_labels) / self._ranks.ranks

    def _gather(self, own: torch.Tensor) -> torch.Tensor:
        return self._ranks.sum(own.new_zeros(self._size, *own.shape[1:]).index_copy(0, self._positions, own))
