"""Runs clang-tidy once on each source, as the first of the given presets to compile it does.

The quickstart programs include the whole library, so they are also read as each GPU compiler reads
them. That covers the code that only an AMD or a CUDA build sees. Sources that the build joins are
read joined, and a clean run is not repeated until one of the files that it read changes.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
QUICKSTART = ROOT / "example" / "quickstart"
CLEAN_RUNS = ROOT / "build" / "tidy"
TIDY = "clang-tidy-22"


@dataclass
class Job:
    source: Path
    view: str
    flags: list[str]


def members(source: Path) -> set[Path]:
    """The project's sources that a compiled file stands for; see cohort_join_sources."""
    if not source.stem.endswith("_joined"):
        return {source}
    return {(source.parent / name).resolve() for name in re.findall('"(.*)"', source.read_text())}


def without_outputs(words: list[str]) -> list[str]:
    """The flags of a compile command, less the compiler, the source and the object."""
    flags = []
    rest = iter(words[1:])
    for word in rest:
        if word in ("-o", "-c"):
            next(rest)
        else:
            flags.append(word)
    return flags


@cache
def cuda_root(nvcc: str) -> Path:
    """nvcc is asked, because the one on PATH may be a script far from its toolkit."""
    steps = subprocess.run(
        [nvcc, "--dryrun", "-E", "-x", "cu", os.devnull], capture_output=True, text=True, check=True
    )
    return Path(steps.stderr.partition("#$ TOP=")[2].splitlines()[0]).resolve()


def nvcc_as_clang(words: list[str]) -> list[str]:
    flags = ["-xcuda", f"--cuda-path={cuda_root(words[0])}", "-std=c++20"]
    for previous, word in pairwise(words):
        if word.startswith("-isystem="):
            flags += ["-isystem", word.removeprefix("-isystem=")]
        elif word.startswith(("-I", "-D", "-isystem")) or previous == "-isystem":
            flags.append(word)
    return [*flags, "--offload-arch=sm_90a", "-Wno-unknown-cuda-version"]


def jobs_for(source: Path, preset: str, command: str) -> list[Job]:
    """One job for host code; for a GPU compiler, one for each device pass."""
    words = shlex.split(command)
    flags = nvcc_as_clang(words) if Path(words[0]).name == "nvcc" else without_outputs(words)
    targets = [flag for flag in flags if flag.startswith("--offload-arch=")]
    if not targets:
        return [Job(source, preset, [*flags, "-Wno-unknown-warning-option"])]
    common = [flag for flag in flags if flag not in targets]
    return [
        Job(source, target.partition("=")[2], [*common, target, "--offload-device-only"])
        for target in targets
    ]


def plan(presets: list[str], sources: set[Path]) -> list[Job]:
    jobs: list[Job] = []
    seen: set[Path] = set()
    for preset in presets:
        database = json.loads((ROOT / "build" / preset / "compile_commands.json").read_text())
        commands = {Path(entry["file"]).resolve(): entry["command"] for entry in database}
        for source, command in commands.items():
            wanted = members(source) & sources
            again = source.parent == QUICKSTART and preset in ("hip", "cuda")
            if wanted and (again or wanted - seen):
                jobs += jobs_for(source, preset, command)
                seen |= wanted
    return sorted(jobs, key=lambda job: job.source)


@cache
def file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest() if Path(path).exists() else ""


@cache
def tidy_version() -> str:
    return subprocess.check_output([TIDY, "--version"], text=True)


def inputs_digest(job: Job, depfile: Path) -> str:
    """Of all that decides a run's findings."""
    settings = subprocess.check_output([TIDY, "--dump-config", str(job.source), "--"], text=True)
    files = shlex.split(depfile.read_text().replace("\\\n", " "))[1:]
    inputs = [tidy_version(), settings, *job.flags, *map(file_digest, files)]
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()


def run(job: Job) -> bool:
    record = CLEAN_RUNS / job.view / job.source.relative_to(ROOT)
    stamp, depfile = Path(f"{record}.digest"), Path(f"{record}.d")
    if stamp.exists() and stamp.read_text() == inputs_digest(job, depfile):
        return True
    stamp.unlink(missing_ok=True)
    record.parent.mkdir(parents=True, exist_ok=True)
    # Straight to the front end: clang-tidy drops -MD, and the driver ignores it in a device pass.
    list_inputs = f"-Wp,-dependency-file,{depfile},-MT,inputs,-sys-header-deps"
    result = subprocess.run(
        [TIDY, "--quiet", str(job.source), "--", *job.flags, list_inputs],
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode == 0:
        stamp.write_text(inputs_digest(job, depfile))
    else:
        print(f"--- {job.source.relative_to(ROOT)} ({job.view})\n{result.stdout}{result.stderr}")
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presets", nargs="+", required=True, help="already configured in build/")
    parser.add_argument("sources", nargs="+", type=Path)
    arguments = parser.parse_args()
    sources = {source.resolve() for source in arguments.sources}
    jobs = plan(arguments.presets, sources)
    for source in sorted(sources.difference(*(members(job.source) for job in jobs))):
        print(f"not checked, as no preset here compiles it: {source.relative_to(ROOT)}")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(run, jobs)).count(False)
    print(f"clang-tidy: {len(jobs)} runs, {failures} with findings")
    return 1 if failures or not jobs else 0


if __name__ == "__main__":
    sys.exit(main())
