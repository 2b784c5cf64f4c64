"""cohort's operators for PyTorch. docs/pytorch.md has their arguments."""

from .operators import DEVICE_TYPE, conv, dequantize, fake_quantize, grouped_mm, quantize
from .swap import swap_layers

__all__ = [
    "DEVICE_TYPE",
    "conv",
    "dequantize",
    "fake_quantize",
    "grouped_mm",
    "quantize",
    "swap_layers",
]
