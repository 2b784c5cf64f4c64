"""Draws convolutions from timm's models, and prints them as a workloads file."""

import argparse
import json
import random
from typing import Any

import timm
import torch
from torch import nn


def layers_of(name: str, batch: int) -> list[dict[str, Any]]:
    found = []

    def note(layer: nn.Conv2d, inputs: tuple[torch.Tensor, ...]) -> None:
        # Squeeze-and-excite layers on single pixels are matrix products.
        if inputs[0].shape[2:].numel() > 1 and not isinstance(layer.padding, str):
            found.append(
                {
                    "N": batch,
                    "G": layer.groups,
                    "C": layer.in_channels // layer.groups,
                    "K": layer.out_channels // layer.groups,
                    "size": list(inputs[0].shape[2:]),
                    "filter": list(layer.kernel_size),
                    "stride": list(layer.stride),
                    "dilation": list(layer.dilation),
                    "pad": list(layer.padding),
                }
            )

    model = timm.create_model(name).eval()
    for layer in model.modules():
        if type(layer) is nn.Conv2d:
            layer.register_forward_pre_hook(note)
    with torch.no_grad():
        model(torch.zeros(1, *model.default_cfg["input_size"]))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="timm's names")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--grouped", type=int, default=2, help="grouped layers from each model")
    parser.add_argument("--dense", type=int, default=1, help="dense layers from each model")
    arguments = parser.parse_args()
    draw, entries = random.Random(arguments.seed), []
    for model in arguments.models:
        distinct = {json.dumps(layer): layer for layer in layers_of(model, arguments.batch)}
        for family, count in (("grouped", arguments.grouped), ("dense", arguments.dense)):
            layers = [each for each in distinct.values() if (each["G"] == 1) == (family == "dense")]
            for number, layer in enumerate(draw.sample(layers, min(count, len(layers)))):
                layout = draw.choice(("NHWGC", "NGCHW"))
                name = f"{family}_{layout.lower()}_{model}_{number}"
                entries.append({"name": name, "dtype": "bf16", **layer, "layout": layout})
    lines = ",\n".join(f"  {json.dumps(entry)}" for entry in entries)
    print(f'{{\n"grouped_conv": [\n{lines}\n]\n}}')


if __name__ == "__main__":
    main()
