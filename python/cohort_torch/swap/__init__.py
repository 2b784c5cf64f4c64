"""Puts cohort's operators into a model that was written without them, and takes them out again."""

import sys
from collections.abc import Iterator

from torch import nn

from .calls import forget_calls, recorded_calls

# Pickled models name these three here.
from .convolutions import CohortConv1d as CohortConv1d
from .convolutions import CohortConv2d as CohortConv2d
from .convolutions import CohortConv3d as CohortConv3d
from .convolutions import Convolutions
from .kind import LayerKind
from .report import LayerReport, SwapReport

__all__ = ["LayerReport", "SwapReport", "restore_layers", "swap_layers", "swap_report"]


def _kinds(layer: nn.Module) -> tuple[LayerKind, ...]:
    modules = (each.__module__ for each in type(layer).__mro__)
    if not any(module.startswith(("transformers", f"{__name__}.quantizers")) for module in modules):
        return (Convolutions(),)
    # Only a model that uses transformers needs it to be installed.
    from .experts import Experts
    from .fp8_linear import Fp8Linears
    from .llama4 import Llama4Layers

    return Convolutions(), Experts(), Llama4Layers(), Fp8Linears()


def _candidates(model: nn.Module) -> Iterator[tuple[str, nn.Module, LayerKind]]:
    for name, layer in model.named_modules():
        for kind in _kinds(layer):
            if kind.has(layer):
                yield name, layer, kind


def _obstacle(model: nn.Module, name: str, layer: nn.Module, kind: LayerKind) -> str | None:
    parent = type(model.get_submodule(name.rpartition(".")[0]))
    # transformers' Mamba and its kin keep an nn.Conv1d only for its parameters.
    source = (
        sys.modules.get(parent.__module__) if parent.__module__.startswith("transformers") else None
    )
    if isinstance(layer, nn.Conv1d) and hasattr(source, "causal_conv1d_fn"):
        return f"{parent.__name__} does not call it, but passes its weight to causal_conv1d_fn"
    return kind.obstacle(layer)


def swap_layers(model: nn.Module) -> list[str]:
    """Changes, in place, the layers where cohort is faster, and returns their names.

    Parameters, hooks and the state dict stay as they are.
    """
    names = []
    for name, layer, kind in _candidates(model):
        if not kind.is_swapped(layer) and _obstacle(model, name, layer, kind) is None:
            kind.swap(layer)
            names.append(name)
    return names


def restore_layers(model: nn.Module) -> list[str]:
    """Undoes `swap_layers`, and returns the names of the layers that are stock ones again."""
    names = []
    for name, layer, kind in _candidates(model):
        if kind.is_swapped(layer) and kind.restore(layer):
            forget_calls(layer)
            names.append(name)
    return names


def swap_report(model: nn.Module) -> SwapReport:
    """For each convolution and expert layer: where its eager calls ran, and why. Print it."""
    layers = []
    for name, layer, kind in _candidates(model):
        calls = recorded_calls(layer)
        obstacle = None
        if not kind.is_swapped(layer):
            obstacle = _obstacle(model, name, layer, kind) or "swap_layers has not been given it"
        layers.append(LayerReport(name, obstacle, calls.pop(None, 0), calls))
    return SwapReport(layers)
