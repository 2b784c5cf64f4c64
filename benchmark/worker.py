"""Runs a program that times cases one after another, and outlives its crashes and hangs.

The program prints lines of JSON: {"start": IDENTITY} before each case, then the case's results.
It prints {"done": true} at its end, and takes -skip=N to leave out its first N cases.
"""

import json
import queue
import subprocess
import threading
from collections.abc import Generator, Iterator
from typing import IO, Any

Record = dict[str, Any]

# Loading PyTorch from a cold disk is slow.
START_UP_SECONDS = 180.0


class StartError(Exception):
    """The program ended before its first case."""


def _forward(stream: IO[str], lines: queue.Queue[str | None]) -> None:
    for line in stream:
        lines.put(line.strip())
    lines.put(None)


def _parse(line: str) -> Record | None:
    try:
        record = json.loads(line)
    except ValueError:
        return None
    return record if isinstance(record, dict) else None


def _run_once(command: list[str], timeout: float) -> Iterator[Record]:
    """Yields the program's records, and last {"died": REASON} unless it reached its end."""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as process:
        lines: queue.Queue[str | None] = queue.Queue()
        threading.Thread(target=_forward, args=(process.stdout, lines), daemon=True).start()
        last_words, limit, done = "", START_UP_SECONDS, False
        try:
            while (line := lines.get(timeout=limit)) is not None:
                if (record := _parse(line)) is None:
                    last_words = line or last_words
                    continue
                done = "done" in record
                if "start" in record:
                    last_words, limit = "", timeout
                yield record
            status = process.wait()
            if not done:
                yield {"died": f"{last_words} (exit status {status})".strip()}
        except queue.Empty:
            if not done:
                yield {"died": f"no answer in {limit:g} s"}
        finally:
            process.kill()


def records(command: list[str], timeout: float) -> Generator[Record, None, None]:
    """Yields every result. A case that ends the program gets its identity with an "error"."""
    started = 0
    while True:
        current: Record | None = None
        has_failed, death = False, None
        for record in _run_once([*command, f"-skip={started}"], timeout):
            if "start" in record:
                current, has_failed, started = record["start"], False, started + 1
            elif "died" in record:
                death = record["died"]
            elif "done" not in record:
                has_failed = "error" in record
                yield record
        if death is None:
            return
        if current is None:
            raise StartError(death)
        if not has_failed:
            yield {**current, "error": death}
