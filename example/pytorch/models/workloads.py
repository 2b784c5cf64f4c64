"""Models that were written without cohort, with random weights and a batch to train on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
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


def classifier(name: str, device: str, small: bool, **options: float) -> Workload:
    """fp32 weights under bf16 autocast, channels-last."""
    import torchvision

    batch, size = (2, 64) if small else (128, 224)
    model = torchvision.models.get_model(name, **options)
    x = torch.randn(batch, 3, size, size, device=device)
    return Workload(
        model.to(device, memory_format=torch.channels_last),
        x.contiguous(memory_format=torch.channels_last),
        torch.randint(1000, (batch,), device=device),
        functional.cross_entropy,
        autocast=True,
    )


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


WORKLOADS: dict[str, Callable[[str, bool], Workload]] = {
    "resnext50_32x4d": partial(classifier, "resnext50_32x4d"),
    "regnet_x_1_6gf": partial(classifier, "regnet_x_1_6gf"),
    "mobilenet_v2": partial(classifier, "mobilenet_v2", dropout=0.0),
    "qwen3_moe": experts,
}
