"""Draws bench.json as an SVG: each row's time and its peer's, as multiples of the floor."""

import argparse
import json
import math
import re
import sys
from pathlib import Path
from xml.sax.saxutils import escape

from worker import Record

LABEL_WIDTH = 210
OCTAVE_WIDTH = 70
ROW_HEIGHT = 14
TOP = 50
COHORT_COLOR = "#0b62a4"
PEER_COLOR = "#c2571a"


def position(multiple: float) -> float:
    """The axis is logarithmic, and starts half an octave below the floor."""
    return LABEL_WIDTH + OCTAVE_WIDTH * (max(math.log2(multiple), -0.5) + 0.5)


def text(x: float, y: float, words: str, anchor: str, color: str = "#222") -> str:
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}" fill="{color}">{escape(words)}</text>'


def line(x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<path d="M{x1:.1f} {y1}L{x2:.1f} {y2}" stroke="#bbb"/>'


def draw_row(row: Record, y: int) -> list[str]:
    ours, theirs = (position(row[key] / row["floor_us"]) for key in ("cohort_us", "peer_us"))
    return [
        text(LABEL_WIDTH - 6, y + 4, row["name"], "end"),
        line(ours, y, theirs, y),
        f'<rect x="{theirs - 3.5:.1f}" y="{y - 3.5}" width="7" height="7" fill="{PEER_COLOR}"/>',
        f'<circle cx="{ours:.1f}" cy="{y}" r="4" fill="{COHORT_COLOR}"/>',
    ]


def draw(device: str, rows: list[Record]) -> str:
    slowest = max(max(row["cohort_us"], row["peer_us"]) / row["floor_us"] for row in rows)
    octaves = max(math.ceil(math.log2(slowest)), 4)
    width, height = position(2**octaves) + 30, TOP + ROW_HEIGHT * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" '
        'font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(6, 14, f"Time as a multiple of the floor on {device}; left is faster", "start"),
        text(6, 32, "● cohort", "start", COHORT_COLOR),
        text(70, 32, "■ best peer", "start", PEER_COLOR),
    ]
    for octave in range(octaves + 1):
        x = position(2**octave)
        parts += [text(x, TOP - 16, f"{2**octave}x", "middle"), line(x, TOP - 12, x, height)]
    for index, row in enumerate(rows):
        parts += draw_row(row, TOP + ROW_HEIGHT * index)
    return "\n".join([*parts, "</svg>\n"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="bench.json")
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    parser.add_argument("--filter", default="", help="only rows whose name matches")
    arguments = parser.parse_args()
    try:
        results = json.loads(arguments.results.read_bytes())
        rows = [
            row
            for row in results["rows"]
            if re.search(arguments.filter, row["name"]) and row["peer_us"] and row["floor_us"]
        ]
        if not rows:
            parser.error(f"--filter = {arguments.filter!r}: must match a row that has a peer")
        arguments.chart.write_text(draw(results["device"], rows), encoding="utf-8")
    except (OSError, ValueError, KeyError, TypeError, re.error) as error:
        parser.error(f"cannot draw {arguments.results}: {error!r}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
