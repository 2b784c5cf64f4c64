"""Swaps cohort into each model, checks a training step, and on a GPU times it both ways.

Exits with 1 if a model's results are not within rounding.
"""

import argparse
import copy
import sys
from dataclasses import replace

import torch
from accuracy import measure_accuracy
from cohort_torch import DEVICE_TYPE, swap_layers
from step_time import CapturedStep, eager_step, milliseconds
from workloads import WORKLOADS, Workload


def report_accuracy(original: Workload, swapped: Workload) -> bool:
    accuracy = measure_accuracy(original, swapped)
    errors, theirs, ours = accuracy.call_errors, accuracy.pytorch, accuracy.cohort
    print(f"  {len(errors)} calls, the worst {max(errors, default=0):.2f} roundings from fp32")
    print(f"  output from fp32     PyTorch {theirs.output:.2e}  cohort {ours.output:.2e}")
    print(f"  gradients from fp32  PyTorch {theirs.gradients:.2e}  cohort {ours.gradients:.2e}")
    print("  within rounding" if accuracy.is_within_rounding() else "  FAILED", flush=True)
    return accuracy.is_within_rounding()


def report_times(original: Workload, swapped: Workload) -> None:
    def report(title: str, theirs: float, ours: float) -> None:
        times = f"PyTorch {theirs:.2f} ms  cohort {ours:.2f} ms  ratio {theirs / ours:.2f}"
        print(f"  {title:<21}{times}", flush=True)

    steps = [eager_step(original), eager_step(swapped)]
    report("eager step", *milliseconds(steps, DEVICE_TYPE))
    report("captured step", *milliseconds([CapturedStep(step) for step in steps], DEVICE_TYPE))


def compare(name: str, small: bool) -> bool:
    torch.manual_seed(0)
    original = WORKLOADS[name](DEVICE_TYPE, small)
    swapped = replace(original, model=copy.deepcopy(original.model))
    layers = swap_layers(swapped.model)
    print(f"{name}: input {list(original.x.shape)}, swapped layers: {len(layers)}", flush=True)
    is_right = report_accuracy(original, swapped)
    if DEVICE_TYPE == "cuda":
        report_times(original, swapped)
    return is_right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--small", action="store_true", help="tiny inputs, as on the emulator")
    arguments = parser.parse_args()
    is_emulated = DEVICE_TYPE == "cpu"
    if not is_emulated and not torch.cuda.is_available():
        parser.error("no GPU found")
    device = "the emulator, untimed" if is_emulated else torch.cuda.get_device_name()
    print(f"PyTorch {torch.__version__} on {device}")
    torch.backends.cudnn.benchmark = True
    results = [compare(name, arguments.small or is_emulated) for name in arguments.models]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
