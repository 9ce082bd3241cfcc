"""What torch's Python side asks of a device of another maker, for GRAFT_EMULATE_GPUS."""

import os
from functools import cache
from types import ModuleType

import torch

_NAME = "emulated"


@cache
def _register() -> None:
    module = ModuleType(f"torch.{_NAME}")
    vars(module).update(is_available=lambda: False)  # as torch's own accelerator
    torch.utils.rename_privateuse1_backend(_NAME)
    torch._register_device_module(_NAME, module)


def register_if_wanted() -> None:
    if os.environ.get("GRAFT_EMULATE_GPUS", "0") != "0":
        _register()
