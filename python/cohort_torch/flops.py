"""Tells FlopCounterMode what the operators cost: two operations for each multiply-add.

The host does not know the routing, so every row and slot counts as used.
"""

import math
from typing import Any

from torch.utils.flop_counter import register_flop_formula

from .library import ops

Shape = tuple[int, ...]


def _convolution(x: Shape, weight: Shape, y: Shape, settings: tuple[Any, ...], named: Any) -> int:
    is_transposed = settings[4] if len(settings) > 4 else named.get("transposed", False)
    return 2 * x[0] * math.prod((x if is_transposed else y)[2:]) * math.prod(weight)


def _conv(x: Shape, weight: Shape, *rest: Any, out_shape: Shape, **named: Any) -> int:
    return _convolution(x, weight, out_shape, rest[1:], named)


def _conv_gradient(dy: Shape, x: Shape, weight: Shape, *settings: Any, **named: Any) -> int:
    return _convolution(x, weight, dy, settings, named)


def _conv_gradients(*arguments: Any, **named: Any) -> int:
    return 2 * _conv_gradient(*arguments, **named)


def _product(a: Shape, b: Shape, depth: int) -> int:
    return 2 * (a[0] if len(a) == len(b) == 3 else 1) * a[-2] * depth * b[-1]


def _grouped_mm(a: Shape, b: Shape, *_: Any, **__: Any) -> int:
    return _product(a, b, a[-1])


def _values_in_row(codes: Any) -> int:
    is_4bit = str(codes.dtype) in ("torch.uint8", "torch.float4_e2m1fn_x2")
    return int(codes.shape[-1]) * (2 if is_4bit else 1)


def _scaled_grouped_mm(a: Any, b: Any, *_: Any, **__: Any) -> int:
    return _product(a.shape, b.shape, _values_in_row(a))


def _position(name: str) -> int:
    return [argument.name for argument in ops.moe.default._schema.arguments].index(name)


def _layer_products(arguments: tuple[Any, ...], named: Any) -> tuple[int, int]:
    """The operations of Up x, and of Down."""
    x, expert_ids, _, up, down = arguments[:5]
    place = _position("shared_experts")
    shared = arguments[place] if len(arguments) > place else named.get("shared_experts", 0)
    per_column = 2 * x.shape[0] * (expert_ids.shape[1] + shared) * x.shape[1]
    return per_column * up.shape[1], per_column * _values_in_row(down)


def _moe(*arguments: Any, **named: Any) -> int:
    return sum(_layer_products(arguments, named))


def _moe_backward(dy: Any, products: Any, wanted: int, *arguments: Any, **named: Any) -> int:
    up, down = _layer_products(arguments, named)
    bits = {name: wanted >> _position(name) & 1 for name in ("x", "up", "down")}
    return (bits["x"] + bits["up"]) * up + (1 + bits["down"]) * down


register_flop_formula(ops.conv)(_conv)
register_flop_formula([ops.conv_input_gradient, ops.conv_weight_gradient])(_conv_gradient)
register_flop_formula(ops.conv_gradients)(_conv_gradients)
register_flop_formula([ops.grouped_mm, ops.masked_grouped_mm])(_grouped_mm)
register_flop_formula(ops.scaled_grouped_mm, get_raw=True)(_scaled_grouped_mm)
register_flop_formula([ops.moe, ops.moe_forward], get_raw=True)(_moe)
register_flop_formula(ops.moe_backward, get_raw=True)(_moe_backward)
