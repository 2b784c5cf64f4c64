"""The expert layer, and its routing as separate steps. docs/moe-layer.md defines the layer."""

from typing import Literal, NamedTuple, TypedDict

from torch import Tensor
from typing_extensions import Unpack

from .library import ops
from .quantization import Operand, operand_parts


class ExpertOptions(TypedDict, total=False):
    """What each expert computes."""

    up_bias: Tensor | None
    down_bias: Tensor | None
    activation: Literal["silu", "gelu_tanh", "relu2", "swiglu_oai"]
    gates: Literal["halves", "interleaved", "none"]
    alpha: float
    limit: float
    weight_on_input: bool
    quantize_activations: bool | None
    max_compute_units: int


def _stack(weights: Operand) -> tuple[Tensor, Tensor | None, Tensor | None]:
    data, scales, zeros = operand_parts(weights)
    # gpt-oss keeps each 32 codes of a row on an axis of their own.
    return data.flatten(2) if data.dim() == 4 and scales is not None else data, scales, zeros


def moe(
    x: Tensor,
    expert_ids: Tensor,
    router_weights: Tensor | None,
    up: Operand,
    down: Operand,
    *,
    shared_experts: int = 0,
    shared_weights: Tensor | None = None,
    expert_map: Tensor | None = None,
    **options: Unpack[ExpertOptions],
) -> Tensor:
    """For each token of x [..., hidden], the weighted sum of its experts' results.

    `expert_ids` and `router_weights` are [..., top_k]. `up` is [experts, 2 intermediate, hidden],
    and `down` is [experts, hidden, intermediate].
    """

    def by_token(tensor: Tensor | None) -> Tensor | None:
        return tensor.flatten(0, -2) if tensor is not None and tensor.dim() > 2 else tensor

    up_data, up_scales, up_zeros = _stack(up)
    down_data, down_scales, down_zeros = _stack(down)
    y = ops.moe.default(
        by_token(x),
        by_token(expert_ids),
        by_token(router_weights),
        up_data,
        down_data,
        shared_weights=by_token(shared_weights),
        up_scales=up_scales,
        down_scales=down_scales,
        up_zeros=up_zeros,
        down_zeros=down_zeros,
        expert_map=expert_map,
        shared_experts=shared_experts,
        **options,
    )
    return y if x.dim() == 2 else y.view(x.shape)


class Routing(NamedTuple):
    """Each slot's packed row, in the order of the experts. All are int32."""

    row_ends: Tensor  # [experts], as `grouped_mm` takes them
    a_rows: Tensor  # [tokens x top_k]: the token of each row, and -1 past the last end
    slot_rows: Tensor  # [tokens, top_k]: the row of each slot, or -1


def route(
    expert_ids: Tensor, experts: int, expert_map: Tensor | None = None, shared_experts: int = 0
) -> Routing:
    """Sorts the slots of `expert_ids` [tokens, top_k]. An id that names no expert gets no row."""
    return Routing(*ops.route.default(expert_ids, experts, expert_map, shared_experts))


def dispatch(x: Tensor, routing: Routing) -> Tensor:
    """Copies each token of x [tokens, n] to its packed rows. Unused rows are zero."""
    return ops.dispatch.default(x, routing.a_rows, routing.slot_rows)


def combine(rows: Tensor, routing: Routing, weights: Tensor | None = None) -> Tensor:
    """Adds each token's packed rows, times their `weights` [tokens, top_k], in fp32."""
    return ops.combine.default(rows, routing.slot_rows, weights)
