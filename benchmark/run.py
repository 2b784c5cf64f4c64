#!/usr/bin/env python3
"""Times cohort and its peers in one run, prints a table and writes the results as JSON.

The exit status is 1 if one of cohort's rows failed, and 2 for bad input or no device.
"""

import argparse
import importlib.util
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import worker
from report import Report

FOLDER = Path(__file__).resolve().parent


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="?", type=Path, default=FOLDER / "workloads.json")
    add("--program", type=Path, required=True, help="cohort_bench")
    add("--output", type=Path, default=Path("build/bench.json"))
    add("--filter", default="", help="only rows in whose name this regular expression is found")
    add("--config", default="", help="also pin each configuration that this matches, or all")
    add("--tuning", type=Path, help="a tuning file for cohort to load")
    add("--no-peers", action="store_true", help="time cohort and the floor alone")
    add("--peers", default="", help="only peers in whose name this regular expression is found")
    add("--commit", help="what to record as the commit, where there is no git checkout to ask")
    add("--timeout", type=float, default=30, help="seconds after which a case of cohort has hung")
    add("--peer-timeout", type=float, default=180, help="the same for a peer, with its tuning")
    return parser.parse_args()


def current_commit() -> str:
    command = ["git", "-C", str(FOLDER), "describe", "--always", "--dirty", "--exclude=*"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"


def cohort_records(arguments: argparse.Namespace) -> Iterator[worker.Record]:
    options = {key: getattr(arguments, key) for key in ("workloads", "filter", "config")}
    command = [str(arguments.program.resolve()), "-json=1", "-floor=1"]
    command += [f"-{key}={value}" for key, value in options.items()]
    if arguments.tuning:
        command.append(f"-tuning={arguments.tuning}")
    return worker.records(command, arguments.timeout)


def peer_records(arguments: argparse.Namespace, report: Report) -> Iterator[worker.Record]:
    """The peers of the rows that cohort ran, on as many data sets."""
    entries = {
        (family, entry["name"]): entry
        for family, listed in json.loads(arguments.workloads.read_bytes()).items()
        for entry in listed
    }
    jobs = [
        {
            "family": row.measured["family"],
            "name": name,
            "workload": entries[row.measured["family"], row.measured["workload"]],
            "sets": row.measured["sets"],
        }
        for name, row in report.rows.items()
    ]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(jobs, file)
        file.flush()
        command = [sys.executable, str(FOLDER / "time_peers.py"), file.name]
        command.append(f"-peers={arguments.peers}")
        yield from worker.records(command, arguments.peer_timeout)


def reason_for_no_peers(arguments: argparse.Namespace, report: Report) -> str | None:
    if arguments.no_peers:
        return "--no-peers was given"
    if "emulator" in report.device:
        return "they need a GPU"
    if importlib.util.find_spec("torch") is None:
        return f"{sys.executable} has no PyTorch"
    return None if report.rows else "cohort ran no row"


def main() -> int:
    arguments = parse_arguments()
    report = Report(arguments.commit or current_commit(), arguments.tuning)
    try:
        arguments.output.parent.mkdir(parents=True, exist_ok=True)
        # The file is written as results come, so that an interrupted run keeps them.
        for record in cohort_records(arguments):
            report.add_cohort(record)
            if report.rows or report.failures:
                report.write(arguments.output)
    except (OSError, worker.StartError) as error:
        if not report.rows and not report.failures:
            print(error, file=sys.stderr)
            return 2
        report.failures.append(f"the remaining rows: {error}")

    if reason := reason_for_no_peers(arguments, report):
        report.notes.append(f"No peers: {reason}.")
    else:
        if "gfx" in report.device:
            report.notes.append("The peers on ROCm are untried: one that fails is named below.")
        try:
            for record in peer_records(arguments, report):
                report.add_peer(record)
                report.write(arguments.output)
        except worker.StartError as error:
            report.notes.append(f"The peers did not start: {error}")

    report.write(arguments.output)
    print(report.table())
    return 1 if report.failures else 0


if __name__ == "__main__":
    sys.exit(main())
