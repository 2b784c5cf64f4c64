"""Llama 4, whose stock layer runs every expert on every token and has no choice of back end."""

from torch import Tensor, nn
from transformers.models.llama4.modeling_llama4 import Llama4TextExperts, Llama4TextMoe

from ..experts import moe
from .calls import HALF_TYPES, computing_type, placement_obstacle, record_call
from .gating import gating_options
from .kind import hook_obstacle, subclass_obstacle


def _is_swiglu(experts: nn.Module) -> bool:
    options = gating_options(experts, experts.act_fn, experts.intermediate_size, False)
    return options is not None and options["activation"] == "silu"


class CohortLlama4Experts(Llama4TextExperts):
    """It is still called as a module, so that hooks such as FSDP's bring its weights."""

    def forward(
        self, hidden_states: Tensor, ids: Tensor | None = None, weights: Tensor | None = None
    ) -> Tensor:
        if ids is None:
            return super().forward(hidden_states)
        stacks = self.gate_up_proj.mT, self.down_proj.mT
        return moe(hidden_states, ids, weights, *stacks, weight_on_input=True)


class CohortLlama4Moe(Llama4TextMoe):
    def forward(self, hidden_states: Tensor) -> tuple[Tensor, Tensor]:
        obstacle = placement_obstacle(hidden_states, hidden_states)
        if obstacle is None and (dtype := computing_type(hidden_states)) not in HALF_TYPES:
            obstacle = f"it computes in {dtype}"
        record_call(self, obstacle)
        if obstacle is not None:
            y, logits = super().forward(hidden_states)
            return y, logits
        x = hidden_states.reshape(-1, self.hidden_dim)
        scores, logits = self.router(x)
        ids = logits.topk(self.top_k, dim=1).indices
        return self.shared_expert(x) + self.experts(x, ids, scores.gather(1, ids)), logits


class Llama4Layers:
    def has(self, layer: nn.Module) -> bool:
        return isinstance(layer, Llama4TextMoe)

    def is_swapped(self, layer: nn.Module) -> bool:
        return isinstance(layer, CohortLlama4Moe)

    def obstacle(self, layer: nn.Module) -> str | None:
        if type(layer) is not Llama4TextMoe:
            return subclass_obstacle(layer)
        if type(layer.experts) is not Llama4TextExperts:
            return f"its experts are {type(layer.experts).__name__}"
        if not _is_swiglu(layer.experts):
            return "its activation is not SiLU"
        return hook_obstacle(layer) or hook_obstacle(layer.experts)

    def swap(self, layer: nn.Module) -> None:
        layer.__class__, layer.experts.__class__ = CohortLlama4Moe, CohortLlama4Experts

    def restore(self, layer: nn.Module) -> bool:
        if (type(layer), type(layer.experts)) != (CohortLlama4Moe, CohortLlama4Experts):
            return False
        layer.__class__, layer.experts.__class__ = Llama4TextMoe, Llama4TextExperts
        return True
