"""Times whole training steps by the wall clock, so that the host's share counts."""

import statistics
import time
from collections.abc import Callable

import torch
from workloads import Workload

Step = Callable[[], None]
WARM_UP_STEPS = 3


def eager_step(workload: Workload) -> Step:
    optimizer = torch.optim.SGD(workload.model.parameters(), lr=1e-4, momentum=0.9)

    def step() -> None:
        workload.backward()
        optimizer.step()

    return step


class CapturedStep:
    def __init__(self, step: Step) -> None:
        self.step = step  # The graph writes to its optimizer's state, which must stay alive.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(WARM_UP_STEPS):
                step()
        torch.cuda.current_stream().wait_stream(stream)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=stream):
            step()

    def __call__(self) -> None:
        self.graph.replay()


def milliseconds(steps: list[Step], device: str, rounds: int = 7, repeats: int = 10) -> list[float]:
    """Each step's median. They take turns, so that a drifting clock rate favours none."""
    synchronize = torch.get_device_module(device).synchronize

    def time_of(step: Step, count: int) -> float:
        synchronize()
        start = time.perf_counter()
        for _ in range(count):
            step()
        synchronize()
        return (time.perf_counter() - start) * 1000 / count

    for step in steps:
        time_of(step, WARM_UP_STEPS)
    times = [[time_of(step, repeats) for step in steps] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]
