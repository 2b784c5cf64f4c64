"""torch.nn's convolutions, whose class is exchanged."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_compiling
from torch.nn import functional
from torch.nn.utils import parametrize

from ..convolution import conv, conv_transpose
from ..library import ops
from .calls import HALF_TYPES, computing_type, placement_obstacle, record_call
from .kind import hook_obstacle, subclass_obstacle

_TYPES = (*HALF_TYPES, torch.float32)
_FIRST_LAYER_CHANNELS = 4
# The one number that stands for a setting which all axes share.
_ONCE = {(value,) * axes: value for value in range(8) for axes in (1, 2, 3)}.get
_eager_conv = ops.conv.default.op


def _is_wide(layer: nn.Module) -> bool:
    """Whether its groups fill cuDNN's tiles."""
    groups = layer.groups
    return bool(
        groups == 1 or layer.in_channels % (64 * groups) == layer.out_channels % (64 * groups) == 0
    )


def _shape_obstacle(layer: nn.Module) -> str | None:
    if _is_wide(layer) and (layer.transposed or max(layer.kernel_size) == 1):
        return "its groups are wide, and it is 1x1 or transposed, where cuDNN is as fast"
    return None


def _wide_obstacle(layer: nn.Module, x: Tensor, weight: Tensor) -> str | None:
    """cohort gains on first layers, and where cuDNN would transpose NCHW."""
    if computing_type(x) not in HALF_TYPES:
        return "its groups are wide and it computes in fp32, where cuDNN is as fast"
    if layer.in_channels <= _FIRST_LAYER_CHANNELS and x.dim() == weight.dim() == 4:
        return None
    # The compiler would make it channels-last.
    if x.stride(-1) != 1 or weight.stride(-1) != 1 or is_compiling():
        return "its groups are wide and channels-last, where cuDNN is as fast"
    return None


def _call_obstacle(layer: nn.Module, x: Tensor, weight: Tensor) -> str | None:
    if x.dtype not in _TYPES:
        return f"it computes in {x.dtype}"
    obstacle = placement_obstacle(x, weight)
    if obstacle is None and _is_wide(layer):
        return _wide_obstacle(layer, x, weight)
    return obstacle


def _channels_last(x: Tensor) -> Tensor:
    return x.movedim(1, -1).contiguous().movedim(-1, 1)


def _is_in_format(x: Tensor, weight: Tensor) -> bool:
    """Whether `_convolve` would hand a batch on as it is."""
    if is_compiling():
        return False
    x_strides, strides = x.stride(), weight.stride()
    return len(x_strides) == len(strides) and (x_strides[1] == 1 or strides[1] != 1)


def _convolve(function: Any, x: Tensor, weight: Tensor, *others: Any) -> Tensor:
    if x.dim() == weight.dim() > 3 and x.stride(1) != 1:
        # As in PyTorch, a channels-last weight makes the result so.
        if weight.stride(1) == 1 and weight.stride(-1) == weight.shape[1] and weight.stride(0) > 1:
            return function(_channels_last(x), weight, *others)
        # The compiler picks the neighbours' layouts itself, and fuses these copies into them.
        if torch.compiler.is_dynamo_compiling():
            return function(_channels_last(x), weight, *others).contiguous()
    return function(x, weight, *others)


class _SwappedConv(nn.modules.conv._ConvNd):
    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        obstacle = _call_obstacle(self, input, weight)
        record_call(self, obstacle)
        if obstacle is not None:
            return super()._conv_forward(input, weight, bias)
        padding = self.padding
        if self.padding_mode == "zeros" and type(padding) is tuple and _is_in_format(input, weight):
            # Each further call, and each list, would add a few percent to a small layer's time.
            stride, dilation = self.stride, self.dilation
            settings = _ONCE(stride, stride), _ONCE(padding, padding), _ONCE(dilation, dilation)
            return _eager_conv(input, weight, bias, *settings, self.groups)
        if self.padding_mode != "zeros":
            input = functional.pad(input, self._reversed_padding_repeated_twice, self.padding_mode)
            padding = 0
        return _convolve(
            conv, input, weight, bias, self.stride, padding, self.dilation, self.groups
        )


class _SwappedConvTranspose(nn.modules.conv._ConvTransposeNd):
    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        weight = self.weight
        obstacle = _call_obstacle(self, input, weight)
        record_call(self, obstacle)
        if obstacle is not None:
            return super().forward(input, output_size)
        stride, padding, filter = self.stride, self.padding, self.kernel_size
        extra = self._output_padding(
            input, output_size, stride, padding, filter, len(filter), self.dilation
        )
        settings = stride, padding, extra, self.groups, self.dilation
        return _convolve(conv_transpose, input, weight, self.bias, *settings)


class CohortConv1d(_SwappedConv, nn.Conv1d):
    pass


class CohortConv2d(_SwappedConv, nn.Conv2d):
    pass


class CohortConv3d(_SwappedConv, nn.Conv3d):
    pass


class CohortConvTranspose1d(_SwappedConvTranspose, nn.ConvTranspose1d):
    pass


class CohortConvTranspose2d(_SwappedConvTranspose, nn.ConvTranspose2d):
    pass


class CohortConvTranspose3d(_SwappedConvTranspose, nn.ConvTranspose3d):
    pass


_STOCK: dict[type, type] = {
    swapped: swapped.__bases__[1]
    for base in (_SwappedConv, _SwappedConvTranspose)
    for swapped in base.__subclasses__()
}
_SWAPPED = {stock: swapped for swapped, stock in _STOCK.items()}


def _exchange_class(layer: nn.Module, classes: dict[type, type]) -> bool:
    found = classes.get(parametrize.type_before_parametrizations(layer))
    if found is not None and parametrize.is_parametrized(layer):
        # Such a layer has a class of its own, which holds the parametrized weight.
        found = type(f"Parametrized{found.__name__}", (found,), dict(vars(type(layer))))
    if found is not None:
        layer.__class__ = found
    return found is not None


class Convolutions:
    def has(self, layer: nn.Module) -> bool:
        return isinstance(layer, tuple(_SWAPPED))

    def is_swapped(self, layer: nn.Module) -> bool:
        return isinstance(layer, tuple(_STOCK))

    def obstacle(self, layer: nn.Module) -> str | None:
        if parametrize.type_before_parametrizations(layer) not in _SWAPPED:
            return subclass_obstacle(layer)
        return _shape_obstacle(layer) or (hook_obstacle(layer) if layer.transposed else None)

    def swap(self, layer: nn.Module) -> None:
        _exchange_class(layer, _SWAPPED)

    def restore(self, layer: nn.Module) -> bool:
        return _exchange_class(layer, _STOCK)
