"""Loads transformers' checkpoints with their quantized tensors as they are."""

from os import PathLike
from typing import Any

from .swap import swap_layers


def from_pretrained(path: str | PathLike[str], model_class: Any = None, **options: Any) -> Any:
    """`model_class.from_pretrained`, by default AutoModelForCausalLM's, and then `swap_layers`.

    Without kernels that it downloads, transformers itself widens fp8 and MXFP4 weights to bf16 or
    cannot run them. Here they keep their types and names, and `save_pretrained` writes them back.
    """
    from transformers import AutoModelForCausalLM

    from .swap.quantizers import keeping_codes

    with keeping_codes():
        model = (model_class or AutoModelForCausalLM).from_pretrained(path, **options)
    swap_layers(model)
    return model
