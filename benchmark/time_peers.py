"""Times the peers of the rows that run.py lists in a file. It speaks as worker.py describes."""

import argparse
import importlib
import importlib.util
import json
import re
from pathlib import Path

import torch
from peers import vendor
from peers.timing import Row, graph_us, random_tensor
from worker import Record


def emit(record: Record) -> None:
    print(json.dumps(record), flush=True)


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0][:160]


def time_dense_product() -> None:
    size = 8192
    a, b = (random_tensor((size, size), "bf16") for _ in range(2))
    a8, b8 = (random_tensor((size, size), "fp8") for _ in range(2))
    one = torch.ones((), device="cuda")
    products = {
        "bf16": lambda: a @ b.T,
        "fp8": lambda: torch._scaled_mm(a8, b8.T, one, one, out_dtype=torch.bfloat16),
    }
    for dtype, product in products.items():
        rate = 2e6 * size**3 / graph_us([product] * 2)
        emit(
            {
                "row": "floor.dense",
                "peer": vendor.BLAS,
                "floor_dtype": dtype,
                "flop_per_second": rate,
            }
        )


def time_row(family: str, row: Row, wanted: str) -> None:
    if importlib.util.find_spec(f"peers.{family}") is None:
        return
    for peer, measure in importlib.import_module(f"peers.{family}").peers(row).items():
        if not re.search(wanted, peer):
            continue
        try:
            emit({"row": row.name, "peer": peer, "us": measure()})
        except Exception as error:
            emit({"row": row.name, "peer": peer, "error": first_line(error)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", type=Path)
    parser.add_argument("-skip", type=int, default=0)
    parser.add_argument("-peers", default="")
    arguments = parser.parse_args()
    torch.cuda.init()
    vendor.choose_libraries()
    jobs = [{"name": "floor.dense"}, *json.loads(arguments.jobs.read_text())]
    for job in jobs[arguments.skip :]:
        emit({"start": {"row": job["name"]}})
        try:
            if "family" in job:
                time_row(
                    job["family"], Row(job["name"], job["workload"], job["sets"]), arguments.peers
                )
            else:
                time_dense_product()
        except Exception as error:
            emit({"row": job["name"], "error": first_line(error)})
        # After a kernel's fault this raises, and the next row gets a new process.
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
    emit({"done": True})


if __name__ == "__main__":
    main()
