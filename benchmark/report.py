"""What a run has measured so far, as bench.json and as a table."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean

from worker import Record


@dataclass
class Row:
    measured: Record
    pinned: dict[str, float] = field(default_factory=dict)
    peers: dict[str, float] = field(default_factory=dict)


@dataclass
class Report:
    commit: str
    tuning: Path | None = None
    device: str = ""
    rows: dict[str, Row] = field(default_factory=dict)
    copy_bytes_per_second: float | None = None
    # For each type, the rate of a dense product and whose it is.
    flop_per_second: dict[str, float] = field(default_factory=dict)
    dense_sources: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add_cohort(self, record: Record) -> None:
        if "device" in record:
            self.device = record["device"]
            return
        name, pinned = record["row"], record.get("pinned")
        label = f"{name}/{pinned}" if pinned else name
        if "error" in record:
            self.failures.append(f"{label}: {record['error']}")
        elif "unsupported" in record:
            if record["family"] != "floor":
                self.left_out.setdefault(record["unsupported"], []).append(label)
        elif name == "floor.copy":
            self.copy_bytes_per_second = record["bytes_per_second"]
        elif record["family"] == "floor":
            self._set_dense(record["floor_dtype"], record["flop"] / record["us"] * 1e6, "cohort")
        elif not pinned:
            self.rows[name] = Row(record)
        elif name in self.rows:
            self.rows[name].pinned[pinned] = record["us"]
        else:
            self.notes.append(f"{label}: {record['us']:.1f} us")

    def add_peer(self, record: Record) -> None:
        if "error" in record:
            self.notes.append(f"{record['row']}: {record.get('peer', 'a peer')}: {record['error']}")
        elif "flop_per_second" in record:
            self._set_dense(record["floor_dtype"], record["flop_per_second"], record["peer"])
        else:
            self.rows[record["row"]].peers[record["peer"]] = record["us"]

    def _set_dense(self, dtype: str, flop_per_second: float, source: str) -> None:
        self.flop_per_second[dtype], self.dense_sources[dtype] = flop_per_second, source

    def _floor_us(self, measured: Record) -> float | None:
        limits = (
            (measured["flop"], self.flop_per_second.get(measured.get("floor_dtype", "bf16"))),
            (measured["bytes"], self.copy_bytes_per_second),
        )
        return max((1e6 * amount / rate for amount, rate in limits if rate), default=None)

    def _summary(self, name: str) -> Record:
        row = self.rows[name]
        peer = min(row.peers, key=row.peers.__getitem__, default=None)
        return {
            "name": name,
            "cohort_us": row.measured["us"],
            "peer": peer,
            "peer_us": row.peers[peer] if peer else None,
            "floor_us": self._floor_us(row.measured),
            "plan": row.measured["plan"],
            "peers_us": row.peers,
            "pinned_us": row.pinned,
        }

    def write(self, path: Path) -> None:
        contents = {
            "device": self.device,
            "commit": self.commit,
            "tuning": str(self.tuning) if self.tuning else None,
            "copy_bytes_per_second": self.copy_bytes_per_second,
            "dense_flop_per_second": self.flop_per_second.get("bf16"),
            "dense_fp8_flop_per_second": self.flop_per_second.get("fp8"),
            "rows": [self._summary(name) for name in self.rows],
            "failures": self.failures,
        }
        path.write_text(json.dumps(contents, indent=1) + "\n")

    def table(self) -> str:
        lines = [f"{self.device}, commit {self.commit}"]
        if self.tuning:
            lines.append(f"Tuned by {self.tuning}")
        if "emulator" in self.device:
            lines.append("These times are the CPU emulator's, not a GPU's.")
        if self.copy_bytes_per_second:
            lines.append(f"Floor: copy at {self.copy_bytes_per_second / 1e12:.3g} TB/s")
        for dtype, source in self.dense_sources.items():
            rate = self.flop_per_second[dtype] / 1e12
            lines.append(f"Floor: dense {dtype} product at {rate:.4g} TFLOP/s, by {source}")
        lines.append("Times are in microseconds. A ratio is cohort's speed over the other's.")
        families: dict[str, list[Record]] = {}
        for name, row in self.rows.items():
            families.setdefault(row.measured["family"], []).append(self._summary(name))
        for family, summaries in families.items():
            lines += ["", *_family_table(family, summaries)]
        lines += [f"Left out, as {why}: {' '.join(rows)}" for why, rows in self.left_out.items()]
        lines += self.notes + [f"FAILED {failure}" for failure in self.failures]
        return "\n".join(lines)


def _cell(value: float | None, width: int, digits: int) -> str:
    text = "-" if value is None else f"{value:.{digits}f}"
    return f" {text:>{width - 1}}"


def _family_table(family: str, summaries: list[Record]) -> list[str]:
    mean_title = "geometric mean"
    width = max(len(family), len(mean_title), *(len(row["name"]) for row in summaries))
    lines = [f"{family:{width}}   cohort     peer ratio    floor ratio  best peer; cohort's plan"]
    ratios: dict[str, list[float]] = {"peer_us": [], "floor_us": []}
    for row in summaries:
        line = f"{row['name']:{width}}{_cell(row['cohort_us'], 9, 1)}"
        for key, column in ratios.items():
            ratio = row[key] / row["cohort_us"] if row[key] else None
            column.extend([ratio] if ratio else [])
            line += _cell(row[key], 9, 1) + _cell(ratio, 6, 2)
        lines.append(f"{line}  {row['peer'] or '-'}; {row['plan'] or '-'}")
        for us, pinned in sorted((us, pinned) for pinned, us in row["pinned_us"].items()):
            lines.append(f"{'':{width}}{_cell(us, 9, 1)}  {pinned}")
    means = (geometric_mean(column) if column else None for column in ratios.values())
    lines.append(f"{mean_title:{width + 9}}" + "".join(_cell(mean, 15, 2) for mean in means))
    return lines
