"""A link model's own `decode(z, edge_label_index)`, as PyG's examples have it."""

from collections.abc import Callable
from typing import TypeAlias

import torch

from graft._errors import InputError

Decode: TypeAlias = Callable[[torch.Tensor, torch.Tensor, bool], torch.Tensor]


def decode_of(model: torch.nn.Module) -> Decode | None:
    """From both ends' embeddings to logits. None for the dot product, which the engine has a faster form of."""
    if not hasattr(model, "decode") or type(getattr(model, "decoder", None)).__name__ == "InnerProductDecoder":
        return None

    def decode(sources: torch.Tensor, targets: torch.Tensor, training: bool) -> torch.Tensor:
        model.train(training)
        pairs = torch.arange(2 * len(sources), device=sources.device).view(2, -1)
        return model.decode(torch.cat([sources, targets]), pairs)

    return decode


def check_decode(model: torch.nn.Module, decode: Decode, width: int) -> None:
    """Refuses one whose score for a pair would depend on the rank that has it."""
    name = f"{type(model).__name__}.decode"
    device = next((one.device for one in model.parameters()), "cpu")
    sources, targets = torch.rand(2, 12, width, generator=torch.Generator().manual_seed(0)).to(device)
    buffers = [(buffer, buffer.clone()) for buffer in model.buffers()]
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            together, apart = decode(sources, targets, True), decode(sources[7:], targets[7:], True)
    except (RuntimeError, TypeError, ValueError, IndexError) as error:
        raise InputError(f"{name} fails when it is called as decode(z, edge_label_index): {error}") from error
    finally:
        for buffer, before in buffers:
            buffer.copy_(before)

    if together.numel() != len(sources):
        raise InputError(f"{name} gives the shape {list(together.shape)} for 12 pairs; return one logit for each")
    if not torch.allclose(together.flatten()[7:], apart.flatten(), rtol=1e-4, atol=1e-5):
        raise InputError(
            f"{name} cannot run exactly: a pair's score depends on chance or on the other pairs; "
            "move its dropout or batch norm into the encoder"
        )
