from dataclasses import dataclass


@dataclass
class LayerReport:
    name: str
    # Why it is not swapped; None if it is.
    obstacle: str | None
    cohort_calls: int
    # The calls of a swapped layer that stayed with PyTorch, by their reason.
    pytorch_calls: dict[str, int]

    def __str__(self) -> str:
        if self.obstacle is not None:
            return f"not swapped: {self.obstacle}"
        parts = [f"{self.cohort_calls} on cohort"] if self.cohort_calls else []
        parts += [f"{count} on PyTorch: {why}" for why, count in self.pytorch_calls.items()]
        return "; ".join(parts) or "swapped, and not yet called outside torch.compile"


@dataclass
class SwapReport:
    layers: list[LayerReport]

    def __str__(self) -> str:
        swapped = sum(layer.obstacle is None for layer in self.layers)
        ours = sum(layer.cohort_calls for layer in self.layers)
        theirs = sum(sum(layer.pytorch_calls.values()) for layer in self.layers)
        width = max((len(layer.name) for layer in self.layers), default=0)
        lines = [f"{layer.name:<{width}}  {layer}" for layer in self.layers]
        lines.append(
            f"{swapped} of {len(self.layers)} layers are swapped. "
            f"Their eager calls: {ours} on cohort, {theirs} on PyTorch."
        )
        return "\n".join(lines)
