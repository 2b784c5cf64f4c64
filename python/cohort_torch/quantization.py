"""Codes and scales. docs/quantization.md has the recipes, and docs/formats.md the layouts."""

from typing import Literal, NamedTuple, TypeAlias, TypedDict

import torch
from torch import Tensor
from typing_extensions import Unpack

from .library import ops

Grouping = Literal["per_32", "per_64", "per_128", "per_row", "per_block"]
MxLayout = Literal["mx_shuffled", "mx_n32k4", "aiter_mx_shuffled"]
ScaleLayout = Literal["row_major", "column_major", "padded_columns"] | MxLayout
Checkpoint = Literal["compressed_tensors", "awq", "gptq", "gptq_v2"]


class Recipe(TypedDict, total=False):
    """The fields of QuantRecipe."""

    rounding: Literal["up", "down", "even", "ceil"]
    amax_floor: float
    largest_code: float
    amax_bound: Tensor | None
    divide: bool
    truncate: bool


class Quantized(NamedTuple):
    """Codes with their scales. The GEMMs and `moe` take it in a tensor's place."""

    codes: Tensor
    scales: Tensor

    @property
    def mT(self) -> "Quantized":  # noqa: N802
        """Turns weights [groups, n, k] into a GEMM's b."""
        has_axes = self.scales.dim() == self.codes.dim()
        return Quantized(self.codes.mT, self.scales.mT if has_axes else self.scales)


# Values, codes without scales, or codes with scales and perhaps zero points.
Operand: TypeAlias = Tensor | tuple[Tensor, Tensor] | tuple[Tensor, Tensor, Tensor | None]


def operand_parts(operand: Operand) -> tuple[Tensor, Tensor | None, Tensor | None]:
    if not isinstance(operand, tuple):
        return operand, None, None
    codes, scales, *zeros = operand
    return codes, scales, zeros[0] if zeros else None


def quantize(
    x: Tensor,
    dtype: torch.dtype,
    grouping: Grouping = "per_128",
    scale_dtype: torch.dtype | None = None,
    *,
    scale_layout: ScaleLayout = "row_major",
    live_rows: Tensor | None = None,
    gated_silu: bool = False,
    **recipe: Unpack[Recipe],
) -> Quantized:
    """Groups along the last axis, or for per_block the last two. The results have no gradient."""
    return Quantized(
        *ops.quantize.default(
            x, dtype, grouping, scale_dtype, scale_layout, live_rows, gated_silu, **recipe
        )
    )


def quantize_transposed(x: Tensor, dtype: torch.dtype, offs: Tensor) -> Quantized:
    """Turns x [tokens, n], whose rows `offs` groups, into an operand [n, depth] of a gradient."""
    return Quantized(*ops.quantize_transposed.default(x, dtype, offs))


def dequantize(
    q: Tensor,
    scales: Tensor,
    dtype: torch.dtype,
    grouping: Grouping | None = None,
    *,
    scale_layout: ScaleLayout | None = None,
    zeros: Tensor | None = None,
) -> Tensor:
    """The values that codes stand for. Only an MX layout has to be named."""
    return ops.dequantize.default(q, scales, dtype, grouping, scale_layout, zeros)


def fake_quantize(
    x: Tensor,
    dtype: torch.dtype,
    grouping: Grouping = "per_128",
    scale_dtype: torch.dtype | None = None,
    **recipe: Unpack[Recipe],
) -> Tensor:
    """`quantize` and `dequantize` in turn. Derivatives pass straight through."""
    return ops.fake_quantize.default(x, dtype, grouping, scale_dtype, **recipe)


def repack(
    weights: Tensor,
    scales: Tensor,
    zeros: Tensor | None,
    format: Checkpoint,
    group_size: int,
    *,
    bits: int = 4,
    activation_order: bool = False,
    dtype: torch.dtype | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Plain codes, scales and zero points from a checkpoint's int4 tensors, stacked by expert."""
    codes, scales, zeros = ops.repack.default(
        weights, scales, zeros, format, group_size, bits, activation_order, dtype
    )
    return codes, scales, zeros
