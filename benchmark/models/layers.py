"""Single layers beside stock PyTorch: the host's cost of a small call, and Qwen3's experts."""

import copy
import time
from functools import partial

import torch
from cohort_torch import swap_layers
from step_time import Step, milliseconds
from torch import nn
from workloads import LAYOUTS, experts


def report_host_cost() -> None:
    """These kernels take less time than their launches, so the wall clock measures the host."""
    for order, layout in LAYOUTS.items():
        for groups, has_bias in ((64, False), (64, True), (8, False)):
            stock = nn.Conv2d(64, 64, 3, padding=1, groups=groups, bias=has_bias)
            stock = stock.to("cuda", torch.bfloat16, memory_format=layout)
            swapped = copy.deepcopy(stock)
            swap_layers(swapped)
            x = torch.randn(1, 64, 14, 14).to("cuda", torch.bfloat16, memory_format=layout)
            with torch.no_grad():
                steps: list[Step] = [partial(layer, x) for layer in (stock, swapped)]
                theirs, ours = (1000 * each for each in milliseconds(steps, "cuda", repeats=500))
            title = f"{groups} groups, {order}{', bias' if has_bias else ''}"
            print(f"{title:<32} PyTorch {theirs:.1f} us  cohort {ours:.1f} us")


def peak_mebibytes(step: Step) -> float:
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    step()
    return float(torch.cuda.max_memory_allocated() - before) / 2**20


def report_experts() -> None:
    workload = experts("cuda", small=False)
    layer, x = workload.model.experts, workload.x[0].detach().requires_grad_()
    _, weights, ids = (each.detach() for each in workload.model.gate(x))
    inputs, dy = [x, weights.requires_grad_(), *layer.parameters()], torch.randn_like(x)

    def forward() -> None:
        with torch.no_grad():
            layer(x, ids, weights)

    def both() -> None:
        torch.autograd.grad(layer(x, ids, weights), inputs, dy)

    # transformers' batched_mm would copy an expert's weights for each of the 32,768 slots.
    for back_end in ("eager", "grouped_mm", "cohort"):
        if back_end == "cohort":
            swap_layers(layer)
        else:
            layer.config._experts_implementation = back_end
        repeats = 1 if back_end == "eager" else 10
        times = [1000 * each for each in milliseconds([forward, both], "cuda", repeats=repeats)]
        print(
            f"Qwen3's experts, {back_end:<11} forward {times[0]:.0f} us  with backward "
            f"{times[1]:.0f} us  peak {peak_mebibytes(both):.0f} MiB"
        )
    # The clock falls under load, so each of these compares only with cohort_moe_layer's -repeat.
    for repeats in (20, 600):
        time.sleep(1)
        (alone,) = milliseconds([forward], "cuda", rounds=1, repeats=repeats)
        print(f"Qwen3's experts, {repeats} calls from rest: {1000 * alone:.0f} us")


if __name__ == "__main__":
    torch.backends.cudnn.benchmark = True
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}")
    report_host_cost()
    report_experts()
