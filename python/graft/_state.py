"""The state_dict() of an optimizer or a scheduler as bytes: JSON, with the tensors beside it. Nothing is pickled."""

import io
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from graft._errors import InputError


def encode(state: Any) -> bytes:
    arrays: dict[str, Any] = {}

    def described(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            arrays[name := f"tensor{len(arrays)}"] = value.detach().cpu().numpy()
            return {"tensor": name}
        if isinstance(value, Mapping):
            return {"dict": [[described(key), described(item)] for key, item in value.items()]}
        if isinstance(value, tuple | list):
            return {"tuple" if isinstance(value, tuple) else "list": [described(item) for item in value]}
        if value is None or isinstance(value, int | float | str | np.number):
            return value.item() if isinstance(value, np.number) else value
        raise InputError(f"a checkpoint holds numbers, texts and tensors, and this state has a {type(value).__name__}")

    structure = np.array(json.dumps(described(state)).encode())
    file = io.BytesIO()
    np.savez(file, structure=structure, **arrays)
    return file.getvalue()


def decode(content: bytes) -> Any:
    arrays = np.load(io.BytesIO(content), allow_pickle=False)

    def value_of(description: Any) -> Any:
        match description:
            case {"tensor": name}:
                return torch.from_numpy(arrays[name])
            case {"dict": items}:
                return {value_of(key): value_of(item) for key, item in items}
            case {"tuple": items}:
                return tuple(map(value_of, items))
            case {"list": items}:
                return list(map(value_of, items))
        return description

    return value_of(json.loads(arrays["structure"].item()))


def save(*holders: Any) -> bytes:
    return encode([(type(holder).__name__, holder.state_dict()) for holder in holders])


def restore(content: bytes, *holders: Any) -> None:
    states = decode(content) if content else [("Graft's own Adam", None)]
    saved, given = [name for name, _ in states], [type(holder).__name__ for holder in holders]
    if saved != given:
        raise InputError(
            f"the checkpoint has the state of {', '.join(saved) or 'nothing but the model'}, and this run has "
            f"{', '.join(given) or 'no other'}; resume with the same, or choose another output"
        )
    for holder, (name, state) in zip(holders, states, strict=True):
        try:
            holder.load_state_dict(state)
        except ValueError as error:
            raise InputError(f"the checkpoint's {name} does not fit this one ({error}); resume with the same") from None
