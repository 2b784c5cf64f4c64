"""PyTorch on channels-last tensors, with cuDNN's exhaustive search."""

from functools import partial

import torch

from peers.timing import Peers, Row, Tensor, graph_us, random_tensor

torch.backends.cudnn.benchmark = True
torch.backends.cudnn.benchmark_limit = 0


def _channels_last(count: int, channels: int, extents: list[int], dtype: str) -> Tensor:
    return random_tensor((count, *extents, channels), dtype).movedim(-1, 1)


def peers(row: Row) -> Peers:
    """The row's name ends in .fwd, .bwd_data or .bwd_weight."""
    shape, direction = row.workload, row.name.rpartition(".")[2]
    dtype, batch, groups, sizes = (shape[key] for key in ("dtype", "N", "G", "size"))
    stride, pad, dilation, taps = (shape[key] for key in ("stride", "pad", "dilation", "filter"))
    axes = len(sizes)
    outputs = [(size + 2 * pad - dilation * (taps - 1) - 1) // stride + 1 for size in sizes]
    geometry = ([stride] * axes, [pad] * axes, [dilation] * axes, False, [0] * axes, groups)

    def compute(x: Tensor, w: Tensor, dy: Tensor) -> object:
        if direction == "fwd":
            return torch.ops.aten.convolution(x, w, None, *geometry)
        wanted = [direction == "bwd_data", direction == "bwd_weight", False]
        return torch.ops.aten.convolution_backward(dy, x, w, None, *geometry, wanted)

    calls = [
        partial(
            compute,
            _channels_last(batch, groups * shape["C"], sizes, dtype),
            _channels_last(groups * shape["K"], shape["C"], [taps] * axes, dtype),
            _channels_last(batch, groups * shape["K"], outputs, dtype),
        )
        for _ in range(row.sets)
    ]
    return {"torch_cudnn": partial(graph_us, calls)}
