"""What swapping needs to know of a kind of layer."""

from typing import Protocol

from torch import nn


class LayerKind(Protocol):
    def has(self, layer: nn.Module) -> bool:
        """Whether the layer is of this kind, swapped or not."""

    def is_swapped(self, layer: nn.Module) -> bool: ...

    def obstacle(self, layer: nn.Module) -> str | None:
        """Why a layer that is not swapped should stay so."""

    def swap(self, layer: nn.Module) -> None: ...

    def restore(self, layer: nn.Module) -> bool:
        """False if there is no stock layer to go back to."""


def subclass_obstacle(layer: nn.Module) -> str:
    return f"{type(layer).__name__} is a subclass, which may compute something else"


def hook_obstacle(layer: nn.Module) -> str | None:
    """accelerate's hooks, for one, keep calling the method that they found."""
    return "its forward has been replaced" if "forward" in vars(layer) else None
