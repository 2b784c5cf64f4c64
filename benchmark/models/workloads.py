"""Models that were written without cohort, with random weights and a batch to train on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from mamba import MambaBlock
from torch import nn
from torch.nn import functional


@dataclass
class Workload:
    model: nn.Module
    x: torch.Tensor
    target: torch.Tensor
    loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
    autocast: bool

    def backward(self) -> torch.Tensor:
        """Computes fresh gradients, and returns the model's output."""
        self.model.zero_grad()
        self.x.grad = None
        # Graph capture cannot use autocast's cache, and each weight is cast only once anyway.
        with torch.autocast(
            self.x.device.type, torch.bfloat16, enabled=self.autocast, cache_enabled=False
        ):
            output = self.model(self.x)
        self.loss(output.float(), self.target).backward()
        return output.detach()


def classifier(name: str, layout: torch.memory_format, device: str, small: bool) -> Workload:
    """torchvision's model with fp32 weights under bf16 autocast."""
    import torchvision

    batch, size = (2, 64) if small else (128, 224)
    model = torchvision.models.get_model(name)
    # Two copies must compute the same function.
    for layer in model.modules():
        if isinstance(layer, nn.Dropout | torchvision.ops.StochasticDepth):
            layer.p = 0.0
    x = torch.randn(batch, 3, size, size, device=device)
    return Workload(
        model.to(device, memory_format=layout),
        x.contiguous(memory_format=layout),
        torch.randint(1000, (batch,), device=device),
        functional.cross_entropy,
        autocast=True,
    )


def _sequence_block(model: nn.Module, shape: tuple[int, ...], device: str) -> Workload:
    x = torch.randn(shape, device=device, requires_grad=True)
    return Workload(model.to(device), x, torch.randn_like(x), functional.mse_loss, autocast=True)


def conformer(device: str, small: bool) -> Workload:
    """A block of Conformer-L from transformers, on 30 seconds of speech."""
    from transformers.models.wav2vec2_conformer import modeling_wav2vec2_conformer as speech

    shape = (2, 40, 32) if small else (64, 750, 512)
    config = speech.Wav2Vec2ConformerConfig(
        hidden_size=shape[2],
        intermediate_size=4 * shape[2],
        num_attention_heads=8,
        position_embeddings_type=None,
        attn_implementation="sdpa",
        **{
            f"{part}_dropout": 0.0
            for part in ("attention", "hidden", "activation", "conformer_conv")
        },
    )
    return _sequence_block(speech.Wav2Vec2ConformerEncoderLayer(config), shape, device)


def mamba(device: str, small: bool) -> Workload:
    """A block of Mamba-2's 780M model."""
    shape = (2, 128, 32) if small else (8, 2048, 1536)
    return _sequence_block(MambaBlock(shape[2], state=16 if small else 128), shape, device)


def experts(device: str, small: bool) -> Workload:
    """A layer of Qwen3-30B-A3B in bf16, on transformers' back end for torch._grouped_mm."""
    from transformers.models.qwen3_moe import modeling_qwen3_moe as qwen

    tokens, hidden, inner, count, top_k = (48, 64, 32, 8, 2) if small else (4096, 2048, 768, 128, 8)
    config = qwen.Qwen3MoeConfig(
        hidden_size=hidden,
        moe_intermediate_size=inner,
        num_experts=count,
        num_experts_per_tok=top_k,
        norm_topk_prob=True,
        experts_implementation="grouped_mm",
    )
    with torch.device(device):
        model = qwen.Qwen3MoeSparseMoeBlock(config)
        for parameter in model.parameters():
            nn.init.normal_(parameter, std=parameter.shape[-1] ** -0.5)
        x = torch.randn(1, tokens, hidden, dtype=torch.bfloat16, requires_grad=True)
        target = torch.randn(1, tokens, hidden)
    return Workload(model.bfloat16(), x, target, functional.mse_loss, autocast=False)


CLASSIFIERS = (
    "resnext50_32x4d",
    "regnet_y_1_6gf",
    "mobilenet_v3_large",
    "efficientnet_b0",
    "shufflenet_v2_x1_0",
    "convnext_tiny",
)
LAYOUTS = {"nchw": torch.contiguous_format, "channels_last": torch.channels_last}
WORKLOADS: dict[str, Callable[[str, bool], Workload]] = {
    **{
        f"{name}.{order}": partial(classifier, name, layout)
        for name in CLASSIFIERS
        for order, layout in LAYOUTS.items()
    },
    "conformer": conformer,
    "mamba": mamba,
    "qwen3_moe": experts,
}
