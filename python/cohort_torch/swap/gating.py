"""Finds out which of cohort's activations a model's own function is, by trying it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def _activated(options: dict[str, Any], products: Tensor) -> Tensor:
    gate, value = products, None
    if options["gates"] != "none":
        is_interleaved = options["gates"] == "interleaved"
        gate, value = (
            (products[:, ::2], products[:, 1::2]) if is_interleaved else products.chunk(2, 1)
        )
    if options["activation"] == "swiglu_oai":
        limit = options["limit"]
        gate = gate.clamp(max=limit)
        gate = gate * (options["alpha"] * gate).sigmoid()
        value = None if value is None else value.clamp(-limit, limit) + 1
    elif options["activation"] == "relu2":
        gate = gate.relu().square()
    else:
        is_silu = options["activation"] == "silu"
        gate = functional.silu(gate) if is_silu else functional.gelu(gate, approximate="tanh")
    return gate if value is None else gate * value


def gating_options(
    layer: nn.Module, function: Callable[[Tensor], Tensor], width: int, is_gated: bool
) -> dict[str, Any] | None:
    """`moe`'s options for a function of rows of `width` products, or None if it has no such."""
    if any(list(child.parameters()) for child in layer.children()):
        return None
    activations: list[dict[str, Any]] = [
        {"activation": name} for name in ("silu", "gelu_tanh", "relu2")
    ]
    alpha = getattr(layer, "alpha", None) or getattr(layer, "swiglu_alpha", None)
    limit = getattr(layer, "limit", None) or getattr(layer, "swiglu_limit", None)
    if alpha and limit:
        activations.append(
            {"activation": "swiglu_oai", "alpha": float(alpha), "limit": float(limit)}
        )

    # Magnitudes from 1/16 to f16's largest, so that any clamp shows.
    generator = torch.Generator().manual_seed(0)
    sizes = 2.0 ** torch.arange(-4, 17, dtype=torch.float64, device="cpu").unsqueeze(1)
    products = sizes * torch.randn(len(sizes), width, generator=generator, device="cpu")
    with torch.no_grad():
        theirs = function(products.clone()).double()
    for activation in activations:
        for gates in ("halves", "interleaved") if is_gated else ("none",):
            options = {**activation, "gates": gates}
            ours = _activated(options, products)
            if theirs.shape == ours.shape and torch.allclose(theirs, ours, rtol=1e-5, atol=1e-6):
                return options
    return None
