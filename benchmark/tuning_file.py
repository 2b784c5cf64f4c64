"""Writes a tuning file, whose format docs/tuning.md describes. Only the library checks one."""

import os
import zlib
from dataclasses import dataclass
from pathlib import Path

VERSION = 1


@dataclass
class Entry:
    kernel: str
    comments: list[str]


def read_entries(path: Path) -> dict[str, Entry]:
    """Of a file that the library has accepted."""
    entries, comments = {}, []
    text = path.read_bytes().decode("utf-8-sig", "replace").replace("\r", "")
    for line in (line.strip(" \t") for line in text.split("\n")):
        if line.startswith("#"):
            comments.append(line[1:].strip())
        elif " -> " in line:
            key, _, kernel = line.partition(" -> ")
            entries[key], comments = Entry(kernel, comments), []
    return entries


def write(path: Path, target: str, units: int, entries: dict[str, Entry]) -> None:
    """Whoever reads `path` finds the old file or the new one, whole."""
    lines = [f"cohort tuning {VERSION}", f"device {target} units={units}"]
    for key, entry in entries.items():
        lines += [f"# {comment}" for comment in entry.comments] + [f"{key} -> {entry.kernel}"]
    body = "".join(f"{line}\n" for line in lines).encode()
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            file.write(body + f"checksum {zlib.crc32(body):08x}\n".encode())
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
