"""Decides and counts, call by call, whether a swapped layer runs on cohort."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_compiling

from ..library import DEVICE_TYPE

HALF_TYPES = (torch.float16, torch.bfloat16)
_ON_GPU = DEVICE_TYPE == "cuda"


def record_call(layer: nn.Module, obstacle: str | None = None) -> None:
    # A count that changes would make torch.compile trace the layer again for each call.
    if not is_compiling():
        try:
            layer.__dict__["_cohort_calls"][obstacle] += 1
        except KeyError:
            layer.__dict__.setdefault("_cohort_calls", {})[obstacle] = 1


def recorded_calls(layer: nn.Module) -> dict[Any, int]:
    """By why they stayed with PyTorch. Those that ran on cohort stand under None."""
    return dict(layer.__dict__.get("_cohort_calls", {}))


def forget_calls(layer: nn.Module) -> None:
    layer.__dict__.pop("_cohort_calls", None)


def computing_type(x: Tensor) -> torch.dtype:
    if x.dtype != torch.float64 and torch.is_autocast_enabled(DEVICE_TYPE):
        return torch.get_autocast_dtype(DEVICE_TYPE)
    return x.dtype


def placement_obstacle(x: Tensor, weight: Tensor) -> str | None:
    if not (x.is_cuda if _ON_GPU else x.is_cpu):
        return f"its input is on {x.device.type}, and cohort runs on {DEVICE_TYPE}"
    if type(weight) is not nn.Parameter and hasattr(weight, "device_mesh"):
        return "its weight is a DTensor"
    return None
