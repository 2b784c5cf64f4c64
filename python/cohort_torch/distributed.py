"""Expert parallelism on torch.distributed: each rank holds an equal share of the experts."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from typing_extensions import Unpack

from .experts import ExpertOptions, combine, dispatch, moe, route
from .quantization import Operand, operand_parts


class _AllToAll(torch.autograd.Function):
    """One node for all tensors, so that every rank's backward pass exchanges them in one order."""

    @staticmethod
    def forward(
        context: Any, group: Any, sent: list[int], received: list[int], *tensors: Tensor
    ) -> tuple[Tensor, ...]:
        context.way_back = group, received, sent
        results = [tensor.new_empty((sum(received), *tensor.shape[1:])) for tensor in tensors]
        for result, tensor in zip(results, tensors, strict=True):
            dist.all_to_all_single(result, tensor.contiguous(), received, sent, group)
        return tuple(results)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, None, *_AllToAll.apply(*context.way_back, *gradients)


def expert_parallel_moe(
    x: Tensor,
    expert_ids: Tensor,
    router_weights: Tensor,
    up: Operand,
    down: Operand,
    group: Any = None,
    **options: Unpack[ExpertOptions],
) -> Tensor:
    """`moe` for this rank's tokens, where `up`, `down` and the biases hold this rank's experts.

    Rank r of `group` has the r-th share of the ids. Every rank must make the call, and its backward
    pass, even without tokens. A token goes once to each rank that has any of its experts.
    """
    if expert_ids.shape != router_weights.shape or expert_ids.shape[:-1] != x.shape[:-1]:
        raise ValueError(
            f"expert_ids.shape = {list(expert_ids.shape)}: must be that of router_weights, "
            f"{list(router_weights.shape)}, with a row for each token of x, {list(x.shape)}"
        )
    ranks, local = dist.get_world_size(group), operand_parts(up)[0].shape[0]
    tokens, ids, weights = (each.flatten(0, -2) for each in (x, expert_ids, router_weights))
    numbers = torch.arange(ranks, device=x.device)
    is_bound_for = (ids.unsqueeze(2) // local == numbers).any(1)
    routing = route(torch.where(is_bound_for, numbers, -1), ranks)

    # The sizes of the messages have to be known on the host, which is the call's one wait.
    counts = is_bound_for.sum(0)
    arriving = torch.empty_like(counts)
    dist.all_to_all_single(arriving, counts, group=group)
    sent, received = torch.stack([counts, arriving]).tolist()
    routing = routing._replace(a_rows=routing.a_rows[: sum(sent)])

    (ids,) = _AllToAll.apply(group, sent, received, ids[routing.a_rows])
    tokens, weights = _AllToAll.apply(
        group, sent, received, dispatch(tokens, routing), dispatch(weights, routing)
    )
    places = torch.arange(ranks * local, dtype=torch.int32, device=x.device)
    places -= dist.get_rank(group) * local
    expert_map = torch.where((places >= 0) & (places < local), places, -1)
    rows = moe(tokens, ids, weights, up, down, expert_map=expert_map, **options)
    (rows,) = _AllToAll.apply(group, received, sent, rows)
    return combine(rows, routing).view(x.shape)


class ExpertParallel(nn.Module):
    """`expert_parallel_moe` as a module, whose parameters are this rank's experts.

    Their gradients are sums over all ranks' tokens, so keep them out of DDP's average.
    """

    def __init__(
        self, up: Tensor, down: Tensor, group: Any = None, **options: Unpack[ExpertOptions]
    ) -> None:
        super().__init__()
        self.up, self.down = nn.Parameter(up), nn.Parameter(down)
        self.group = group
        self.options: dict[str, Any] = dict(options)
        for name in ("up_bias", "down_bias"):
            bias = self.options.pop(name, None)
            self.register_parameter(name, None if bias is None else nn.Parameter(bias))

    def forward(self, x: Tensor, expert_ids: Tensor, router_weights: Tensor) -> Tensor:
        options: Any = {"up_bias": self.up_bias, "down_bias": self.down_bias, **self.options}
        return expert_parallel_moe(
            x, expert_ids, router_weights, self.up, self.down, self.group, **options
        )
