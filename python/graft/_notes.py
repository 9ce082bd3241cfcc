"""What Graft remembers of a module that it has trained: the notes that it writes beside the weights in a file.

They tell how the data was prepared, so that later data is prepared alike, and what the module was trained on.
"""

import hashlib
import inspect
from contextlib import suppress

import torch

_ATTRIBUTE = "_graft_notes"  # a plain text, so that it follows the module into a copy


def _hash_of_weights(module: torch.nn.Module) -> str:
    digest = hashlib.sha256()
    for name, parameter in module.named_parameters():
        digest.update(name.encode())
        if not torch.nn.parameter.is_lazy(parameter):
            digest.update(parameter.detach().cpu().double().numpy().tobytes())
    return digest.hexdigest()


def keep(module: torch.nn.Module, notes: str) -> None:
    vars(module)[_ATTRIBUTE] = f"{_hash_of_weights(module)} {notes}"


def recall(module: torch.nn.Module, *, to_train: bool) -> str:
    """Empty if there are none. Weights that have changed since may have been reset, so their training starts anew."""
    weights, _, notes = str(vars(module).get(_ATTRIBUTE, "")).partition(" ")
    return "" if notes and to_train and weights != _hash_of_weights(module) else notes


def identity(module: torch.nn.Module) -> str:
    """A hash of its structure, its settings, its code and its weights."""
    texts = [repr(module), _hash_of_weights(module)]
    for part in module.modules():
        settings = {name: value for name, value in vars(part).items() if isinstance(value, int | float | str)}
        texts.append(repr({name: value for name, value in settings.items() if not name.startswith("_")}))
    for kind in dict.fromkeys(type(part) for part in module.modules()):
        for method in vars(kind).values():
            with suppress(AttributeError):
                code = inspect.unwrap(method).__code__
                constants = [value for value in code.co_consts if isinstance(value, int | float | str)]
                texts.append(repr((code.co_code, code.co_names, constants)))
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()
