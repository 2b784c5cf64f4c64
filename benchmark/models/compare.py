"""Swaps cohort into each model, and times a training step both ways.

With --check it first checks that step, and exits with 1 if the results are not within rounding.
The emulator only checks, on tiny inputs.
"""

import argparse
import copy
import multiprocessing
import re
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from typing import Any

import torch
from accuracy import measure_accuracy
from cohort_torch import DEVICE_TYPE, swap_layers
from precompile import precompiled
from step_time import CapturedStep, eager_step, milliseconds
from workloads import WORKLOADS, Workload

IS_EMULATED = DEVICE_TYPE == "cpu"
MODES = ("eager", "compiled", "captured")


def report_accuracy(original: Workload, swapped: Workload) -> bool:
    accuracy = measure_accuracy(original, swapped)
    errors, theirs, ours = accuracy.call_errors, accuracy.pytorch, accuracy.cohort
    print(f"  {accuracy.calls} calls, the worst sum {max(errors, default=0):.2f} roundings off")
    print(f"  output from fp32     PyTorch {theirs.output:.2e}  cohort {ours.output:.2e}")
    print(f"  gradients from fp32  PyTorch {theirs.gradients:.2e}  cohort {ours.gradients:.2e}")
    print("  within rounding" if accuracy.is_within_rounding() else "  FAILED")
    return accuracy.is_within_rounding()


def report_time(mode: str, pair: list[Workload]) -> float:
    steps = [eager_step(workload) for workload in pair]
    if mode == "captured":
        steps = [CapturedStep(step) for step in steps]
    theirs, ours = milliseconds(steps, DEVICE_TYPE, rounds=5, repeats=5)
    print(f"  {mode:<9} PyTorch {theirs:.2f} ms  cohort {ours:.2f} ms  ratio {theirs / ours:.2f}")
    return theirs / ours


def compare(
    name: str, modes: list[str], checks: bool, ready: Any, turn: Any
) -> tuple[bool, list[float]]:
    """Runs in a process of its own. Once all are `ready`, they take turns at the GPU."""
    try:
        torch.manual_seed(0)
        torch.backends.cudnn.benchmark = True
        original = WORKLOADS[name](DEVICE_TYPE, IS_EMULATED)
        swapped = replace(original, model=copy.deepcopy(original.model))
        layers = swap_layers(swapped.model)
        pairs = {mode: [original, swapped] for mode in modes}
        if "compiled" in modes:
            pairs["compiled"] = [precompiled(original), precompiled(swapped)]
    finally:
        ready.wait()
    with turn:
        print(f"{name}: input {list(original.x.shape)}, swapped layers: {len(layers)}")
        is_right = not checks or report_accuracy(original, swapped)
        ratios = [report_time(mode, pair) for mode, pair in pairs.items()]
        sys.stdout.flush()
        del pairs, original, swapped
        torch.cuda.empty_cache()
    return is_right, ratios


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filter", default="", help=f"a regular expression, of {list(WORKLOADS)}")
    parser.add_argument("--modes", nargs="*", choices=MODES, default=list(MODES[:2]))
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--jobs", type=int, default=4, help="models that are prepared at once")
    arguments = parser.parse_args()
    names = [name for name in WORKLOADS if re.search(arguments.filter, name)]
    if not names or arguments.jobs < 1:
        parser.error("--filter must match a model, and --jobs must be positive")
    if not IS_EMULATED and not torch.cuda.is_available():
        parser.error("no GPU found")
    device = "the emulator, untimed" if IS_EMULATED else torch.cuda.get_device_name()
    print(f"PyTorch {torch.__version__} on {device}", flush=True)
    settings = ([], True) if IS_EMULATED else (arguments.modes, arguments.check)

    context: Any = multiprocessing.get_context("spawn")
    results = []
    with context.Manager() as shared:
        for first in range(0, len(names), arguments.jobs):
            batch = names[first : first + arguments.jobs]
            guards = shared.Barrier(len(batch)), shared.Lock()
            with ProcessPoolExecutor(len(batch), context) as pool:
                jobs = [pool.submit(compare, name, *settings, *guards) for name in batch]
            results += [job.result() for job in jobs]
    for place, mode in enumerate(settings[0]):
        ratios = [each[place] for _, each in results]
        mean = statistics.geometric_mean(ratios)
        print(f"{mode}: geometric mean {mean:.2f}, least {min(ratios):.2f}")
    return 0 if all(is_right for is_right, _ in results) else 1


if __name__ == "__main__":
    sys.exit(main())
