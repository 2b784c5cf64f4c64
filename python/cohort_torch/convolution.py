"""Convolution in 1D, 2D and 3D, with the arguments of torch.nn.functional."""

from collections.abc import Sequence

from torch import Tensor

from .library import ops

Sizes = int | Sequence[int]
_conv = ops.conv.default


def _each_axis(sizes: Sizes, axes: int) -> list[int]:
    listed = [sizes] if isinstance(sizes, int) else list(sizes)
    return listed * axes if len(listed) == 1 else listed


def _named_padding(name: str, weight: Tensor, stride: Sizes, dilation: Sizes) -> list[int]:
    if name == "valid":
        return [0]
    if name != "same":
        raise ValueError(f"padding = {name}: must be valid, same or numbers")
    if any(step != 1 for step in _each_axis(stride, 1)):
        raise ValueError(f"stride = {stride}: must be 1 with the padding same")
    sides = []
    for taps, step in zip(weight.shape[2:], _each_axis(dilation, weight.dim() - 2), strict=False):
        reach = (taps - 1) * step
        sides += [reach // 2, reach - reach // 2]
    return sides


def conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """conv1d, conv2d or conv3d, as the weight's shape says. The result has x's memory format.

    `padding` may also have two values for each axis: before it, and after it.
    """
    if x.dim() + 1 == weight.dim():
        return conv(x.unsqueeze(0), weight, bias, stride, padding, dilation, groups).squeeze(0)
    if isinstance(padding, str):
        padding = _named_padding(padding, weight, stride, dilation)
    return _conv(x, weight, bias, stride, padding, dilation, groups)


def conv_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """conv_transpose1d, 2d or 3d. The result has x's memory format."""
    settings = stride, padding, dilation, groups, True, output_padding
    if x.dim() + 1 == weight.dim():
        return _conv(x.unsqueeze(0), weight, bias, *settings).squeeze(0)
    return _conv(x, weight, bias, *settings)
