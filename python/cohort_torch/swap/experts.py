"""transformers' experts, which get cohort as their back end."""

import copy
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.integrations.finegrained_fp8 import FP8Experts, FP8ExpertsInterface
from transformers.integrations.moe import ALL_EXPERTS_FUNCTIONS, ExpertsInterface

from ..experts import combine, dispatch, moe, route
from ..gemm import grouped_mm
from ..quantization import Operand, Quantized, operand_parts
from .calls import HALF_TYPES, computing_type, placement_obstacle, record_call
from .fp8_linear import BLOCK, format_obstacle
from .gating import gating_options
from .quantizers import Mxfp4Experts


@dataclass
class SwappedExperts:
    stock_config: Any
    # None for an activation that cohort lacks, which then runs between the two products.
    gating: dict[str, Any] | None


def _up_name(layer: nn.Module) -> str:
    return "gate_up_proj" if layer.has_gate else "up_proj"


def _activation(layer: nn.Module) -> Any:
    return layer._apply_gate if layer.has_gate else layer.act_fn


def _weights(layer: nn.Module, name: str) -> Operand:
    """As [experts, rows, depth]."""
    weights = getattr(layer, name)
    if weights.dtype.itemsize != 1:
        return weights.mT if layer.is_transposed else weights
    scales = getattr(layer, f"{name}_scale_inv").detach()
    half = weights.shape[1] // 2
    block = half if layer.block_size is None else BLOCK
    has_own_blocks = scales.shape[1] == 2 * -(-half // block)
    if name == "gate_up_proj" and has_own_blocks and (block != BLOCK or half % BLOCK != 0):
        # Gates and values were quantized apart, so the stack's blocks do not start every 128 rows.
        by_row = scales.float().unflatten(1, (2, -1)).repeat_interleave(block, 2)
        scales = by_row[:, :, :half].flatten(1, 2)
    return Quantized(weights.detach(), scales)


def _bias(layer: nn.Module, name: str) -> Tensor | None:
    return getattr(layer, f"{name}_bias") if layer.has_bias else None


def _run_in_steps(layer: nn.Module, x: Tensor, ids: Tensor, weights: Tensor) -> Tensor:
    routing = route(ids, layer.down_proj.shape[0])

    def project(rows: Tensor, name: str) -> Tensor:
        codes, scales, _ = operand_parts(_weights(layer, name))
        stack = codes.mT if scales is None else Quantized(codes, scales).mT
        result = grouped_mm(rows, stack, routing.row_ends)
        if (bias := _bias(layer, name)) is None:
            return result
        numbers = torch.arange(rows.shape[0], dtype=torch.int32, device=rows.device)
        experts = torch.searchsorted(routing.row_ends, numbers, right=True)
        return (result + functional.pad(bias.float(), (0, 0, 0, 1))[experts]).to(result.dtype)

    products = project(dispatch(x, routing), _up_name(layer))
    return combine(project(_activation(layer)(products), "down_proj"), routing, weights)


def _run_stock(layer: nn.Module, *arguments: Tensor) -> Tensor:
    name = layer._cohort.stock_config._experts_implementation or "eager"
    eager = type(layer).forward.__wrapped__
    return ALL_EXPERTS_FUNCTIONS.get_interface(name, eager)(layer, *arguments)


def _experts_forward(
    layer: nn.Module, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor
) -> Tensor:
    x, dtype = hidden_states, computing_type(hidden_states)
    if layer.down_proj.dtype.itemsize == 1:
        # transformers' own kernels round the activations further than this.
        x = x if dtype in HALF_TYPES else x.bfloat16()
    else:
        obstacle = placement_obstacle(x, layer.down_proj)
        if obstacle is None and dtype not in HALF_TYPES:
            obstacle = f"it computes in {dtype}"
        if obstacle is not None:
            record_call(layer, obstacle)
            return _run_stock(layer, x, top_k_index, top_k_weights)
        x = x if torch.is_autocast_enabled(x.device.type) else x.to(layer.down_proj.dtype)
    record_call(layer)
    if layer._cohort.gating is None:
        return _run_in_steps(layer, x, top_k_index, top_k_weights).to(hidden_states.dtype)
    up = _up_name(layer)
    stacks = _weights(layer, up), _weights(layer, "down_proj")
    biases = {"up_bias": _bias(layer, up), "down_bias": _bias(layer, "down_proj")}
    options: Any = {**biases, **layer._cohort.gating}
    y = moe(x, top_k_index, top_k_weights, stacks[0], stacks[1], **options)
    return y.to(hidden_states.dtype)


for _interface in (ExpertsInterface, FP8ExpertsInterface):
    _interface.register("cohort", _experts_forward)


class Experts:
    def has(self, layer: nn.Module) -> bool:
        name = type(layer).__name__
        return hasattr(layer, "_apply_gate") or (name.endswith("Experts") and "Llama4" not in name)

    def is_swapped(self, layer: nn.Module) -> bool:
        return isinstance(layer, Mxfp4Experts) or "_cohort" in vars(layer)

    def obstacle(self, layer: nn.Module) -> str | None:
        if type(layer).__name__ == "Mxfp4GptOssExperts":
            return "transformers has reordered its weights; cohort_torch.from_pretrained keeps them"
        if not hasattr(layer, "is_transposed"):
            return "transformers does not let its back end be chosen"
        if isinstance(layer, FP8Experts):
            return format_obstacle(layer.down_proj, layer.block_size)
        weights = getattr(layer, _up_name(layer), None)
        if not isinstance(weights, Tensor) or weights.dtype not in (*HALF_TYPES, torch.float32):
            return "its weights are not a tensor of 16 or 32 bits"
        return None

    def swap(self, layer: nn.Module) -> None:
        width = operand_parts(_weights(layer, _up_name(layer)))[0].shape[1]
        gating = gating_options(layer, _activation(layer), width, layer.has_gate)
        layer._cohort = SwappedExperts(layer.config, gating)
        # Other layers, and other models, may share the configuration.
        layer.config = copy.copy(layer.config)
        layer.config._experts_implementation_internal = "cohort"

    def restore(self, layer: nn.Module) -> bool:
        if isinstance(layer, Mxfp4Experts):
            return False
        layer.config = vars(layer).pop("_cohort").stock_config
        return True
