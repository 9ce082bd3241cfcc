"""A run's built-in model, as a module that needs nothing of Graft's."""

import json
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch

from graft._errors import InputError
from graft._job import Job
from graft._overrides import Overrides, assignment, assignments_of

_PARTS = ("columns", "edges", "layers", "networks", "trained_model")  # of _plain, each after those that it imports
_TITLE = '"""A model that Graft has trained, in plain torch and PyG. `load()` returns it."""\n\n'


@cache
def _plain_code() -> dict[str, Any]:
    """The names that it defines. It runs as one text, which each model keeps, to be saved with it."""
    texts = ((Path(__file__).parent / "_plain" / f"{part}.py").read_text(encoding="utf-8") for part in _PARTS)
    source = _TITLE + "\n\n".join(re.sub(r"(?m)^from graft\._plain.*\n", "", text) for text in texts)
    names: dict[str, Any] = {"__name__": "trained_model", "SOURCE": source}
    exec(compile(source, "trained_model.py", "exec"), names)
    return names


def _value_of(text: str) -> Any:
    for parse in (json.loads, float):
        with suppress(ValueError):
            return parse(text)
    return text


def load(run: str | os.PathLike[str], overrides: Overrides = None) -> torch.nn.Module:
    """A built-in model with its best weights, in plain torch and PyG and ready to evaluate. Any one rank may call it.

    Args:
        run: A run's folder, or a file of its weights.
        overrides: Keys that weights do not record, such as model.dropout.
    """
    path, code = Path(run), _plain_code()
    weights = path / "best.safetensors" if path.is_dir() else path
    if not weights.exists():
        raise InputError(f"{weights}: there is no such file; give the output folder of a training, or its weights")
    with Job(
        "load", None, None, [*assignments_of(overrides), assignment("model.init_from", weights)], alone=True
    ) as job:
        text, tensors = job.engine.weights()
        keys = {key: _value_of(value) for key, value in job.engine.settings().items()}
        notes = json.loads(text)
        if "model.type" not in notes["config"] and not job.was_given("model.type"):
            raise InputError(
                f"{path}: these weights do not name a built-in model; pass those of a module of your own to its "
                "load_state_dict, and describe any other with keys such as model.type"
            )
    if keys["link.decoder"] not in ("auto", "dot", "mlp", "distmult", "complex"):
        raise InputError(f"{path}: the decoder {keys['link.decoder']} is your own, and only its program has it")

    if "times" in notes:
        raise InputError(
            f"{path}: this model reads each row's age at a label's time, which needs Graft; use graft.Predictor"
        )

    kept = (
        "model.",
        "link.decoder",
        *(f"dataset.{key}" for key in ("undirected", "normalize", "merge", "edge_weights")),
    )
    notes.pop("seen", None)
    notes["config"] = {key: value for key, value in keys.items() if key.startswith(kept) and key != "model.init_from"}
    notes["shapes"] = {name: [*tensor.shape] for name, tensor in tensors.items()}
    with torch.random.fork_rng(devices=[]):
        model: torch.nn.Module = code["TrainedModel"](notes)
    model.load_state_dict(tensors)
    return model.eval()
