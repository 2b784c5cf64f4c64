"""cuBLAS once a group, cuBLAS's grouped call, and PyTorch's grouped product."""

import ctypes
import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from peers.timing import Peers, Row, Tensor, graph_us, median_us, random_tensor

CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_COMPUTE_32F = 0, 1, 68
CUDA_DATA_TYPES = {torch.float16: 2, torch.bfloat16: 14}


class Operands:
    """`pairs` has A [M, K] and B [N, K] of each group that has rows."""

    def __init__(self, workload: dict[str, Any]) -> None:
        dtype, ms, n, k = (workload[key] for key in ("dtype", "M", "N", "K"))
        self.is_ragged = isinstance(n, int) and isinstance(k, int)
        if self.is_ragged:
            self.packed_a = random_tensor((sum(ms), k), dtype)
            self.stacked_b = random_tensor((len(ms), n, k), dtype)
            ends = list(itertools.accumulate(ms))
            self.row_ends = torch.tensor(ends, device="cuda", dtype=torch.int32)
            pairs = list(zip(self.packed_a.split(ms), self.stacked_b.unbind(), strict=True))
        else:
            ns, ks = ([size] * len(ms) if isinstance(size, int) else size for size in (n, k))
            pairs = [
                (random_tensor((rows, depth), dtype), random_tensor((columns, depth), dtype))
                for rows, columns, depth in zip(ms, ns, ks, strict=True)
            ]
        self.pairs = [(a, b) for a, b in pairs if a.shape[0] > 0]

    def product_by_group(self) -> list[Tensor]:
        return [a @ b.T for a, b in self.pairs]

    def grouped_product(self) -> Tensor:
        return torch._grouped_mm(self.packed_a, self.stacked_b.mT, self.row_ends)


def _array(element: Any, values: Sequence[float]) -> Any:
    return (element * len(values))(*values)


def _cublas_grouped_us(operands: Operands) -> float:
    """The call cannot be captured, so it is timed outside a graph and on one set."""
    calls = 4
    cublas = ctypes.CDLL(f"libcublas.so.{torch.version.cuda.split('.')[0]}")
    a, b = zip(*operands.pairs, strict=True)
    e = [x.new_empty((x.shape[0], y.shape[0])) for x, y in operands.pairs]
    tables = [torch.tensor([x.data_ptr() for x in side], device="cuda") for side in (a, b, e)]
    a_table, b_table, e_table = (ctypes.c_void_p(table.data_ptr()) for table in tables)
    m, k = (_array(ctypes.c_int, [x.shape[axis] for x in a]) for axis in (0, 1))
    n = _array(ctypes.c_int, [y.shape[0] for y in b])
    groups, data_type = len(a), CUDA_DATA_TYPES[a[0].dtype]

    def each(element: Any, value: float) -> Any:
        return _array(element, [value] * groups)

    # cuBLAS is column-major, so it computes the transpose of E with B as its first operand.
    arguments = (
        ctypes.c_void_p(torch.cuda.current_blas_handle()),
        *(each(ctypes.c_int, CUBLAS_OP_T), each(ctypes.c_int, CUBLAS_OP_N), n, m, k),
        *(each(ctypes.c_float, 1), b_table, data_type, k, a_table, data_type, k),
        *(each(ctypes.c_float, 0), e_table, data_type, n),
        *(groups, each(ctypes.c_int, 1), CUBLAS_COMPUTE_32F),
    )

    def enqueue() -> None:
        for _ in range(calls):
            if status := cublas.cublasGemmGroupedBatchedEx(*arguments):
                raise RuntimeError(f"cuBLAS returned status {status}")

    us = median_us(enqueue) / calls
    expected = (a[-1] @ b[-1].T).float()
    if not (e[-1].float() - expected).norm() <= 0.01 * expected.norm():
        raise RuntimeError("its output is wrong")
    return us


def peers(row: Row) -> Peers:
    sets = [Operands(row.workload) for _ in range(row.sets)]
    found: Peers = {"cublas_loop": partial(graph_us, [each.product_by_group for each in sets])}
    if sets[0].is_ragged:
        found["torch_grouped_mm"] = partial(graph_us, [each.grouped_product for each in sets])
    found["cublas_grouped"] = partial(_cublas_grouped_us, sets[0])
    return found
