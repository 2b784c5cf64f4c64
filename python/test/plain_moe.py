"""The expert layer's definition, token by token."""

import math

import torch


def activated(products, activation, gates, alpha=1.702, limit=7.0):
    if gates == "none":
        gate, value = products, None
    elif gates == "halves":
        gate, value = products.chunk(2)
    else:
        gate, value = products[::2], products[1::2]
    if activation == "silu":
        gate = gate / (1 + (-gate).exp())
    elif activation == "gelu_tanh":
        gate = gate / 2 * (1 + (math.sqrt(2 / math.pi) * (gate + 0.044715 * gate**3)).tanh())
    elif activation == "relu2":
        gate = gate.clamp(min=0) ** 2
    else:
        gate = gate.clamp(max=limit) / (1 + (-alpha * gate.clamp(max=limit)).exp())
        value = None if value is None else value.clamp(-limit, limit) + 1
    return gate if value is None else gate * value


def plain_moe(
    x,
    expert_ids,
    router_weights,
    up,
    down,
    up_bias=None,
    down_bias=None,
    shared_weights=None,
    shared_experts=0,
    expert_map=None,
    weight_on_input=False,
    activation="silu",
    gates="halves",
    **clamps,
):
    routed = len(up) - shared_experts
    places = dict(enumerate(range(routed) if expert_map is None else expert_map.tolist()))
    rows = []
    for token, ids in enumerate(expert_ids.tolist()):
        slots = [
            (places.get(id, -1), 1 if router_weights is None else router_weights[token, choice])
            for choice, id in enumerate(ids)
        ]
        slots += [
            (routed + i, 1 if shared_weights is None else shared_weights[token, i])
            for i in range(shared_experts)
        ]
        row = torch.zeros_like(x[token])
        for expert, weight in slots:
            if expert >= 0:
                products = up[expert] @ x[token] * (weight if weight_on_input else 1)
                products = products if up_bias is None else products + up_bias[expert]
                result = down[expert] @ activated(products, activation, gates, **clamps)
                result = result if down_bias is None else result + down_bias[expert]
                row = row + result * (1 if weight_on_input else weight)
        rows.append(row)
    return torch.stack(rows)
