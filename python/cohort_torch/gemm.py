"""Grouped GEMM, on floating-point or quantized operands."""

import torch
from torch import Tensor

from .library import ops
from .quantization import Operand, ScaleLayout, operand_parts


def _is_quantized(operand: Operand) -> bool:
    return isinstance(operand, tuple) or operand.dtype.itemsize == 1


def _scaled(
    a: Operand,
    b: Operand,
    rows: Tensor,
    layouts: tuple[ScaleLayout | None, ScaleLayout | None],
    expected_rows: int,
) -> Tensor:
    a_codes, a_scales, a_zeros = operand_parts(a)
    b_codes, b_scales, b_zeros = operand_parts(b)
    if a_zeros is not None:
        raise ValueError("a = three tensors: only b may have zero points")
    return ops.scaled_grouped_mm.default(
        a_codes, b_codes, rows, a_scales, b_scales, b_zeros, *layouts, expected_rows
    )


def grouped_mm(
    a: Operand,
    b: Operand,
    offs: Tensor | None = None,
    *,
    out_dtype: torch.dtype | None = None,
    a_scale_layout: ScaleLayout | None = None,
    b_scale_layout: ScaleLayout | None = None,
) -> Tensor:
    """torch._grouped_mm. The int32 ends `offs` cut the axis that only the 2D operands have.

    As there, `out_dtype` only confirms the result's type.
    """
    if not (_is_quantized(a) or _is_quantized(b)):
        result = ops.grouped_mm.default(a, b, offs)
    else:
        codes = operand_parts(a)[0]
        if (offs is None) != (codes.dim() == 3):
            raise ValueError(
                f"a.shape = {list(codes.shape)}: with quantized operands, must have 2 axes if "
                "offs is given, and otherwise 3"
            )
        if offs is None:
            offs = torch.full(
                codes.shape[:1], codes.shape[1], dtype=torch.int32, device=codes.device
            )
        result = _scaled(a, b, offs, (a_scale_layout, b_scale_layout), 0)
    if out_dtype not in (None, result.dtype):
        raise ValueError(f"out_dtype = {out_dtype}: must be {result.dtype} for these operands")
    return result


def masked_grouped_mm(
    a: Operand,
    b: Operand,
    counts: Tensor,
    *,
    expected_rows: int = 0,
    a_scale_layout: ScaleLayout | None = None,
    b_scale_layout: ScaleLayout | None = None,
) -> Tensor:
    """a [groups, rows, k] times b [groups, k, n], for each group's first `counts` rows.

    The other rows of the result are zero. `expected_rows` only guides the choice of kernel.
    """
    if not (_is_quantized(a) or _is_quantized(b)):
        return ops.masked_grouped_mm.default(a, b, counts, expected_rows)
    codes = operand_parts(a)[0]
    if codes.dim() != 3:
        raise ValueError(f"a.shape = {list(codes.shape)}: must have 3 axes")
    return _scaled(a, b, counts, (a_scale_layout, b_scale_layout), expected_rows)
