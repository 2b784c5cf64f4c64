"""Checks one training step of a swapped model, call by call and as a whole.

With random weights, batch statistics magnify bf16's rounding until the gradients have nothing in
common with fp32's. So each of cohort's calls in a training step is repeated by PyTorch in fp32, on
the same operands, and whole models are compared with their statistics frozen.
"""

import copy
import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from workloads import Workload

# Of the convolutions' settings, which a dispatch mode is given only up to the last that differs.
_DEFAULTS: tuple[Any, ...] = [1], [0], [1], 1, False, [0]


def plain_grouped_mm(
    a: torch.Tensor, b: torch.Tensor, offs: torch.Tensor | None = None
) -> torch.Tensor:
    if offs is None:
        return a @ b
    if a.dim() == 3:
        return plain_grouped_mm(b.mT, a.mT, offs).mT
    groups = [slice(start, end) for start, end in pairwise([0, *offs.tolist()])]
    if b.dim() == 2:
        return torch.stack([a[:, group] @ b[group] for group in groups])
    parts = [a[group] @ weights for group, weights in zip(groups, b, strict=True)]
    return torch.cat([*parts, a.new_zeros(len(a) - sum(map(len, parts)), b.shape[2])])


def _conv(x: torch.Tensor, weight: torch.Tensor, bias: Any = None, *given: Any) -> torch.Tensor:
    stride, padding, dilation, groups, is_transposed, extra = *given, *_DEFAULTS[len(given) :]
    if len(padding) == 2 * (x.dim() - 2):
        sides = [side for axis in range(len(padding), 0, -2) for side in padding[axis - 2 : axis]]
        x, padding = torch.nn.functional.pad(x, sides), [0]
    return torch.convolution(
        x, weight, bias, stride, padding, dilation, is_transposed, extra, groups
    )


def _conv_gradients(*places: int) -> Callable[..., list[torch.Tensor]]:
    def gradients(dy: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, *settings: Any) -> Any:
        stride, padding, dilation, groups, *rest = *settings, *_DEFAULTS[len(settings) :]
        wanted = [place in places for place in range(3)]
        results = torch.ops.aten.convolution_backward(
            dy, x, weight, None, stride, padding, dilation, *rest, groups, wanted
        )
        return [results[place] for place in places]

    return gradients


_REFERENCES: dict[str, Callable[..., Any]] = {
    "cohort::conv": _conv,
    "cohort::conv_input_gradient": _conv_gradients(0),
    "cohort::conv_weight_gradient": _conv_gradients(1),
    "cohort::conv_gradients": _conv_gradients(0, 1),
    "cohort::grouped_mm": plain_grouped_mm,
}


def _true_float() -> Any:
    """No TF32, and no search among cuDNN's kernels for a call that is never timed."""
    return torch.backends.cudnn.flags(enabled=True, benchmark=False, allow_tf32=False)


def _roundings(result: torch.Tensor, expected: torch.Tensor) -> float:
    info = torch.finfo(result.dtype)
    rounding = info.eps / 2 * expected.abs().max().clamp(min=info.tiny)
    error = (result - expected).abs().max() / rounding
    return float(error.nan_to_num(math.inf, math.inf))


class CheckedCalls(TorchDispatchMode):
    """Counts cohort's calls, and notes each single sum's worst error in roundings of its largest
    result. An expert layer rounds several times, and is judged with the whole model."""

    def __init__(self) -> None:
        super().__init__()
        self.count = 0
        self.errors: list[float] = []

    def __torch_dispatch__(
        self, function: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        self.count += function.namespace == "cohort"
        if reference := _REFERENCES.get(function.name()):
            wide = [
                each.float() if torch.is_tensor(each) and each.is_floating_point() else each
                for each in args
            ]
            with torch.autocast(args[0].device.type, enabled=False), _true_float():
                expected = reference(*wide)
            self.errors += map(_roundings, tree_leaves(result), tree_leaves(expected))
        return result


@dataclass
class Distance:
    """The norm of the difference from the fp32 model's tensor, over the norm of that."""

    output: float
    gradients: float  # The mean over all of them.


@dataclass
class Accuracy:
    calls: int
    call_errors: list[float]
    pytorch: Distance
    cohort: Distance

    def is_within_rounding(self) -> bool:
        """A call may round once, and err as much again in its sums and in the reference's."""
        return (
            self.calls > 0
            and max(self.call_errors, default=0) <= 2
            and self.cohort.output <= 2 * self.pytorch.output
            and self.cohort.gradients <= 2 * self.pytorch.gradients
        )


def _frozen_results(workload: Workload, in_float: bool = False) -> list[torch.Tensor]:
    """The output and then the gradients, from a copy of the model in evaluation mode."""
    model, x = copy.deepcopy(workload.model).eval(), workload.x.detach()
    if in_float:
        model, x = model.float(), x.float()
    autocast = workload.autocast and not in_float
    output = replace(workload, model=model, x=x.requires_grad_(), autocast=autocast).backward()
    return [output, *(leaf.grad for leaf in (x, *model.parameters()))]


def _distance(results: list[torch.Tensor], exact: list[torch.Tensor]) -> Distance:
    norms = [want.norm(dtype=torch.float64).item() for want in exact]
    # Some gradients are zero but for rounding, such as that of attention's key bias.
    least = statistics.median(norms[1:]) / 100
    output, *gradients = (
        (got - want).norm(dtype=torch.float64).item() / max(norm, least)
        for got, want, norm in zip(results, exact, norms, strict=True)
    )
    return Distance(output, statistics.mean(gradients))


def measure_accuracy(original: Workload, swapped: Workload) -> Accuracy:
    with _true_float():
        exact = _frozen_results(original, in_float=True)
    theirs, ours = (_distance(_frozen_results(each), exact) for each in (original, swapped))
    with CheckedCalls() as calls:
        swapped.backward()
    return Accuracy(calls.count, calls.errors, theirs, ours)
