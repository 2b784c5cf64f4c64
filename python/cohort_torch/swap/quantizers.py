"""Makes transformers load fp8 and MXFP4 checkpoints as they are stored."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from transformers.quantizers.auto import AUTO_QUANTIZER_MAPPING
from transformers.quantizers.quantizer_finegrained_fp8 import FineGrainedFP8HfQuantizer
from transformers.quantizers.quantizer_mxfp4 import Mxfp4HfQuantizer
from transformers.quantizers.quantizers_utils import should_convert_module

from ..experts import moe
from .calls import HALF_TYPES, computing_type, record_call
from .fp8_linear import Fp8Linears

_MX_GROUP = 32


class Mxfp4Experts(nn.Module):
    """gpt-oss's experts, with the names and shapes that its checkpoint has."""

    def __init__(self, stock: nn.Module) -> None:
        super().__init__()
        self.alpha, self.limit = stock.alpha, stock.limit
        for name in ("gate_up_proj", "down_proj"):
            experts, depth, rows = getattr(stock, name).shape
            scales = experts, rows, depth // _MX_GROUP
            for part, shape in (("blocks", (*scales, _MX_GROUP // 2)), ("scales", scales)):
                stored = torch.empty(shape, dtype=torch.uint8, device="meta")
                setattr(self, f"{name}_{part}", nn.Parameter(stored, requires_grad=False))
            setattr(self, f"{name}_bias", getattr(stock, f"{name}_bias"))

    def forward(self, hidden_states: Tensor, ids: Tensor, weights: Tensor) -> Tensor:
        record_call(self)
        dtype = computing_type(hidden_states)
        dtype = dtype if dtype in HALF_TYPES else torch.bfloat16
        y = moe(
            hidden_states.to(dtype),
            ids,
            weights,
            (self.gate_up_proj_blocks, self.gate_up_proj_scales),
            (self.down_proj_blocks, self.down_proj_scales),
            up_bias=self.gate_up_proj_bias.to(dtype),
            down_bias=self.down_proj_bias.to(dtype),
            activation="swiglu_oai",
            gates="interleaved",
            alpha=self.alpha,
            limit=self.limit,
        )
        return y.to(hidden_states.dtype)


class _Fp8Quantizer(FineGrainedFP8HfQuantizer):
    def validate_environment(self, *_: Any, **__: Any) -> None:
        """cohort's kernels take the place of those that the stock check looks for."""

    def _process_model_before_weight_loading(self, model: nn.Module, **options: Any) -> None:
        super()._process_model_before_weight_loading(model, **options)
        # A device map's hooks keep the method that they find, so this cannot wait.
        linears = Fp8Linears()
        for layer in model.modules():
            if linears.has(layer) and linears.obstacle(layer) is None:
                linears.swap(layer)


class _Mxfp4Quantizer(Mxfp4HfQuantizer):
    def validate_environment(self, *_: Any, **__: Any) -> None:
        if not self.pre_quantized:
            raise ValueError("quantization_config = Mxfp4Config: the checkpoint must be in MXFP4")

    def _process_model_before_weight_loading(self, model: nn.Module, **_: Any) -> None:
        config = self.quantization_config
        for name, layer in list(model.named_modules()):
            is_stored = should_convert_module(name, config.modules_to_not_convert)
            if type(layer).__name__ == "GptOssExperts" and is_stored and not config.dequantize:
                model.set_submodule(name, Mxfp4Experts(layer))

    def get_weight_conversions(self) -> Any:
        return super().get_weight_conversions() if self.quantization_config.dequantize else []


@contextmanager
def keeping_codes() -> Iterator[None]:
    stock = dict(AUTO_QUANTIZER_MAPPING)
    AUTO_QUANTIZER_MAPPING.update(fp8=_Fp8Quantizer, mxfp4=_Mxfp4Quantizer)
    try:
        yield
    finally:
        AUTO_QUANTIZER_MAPPING.update(stock)
