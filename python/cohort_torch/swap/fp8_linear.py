"""The dense layers of transformers' fp8 checkpoints, as grouped GEMMs of one group."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from transformers.integrations.finegrained_fp8 import FP8Linear

from ..gemm import grouped_mm
from ..library import fp8_dtype
from ..quantization import Operand, Quantized, quantize
from .calls import HALF_TYPES, computing_type, record_call
from .kind import hook_obstacle, subclass_obstacle

BLOCK = 128
# Up to here, reading the weights is all that counts, and quantizing would only add a launch.
_FEW_ROWS = 16


def format_obstacle(weight: Tensor, block_size: Sequence[int] | None) -> str | None:
    if weight.dtype != torch.float8_e4m3fn:
        return f"its weights are {weight.dtype}, and not fp8"
    if block_size is not None and tuple(block_size) != (BLOCK, BLOCK):
        return f"its blocks are {list(block_size)}, and not 128 by 128"
    return None


class CohortFp8Linear(FP8Linear):
    _cohort_may_quantize = False

    def forward(self, input: Tensor) -> Tensor:
        record_call(self)
        dtype = computing_type(input)
        x = input.reshape(-1, input.shape[-1]).to(dtype if dtype in HALF_TYPES else torch.bfloat16)
        a: Operand = x
        # Codes would pass no gradient.
        is_trained = x.requires_grad and torch.is_grad_enabled()
        may_quantize = self._cohort_may_quantize and x.dtype == torch.bfloat16 and not is_trained
        if may_quantize and x.shape[0] > _FEW_ROWS:
            a = quantize(x, self.weight.dtype, scale_layout="padded_columns")
        b = Quantized(self.weight.detach()[None], self.weight_scale_inv.detach()[None]).mT
        y = grouped_mm(a, b, torch.full((1,), x.shape[0], dtype=torch.int32, device=x.device))
        y = y if self.bias is None else y + self.bias
        return y.to(dtype).view(*input.shape[:-1], y.shape[-1])


class Fp8Linears:
    def has(self, layer: nn.Module) -> bool:
        return isinstance(layer, FP8Linear)

    def is_swapped(self, layer: nn.Module) -> bool:
        return isinstance(layer, CohortFp8Linear)

    def obstacle(self, layer: nn.Module) -> str | None:
        if type(layer) is not FP8Linear:
            return subclass_obstacle(layer)
        return format_obstacle(layer.weight, layer.block_size) or hook_obstacle(layer)

    def swap(self, layer: nn.Module) -> None:
        layer.__class__ = CohortFp8Linear
        layer._cohort_may_quantize = layer.weight.dtype == fp8_dtype()

    def restore(self, layer: nn.Module) -> bool:
        if type(layer) is not CohortFp8Linear:
            return False
        layer.__class__ = FP8Linear
        del layer._cohort_may_quantize
        return True
