"""torch.compile without running the result, so that many processes can compile beside one GPU."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch
from workloads import Workload


class _CompiledError(Exception):
    pass


def precompiled(workload: Workload) -> Workload:
    from torch._inductor.compile_fx import compile_fx

    may_run = False

    def backend(graph: Any, inputs: Any) -> Callable[..., Any]:
        with torch._functorch.config.patch(force_non_lazy_backward_lowering=True):
            compiled = compile_fx(graph, inputs)

        def run(*arguments: Any) -> Any:
            if not may_run:
                raise _CompiledError
            return compiled(*arguments)

        return run

    result = replace(workload, model=torch.compile(workload.model, backend=backend, fullgraph=True))
    with suppress(_CompiledError):
        result.backward()
    may_run = True
    return result
