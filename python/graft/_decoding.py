"""A link model's own `decode(z, edge_label_index)`, as PyG's examples have it."""

import inspect
from collections.abc import Callable
from typing import TypeAlias

import torch

from graft import _engine
from graft._errors import InputError
from graft._translation.calling import CallingConvention, is_pygs_autoencoder
from graft._translation.check import copy_of, untrained_parts

Decode: TypeAlias = Callable[[torch.Tensor, torch.Tensor, bool], torch.Tensor]

_FURTHER_LOSSES = ("kl_loss", "reg_loss")  # of PyG's VGAE and ARGA
_RESHAPES = ("View", "Squeeze", "Unsqueeze", "Reshape", "Select", "UnsafeView")


def decode_of(model: torch.nn.Module) -> Decode | None:
    """From both ends' embeddings to logits. None for the dot product, which the engine has a faster form of."""
    if not hasattr(model, "decode"):
        return None
    method = model.decoder.forward if is_pygs_autoencoder(model.decode) else model.decode
    if is_pygs_autoencoder(method):
        return None
    options = {"sigmoid": False} if "sigmoid" in inspect.signature(method).parameters else {}

    def decode(sources: torch.Tensor, targets: torch.Tensor, training: bool) -> torch.Tensor:
        model.train(training)
        pairs = torch.arange(2 * len(sources), device=sources.device).view(2, -1)
        return model.decode(torch.cat([sources, targets]), pairs, **options)

    return decode


def _ends_in_sigmoid(scores: torch.Tensor) -> bool:
    step = scores.grad_fn
    while step is not None and step.name().startswith(_RESHAPES):
        step = step.next_functions[0][0]
    return step is not None and step.name().startswith("Sigmoid")


def _check_decode(name: str, decode: Decode, width: int, outputs: int) -> None:
    """Refuses one whose score for a pair would depend on the rank that has it, or is no logit."""
    sources, targets = torch.rand(2, 12, width).requires_grad_()
    try:
        together, apart = decode(sources, targets, True), decode(sources[7:], targets[7:], True)
    except (RuntimeError, TypeError, ValueError, LookupError, AttributeError) as error:
        raise InputError(f"{name} fails when it is called as decode(z, edge_label_index): {error}") from error

    if not isinstance(together, torch.Tensor) or together.numel() != len(sources) * outputs:
        found = f"the shape {list(together.shape)}" if isinstance(together, torch.Tensor) else "no tensor"
        wanted = "one logit" if outputs == 1 else f"a row of {outputs} scores"
        raise InputError(f"{name} gives {found} for 12 pairs; return {wanted} for each")
    if _ends_in_sigmoid(together):
        raise InputError(f"{name} ends in a sigmoid, and Graft's losses take logits; leave the sigmoid out")
    if not torch.allclose(together.flatten()[7 * outputs :], apart.flatten(), rtol=1e-4, atol=1e-5, equal_nan=True):
        raise InputError(
            f"{name} cannot run exactly: a pair's score depends on chance, on the other pairs or on the vertices' "
            "numbers; move its dropout, batch norm or rows for each vertex into the encoder"
        )


def check_link_model(
    model: torch.nn.Module, graph: _engine.DatasetInfo, convention: CallingConvention, width: int
) -> None:
    """Refuses one of which a part would be left out, or whose `decode` could not be exact."""
    name = type(model).__name__
    for loss in (loss for loss in _FURTHER_LOSSES if hasattr(model, loss)):
        raise InputError(f"{name}.{loss} would be left out, since Graft has only the loss of the pairs; use a GAE")
    outputs = graph.outputs if graph.labels_pairs else 1
    if outputs > 1 and decode_of(model) is None:
        raise InputError(
            f"the labels need {outputs} scores for each pair; give {name} a method decode(z, edge_label_index) that "
            "returns those"
        )
    if not hasattr(model, "decode"):
        for part in untrained_parts(model, graph, convention):
            raise InputError(
                f"{convention.signature.title} does not use its '{part}', and Graft would score pairs by their dot "
                "product; give the model a method decode(z, edge_label_index), or remove that part"
            )

    trial = copy_of(model)
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(0)
        for parameter in trial.parameters():  # one that starts at 0 would hide what it does
            if not torch.nn.parameter.is_lazy(parameter):
                parameter.detach().add_(torch.rand_like(parameter), alpha=0.01)
        if decode := decode_of(trial):
            _check_decode(f"{name}.decode", decode, width, outputs)
