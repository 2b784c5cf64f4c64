"""A convolution row's sizes, and its result by PyTorch's own operators."""

from dataclasses import dataclass

import torch

from peers.timing import Row, Tensor


@dataclass(frozen=True)
class ConvShape:
    direction: str
    dtype: str
    batch: int
    groups: int
    # Both for one group.
    in_channels: int
    out_channels: int
    sizes: tuple[int, ...]
    # The same for every axis.
    filter_size: int
    stride: int
    dilation: int
    pad: int

    @classmethod
    def of(cls, row: Row) -> "ConvShape":
        """The row's name ends in .fwd, .bwd_data or .bwd_weight."""
        entry = row.workload
        return cls(
            direction=row.name.rpartition(".")[2],
            dtype=entry["dtype"],
            batch=entry["N"],
            groups=entry["G"],
            in_channels=entry["C"],
            out_channels=entry["K"],
            sizes=tuple(entry["size"]),
            filter_size=entry["filter"],
            stride=entry["stride"],
            dilation=entry["dilation"],
            pad=entry["pad"],
        )

    @property
    def reach(self) -> int:
        """The distance from an axis's first tap to its last."""
        return self.dilation * (self.filter_size - 1)

    @property
    def output_sizes(self) -> list[int]:
        return [(size + 2 * self.pad - self.reach - 1) // self.stride + 1 for size in self.sizes]

    @property
    def tensor_sizes(self) -> list[tuple[int, ...]]:
        """Of x, w and dy, in PyTorch's order."""
        filters = [self.filter_size] * len(self.sizes)
        return [
            (self.batch, self.groups * self.in_channels, *self.sizes),
            (self.groups * self.out_channels, self.in_channels, *filters),
            (self.batch, self.groups * self.out_channels, *self.output_sizes),
        ]

    def convolve(self, x: Tensor, w: Tensor, dy: Tensor) -> Tensor:
        """y, dx or dw."""
        stride, pad, dilation, output_pad = (
            [value] * len(self.sizes) for value in (self.stride, self.pad, self.dilation, 0)
        )
        geometry = (stride, pad, dilation, False, output_pad, self.groups)
        if self.direction == "fwd":
            return torch.ops.aten.convolution(x, w, None, *geometry)
        wanted = [self.direction == "bwd_data", self.direction == "bwd_weight", False]
        gradients = torch.ops.aten.convolution_backward(dy, x, w, None, *geometry, wanted)
        return gradients[wanted.index(True)]
