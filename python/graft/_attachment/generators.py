"""The global random generators of torch, NumPy and Python, which all ranks keep in step."""

import json
import random
import zlib

import numpy as np
import torch


def save() -> str:
    numpy = np.random.get_state(legacy=False)
    numpy["state"]["key"] = numpy["state"]["key"].tolist()
    on_gpu = torch.cuda.get_rng_state().tolist() if torch.cuda.is_initialized() else None
    return json.dumps([torch.get_rng_state().tolist(), on_gpu, numpy, random.getstate()])


def restore(saved: str) -> None:
    on_cpu, on_gpu, numpy, (version, words, gauss) = json.loads(saved)
    torch.set_rng_state(torch.tensor(on_cpu, dtype=torch.uint8))
    if on_gpu is not None and torch.cuda.is_initialized():
        torch.cuda.set_rng_state(torch.tensor(on_gpu, dtype=torch.uint8))
    np.random.set_state(numpy)
    random.setstate((version, tuple(words), gauss))


def fingerprints() -> dict[str, int]:
    """By the generator's name."""
    numpy = np.random.get_state(legacy=False)["state"]
    return {
        "torch": zlib.crc32(torch.get_rng_state().numpy().data),
        "NumPy": zlib.crc32(numpy["key"], numpy["pos"]),
        "Python": hash(random.getstate()[1]),
    }
