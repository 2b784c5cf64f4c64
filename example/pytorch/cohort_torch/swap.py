"""Puts cohort's operators into a model that was written without them."""

import torch
from torch import nn

from .operators import DEVICE_TYPE, conv, grouped_mm

_HALF_TYPES = (torch.float16, torch.bfloat16)


def _computes_in_half(x: torch.Tensor) -> bool:
    """Whether cohort has the tensor's device, and it has 16 bits or autocast will give it them."""
    if not (x.is_cuda if DEVICE_TYPE == "cuda" else x.is_cpu):
        return False
    return x.dtype in _HALF_TYPES or (
        x.dtype == torch.float32 and torch.is_autocast_enabled(DEVICE_TYPE)
    )


class _SwappedConv(nn.modules.conv._ConvNd):
    """Leaves to PyTorch the calls that cohort would only run through copies or its slow loader."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        weight = self.weight
        if input.dim() == weight.dim() and input.stride(1) == 1 and _computes_in_half(input):
            return conv(
                input, weight, self.bias, self.stride, self.padding, self.dilation, self.groups
            )
        return self._conv_forward(input, weight, self.bias)


class CohortConv1d(_SwappedConv, nn.Conv1d):
    pass


class CohortConv2d(_SwappedConv, nn.Conv2d):
    pass


class CohortConv3d(_SwappedConv, nn.Conv3d):
    pass


# Subclasses are left alone, since they may compute something else.
_SWAPPED_CLASSES = {nn.Conv1d: CohortConv1d, nn.Conv2d: CohortConv2d, nn.Conv3d: CohortConv3d}


def _has_narrow_groups(layer: nn.Module) -> bool:
    """The halo kernel's shapes, less groups of 64 channels, where it does not lead cuDNN."""
    channels = (layer.in_channels, layer.out_channels)
    return (
        layer.groups > 1
        and all(count % 4 == 0 and count // layer.groups < 64 for count in channels)
        and max(layer.kernel_size) <= 7
        and max(layer.stride) <= 2
        and layer.padding_mode == "zeros"
        and not isinstance(layer.padding, str)
    )


def _experts_forward(
    layer: nn.Module,
    hidden_states: torch.Tensor,
    top_k_index: torch.Tensor,
    top_k_weights: torch.Tensor,
) -> torch.Tensor:
    """A back end for transformers' experts. Its own cannot be given another GEMM."""
    if not _computes_in_half(hidden_states):
        from transformers.integrations.moe import grouped_mm_experts_forward

        return grouped_mm_experts_forward(layer, hidden_states, top_k_index, top_k_weights)

    count = layer.down_proj.shape[0]
    experts, order = top_k_index.flatten().sort(stable=True)
    # An index of `count` means an expert on another rank. Its rows come last, and stay zero.
    numbers = torch.arange(count, device=experts.device)
    ends = torch.searchsorted(experts, numbers, right=True, out_int32=True)

    def project(rows: torch.Tensor, name: str) -> torch.Tensor:
        weights = getattr(layer, name)
        result = grouped_mm(rows, weights if layer.is_transposed else weights.mT, ends)
        if layer.has_bias:
            return result + nn.functional.pad(getattr(layer, f"{name}_bias"), (0, 0, 0, 1))[experts]
        return result

    rows = hidden_states[order // top_k_index.shape[-1]]
    rows = project(layer._apply_gate(project(rows, "gate_up_proj")), "down_proj")
    by_token = rows[order.argsort()].unflatten(0, top_k_index.shape)
    return (by_token * top_k_weights.unsqueeze(-1)).sum(-2).to(hidden_states.dtype)


def _is_transformers_experts(layer: nn.Module) -> bool:
    """transformers gives `_apply_gate` to each class of experts whose back end can be chosen."""
    weights = getattr(layer, "gate_up_proj", None)
    return (
        hasattr(layer, "_apply_gate")
        and isinstance(weights, torch.Tensor)
        and weights.dtype in (*_HALF_TYPES, torch.float32)
    )


def _swap_experts(layer: nn.Module) -> None:
    from transformers.integrations.moe import ExpertsInterface

    ExpertsInterface.register("cohort", _experts_forward)
    layer.config._experts_implementation = "cohort"


def swap_layers(model: nn.Module) -> list[str]:
    """Changes, in place, the layers where cohort is expected to gain, and returns their names.

    Parameters, hooks and the state dict stay as they are.
    """
    names = []
    for name, layer in model.named_modules():
        if type(layer) in _SWAPPED_CLASSES and _has_narrow_groups(layer):
            layer.__class__ = _SWAPPED_CLASSES[type(layer)]
        elif _is_transformers_experts(layer):
            _swap_experts(layer)
        else:
            continue
        names.append(name)
    return names
