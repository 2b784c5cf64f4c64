"""cohort's operators for PyTorch. docs/pytorch.md describes them."""

from . import flops as flops
from .checkpoints import from_pretrained
from .convolution import conv, conv_transpose
from .distributed import ExpertParallel, expert_parallel_moe
from .experts import Routing, combine, dispatch, moe, route
from .gemm import grouped_mm, masked_grouped_mm
from .library import DEVICE_TYPE, fp8_dtype
from .quantization import (
    Quantized,
    dequantize,
    fake_quantize,
    quantize,
    quantize_transposed,
    repack,
)
from .swap import LayerReport, SwapReport, restore_layers, swap_layers, swap_report

__all__ = [
    "DEVICE_TYPE",
    "ExpertParallel",
    "LayerReport",
    "Quantized",
    "Routing",
    "SwapReport",
    "combine",
    "conv",
    "conv_transpose",
    "dequantize",
    "dispatch",
    "expert_parallel_moe",
    "fake_quantize",
    "fp8_dtype",
    "from_pretrained",
    "grouped_mm",
    "masked_grouped_mm",
    "moe",
    "quantize",
    "quantize_transposed",
    "repack",
    "restore_layers",
    "route",
    "swap_layers",
    "swap_report",
]
