"""Loads the library. The operators have no Python wrappers, which would slow down every call."""

from pathlib import Path

import torch

_LIBRARY = Path(__file__).with_name("libcohort_torch.so")
if not _LIBRARY.exists():
    raise ImportError(f"{_LIBRARY} is missing: build it, and put the build folder on PYTHONPATH")
torch.ops.load_library(str(_LIBRARY))

conv = torch.ops.cohort.conv.default
dequantize = torch.ops.cohort.dequantize.default
fake_quantize = torch.ops.cohort.fake_quantize.default
grouped_mm = torch.ops.cohort.grouped_mm.default
quantize = torch.ops.cohort.quantize.default

# Where tensors must be: "cpu" for the emulator, and "cuda" for either maker's GPU.
DEVICE_TYPE = "cpu" if conv.has_kernel_for_dispatch_key(torch.DispatchKey.CPU) else "cuda"
