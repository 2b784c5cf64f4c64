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
    # vmap knows no memory formats. Elsewhere Inductor would copy this view, or fail on its strides.
    if torch._C._are_functorch_transforms_active():
        return x.movedim(1, -1).contiguous().movedim(-1, 1)
    format = torch.channels_last if x.dim() == 4 else torch.channels_last_3d
    return x.contiguous(memory_format=format)


def _is_channels_last(weight: Tensor) -> bool:
    """As in PyTorch, a channels-last weight makes the result so."""
    strides = weight.stride()
    return bool(strides[1] == 1 and strides[-1] == weight.shape[1] and strides[0] > 1)


def _is_planar(x: Tensor, weight: Tensor) -> bool:
    return bool(x.dim() == weight.dim() > 3 and x.stride(1) != 1)


def _convolve(function: Any, x: Tensor, weight: Tensor, *others: Any) -> Tensor:
    if _is_planar(x, weight):
        if _is_channels_last(weight):
            return function(_channels_last(x), weight, *others)
        # The compiler picks the neighbours' layouts itself, and fuses these copies into them.
        if torch.compiler.is_dynamo_compiling():
            return function(_channels_last(x), _channels_last(weight), *others).contiguous()
    return function(x, weight, *others)


def _direct_settings(layer: nn.Module, x: Tensor, weight: Tensor) -> tuple[Any, ...] | None:
    """Stride, padding and dilation, if such calls go straight to the operator, autocast or not."""
    if _is_wide(layer) or _call_obstacle(layer, x, weight) or x.dim() != weight.dim():
        return None
    if layer.padding_mode != "zeros" or isinstance(layer.padding, str):
        return None
    if _is_planar(x, weight) and _is_channels_last(weight):
        return None
    # PyTorch takes a number faster than a tuple.
    sizes = layer.stride, layer.padding, layer.dilation
    return tuple(each[0] if type(each) is tuple and len(set(each)) == 1 else each for each in sizes)


class _SwappedConv(nn.modules.conv._ConvNd):
    # What the last eager call's decisions depended on, and its _direct_settings.
    _cohort_last: tuple[Any, Any] = (None, None)

    def forward(self, input: Tensor) -> Tensor:
        """A call like the last skips the decisions, which the host feels in a small layer."""
        held = self._parameters
        if is_compiling() or "weight" not in held or "bias" not in held:
            return super().forward(input)
        weight, strides = held["weight"], input.stride()
        signature = (
            (input.dtype, input.device, len(strides), len(strides) > 1 and strides[1] == 1),
            (self.stride, self.padding, self.dilation, self.groups, self.padding_mode),
            (type(weight), weight.stride()),
        )
        known, settings = self._cohort_last
        if signature != known:
            result = self._conv_forward(input, weight, held["bias"])
            if type(input) is Tensor:  # A tracer's strides are symbols.
                self._cohort_last = signature, _direct_settings(self, input, weight)
            return result
        if settings is None:
            return self._conv_forward(input, weight, held["bias"])
        self._cohort_calls[None] += 1
        stride, padding, dilation = settings
        return _eager_conv(input, weight, held["bias"], stride, padding, dilation, self.groups)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        obstacle = _call_obstacle(self, input, weight)
        record_call(self, obstacle)
        if obstacle is not None:
            return super()._conv_forward(input, weight, bias)
        padding = self.padding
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
        vars(layer).pop("_cohort_last", None)
        return _exchange_class(layer, _STOCK)
