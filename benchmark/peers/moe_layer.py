"""The layer from PyTorch's operators: a sort, a gather, two grouped products and a weighted sum."""

from functools import partial
from typing import Any

import torch

from peers.timing import Peers, Row, Tensor, graph_us, random_tensor

LARGEST_FP8 = 448


class Layer:
    def __init__(self, workload: dict[str, Any], dtype: str) -> None:
        tokens, hidden, inner, experts, top_k = (
            workload[key] for key in ("tokens", "hidden", "intermediate", "experts", "top_k")
        )
        self.is_fp8 = dtype == "fp8"
        self.x = random_tensor((tokens, hidden), "bf16")
        self.gate_up = random_tensor((experts, 2 * inner, hidden), dtype)
        self.down = random_tensor((experts, hidden, inner), dtype)
        self.gate_up_scales, self.down_scales = (
            torch.rand(stack.shape[:2], device="cuda") + 0.5 for stack in (self.gate_up, self.down)
        )
        weights, ids = torch.rand(tokens, experts, device="cuda").topk(top_k)
        self.weights, self.ids = weights.bfloat16(), ids.int()
        self.experts = torch.arange(experts, device="cuda", dtype=torch.int32)
        self.slots = torch.arange(tokens * top_k, device="cuda")

    def _product(self, a: Tensor, stack: Tensor, stack_scales: Tensor, ends: Tensor) -> Tensor:
        if not self.is_fp8:
            return torch._grouped_mm(a, stack.mT, ends)
        # The grouped fp8 product takes a scale for each row and column, and none for blocks.
        scales = a.abs().amax(1).float().clamp(min=1e-10) / LARGEST_FP8
        codes = (a / scales[:, None].to(a.dtype)).to(stack.dtype)
        return torch._scaled_grouped_mm(
            codes, stack.mT, scales, stack_scales, ends, out_dtype=torch.bfloat16
        )

    def forward(self) -> Tensor:
        tokens, top_k = self.ids.shape
        sorted_ids, order = self.ids.flatten().sort(stable=True)
        ends = torch.searchsorted(sorted_ids, self.experts, right=True, out_int32=True)
        slot_rows = torch.empty_like(order).scatter_(0, order, self.slots)
        gathered = self.x.index_select(0, order // top_k)
        gate, up = self._product(gathered, self.gate_up, self.gate_up_scales, ends).chunk(2, 1)
        rows = self._product(torch.nn.functional.silu(gate) * up, self.down, self.down_scales, ends)
        by_token = rows.index_select(0, slot_rows).view(tokens, top_k, -1)
        return torch.bmm(self.weights[:, None], by_token)


def _layer_us(row: Row, dtype: str) -> float:
    return graph_us([Layer(row.workload, dtype).forward for _ in range(row.sets)])


def peers(row: Row) -> Peers:
    found: Peers = {"torch_bf16": partial(_layer_us, row, "bf16")}
    if row.workload["dtype"] == "fp8":
        found["torch_fp8_rowcol"] = partial(_layer_us, row, "fp8")
    return found
