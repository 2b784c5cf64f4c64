"""Loads the compiled library, which defines the operators of torch.ops.cohort."""

from pathlib import Path

import torch

_FOLDER = Path(__file__).parent
if not (_FOLDER / "libcohort_torch.so").exists():
    raise ImportError(f"{_FOLDER} is cohort_torch's source: install it with pip, and import that")
_BUILT_FOR = (_FOLDER / "torch_version.txt").read_text().strip()
if torch.__version__ != _BUILT_FOR:
    raise ImportError(
        f"cohort_torch was built for PyTorch {_BUILT_FOR}, and this is {torch.__version__}: "
        "install it again from its source"
    )
torch.ops.load_library(str(_FOLDER / "libcohort_torch.so"))

ops = torch.ops.cohort

# Where tensors must be: "cpu" for the emulator, and "cuda" for either maker's GPU.
DEVICE_TYPE = "cpu" if ops.conv.default.has_kernel_for_dispatch_key("CPU") else "cuda"


def fp8_dtype() -> torch.dtype:
    """The e4m3 type that the current device multiplies: FNUZ on gfx942, and OCP's elsewhere."""
    return torch.float8_e4m3fnuz if ops.multiplies_fnuz() else torch.float8_e4m3fn
