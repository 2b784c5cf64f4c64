"""benchmark/tune.py on small workloads, and on a program that plays back made-up times."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ["COHORT_PROGRAMS"]) / "cohort_bench"
RAGGED = {"name": "ragged", "dtype": "bf16", "M": [9, 0, 20], "N": 24, "K": 64}
CONV = {"name": "conv", "dtype": "fp16", "N": 1, "G": 2, "C": 8, "K": 8, "size": [7, 8]}
CONV |= {"filter": 3, "stride": 1, "dilation": 1, "pad": 1}
LAYER = {"name": "layer", "dtype": "bf16", "tokens": 2, "hidden": 128, "intermediate": 128}
LAYER |= {"experts": 1, "top_k": 1}
EVERY_FORM = {
    "grouped_gemm": [
        RAGGED | {"unused_rows": 3},
        {"name": "list", "dtype": "fp16", "M": [5, 8], "N": [8, 7], "K": [16, 33]},
        RAGGED | {"name": "masked", "dtype": "fp8", "K": 128, "scaling": "block", "max_rows": 20},
        {"name": "ragged_k", "dtype": "bf16", "M": 16, "N": 24, "K": [9, 70]},
    ],
    "moe_layer": [LAYER],
    "grouped_conv": [CONV],
}

# Speaks as `cohort_bench -tune=1` does. Its workloads file lists each row's problem and outcomes.
PLAYBACK = """
import json, os, sys, time
options = dict(word[1:].split("=", 1) for word in sys.argv[1:])
rows, skip = json.load(open(options["workloads"])), int(options["skip"])
say = lambda record: print(json.dumps(record), flush=True)
say({"device": "a test's", "target": "gfx950", "units": 256, "rows": len(rows)})
for index, (key, outcomes) in enumerate(rows):
    for step, outcome in enumerate([10, *outcomes]):
        if (skip := skip - 1) >= 0:
            continue
        identity = {"row": f"row{index}", "index": index, "step": step, "steps": len(outcomes)}
        identity |= {"key": key, "kernel": f"kernel{step}"} if step else {}
        say({"start": identity})
        if outcome == "crash":
            os._exit(3)
        if outcome == "hang":
            time.sleep(100)
        say(identity | ({"error": "wrong output"} if outcome == "wrong" else {"us": outcome}))
say({"done": True})
"""


class Tune(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.workloads = self.folder / "workloads.json"
        self.output = self.folder / "out" / "cohort.tuning"

    def command(self, workloads, program):
        is_raw = isinstance(workloads, bytes)
        self.workloads.write_bytes(workloads if is_raw else json.dumps(workloads).encode())
        script = [sys.executable, "-B", ROOT / "benchmark" / "tune.py", self.workloads]
        return [*script, "--program", program, "--output", self.output]

    def tune(self, workloads, status=0, program=PROGRAM):
        command = self.command(workloads, program)
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stdout + result.stderr

    def playback(self):
        program = self.folder / "playback"
        program.write_text(f"#!{sys.executable}{PLAYBACK}")
        program.chmod(0o755)
        return program

    def entries(self):
        return dict(re.findall(r"^([^#].*) -> (.*)$", self.output.read_text(), re.MULTILINE))

    def bench(self):
        command = [sys.executable, "-B", ROOT / "benchmark" / "run.py", self.workloads]
        command += ["--program", PROGRAM, "--output", self.folder / "bench.json"]
        command += ["--tuning", self.output]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def test_the_library_runs_what_was_tuned(self):
        text = json.dumps(EVERY_FORM, indent=1).replace("\n", "\r\n")
        said = self.tune(text.encode("utf-8-sig"))
        entries = self.entries()
        forms = ["ragged_m", "list", "masked", "ragged_k", "ragged_m", "ragged_m"]
        forms += ["fwd", "bwd_data", "bwd_weight"]
        self.assertEqual([key.split()[1] for key in entries], forms)
        self.assertIn("mnk=32,24,64", next(iter(entries)))
        # Only the general loader takes the list. A convolution has merge factors and halo tiles.
        self.assertRegex(said, r"\[2/8\] list: .* best of 1: .*element")
        self.assertGreater(int(re.search(r"conv.fwd: .* best of (\d+)", said)[1]), 6)

        result = self.bench()
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        rows = json.loads((self.folder / "bench.json").read_text())["rows"]
        plans = [plan for row in rows for plan in row["plan"].split(", ")]
        for kernel, plan in zip(entries.values(), plans, strict=True):
            fields = dict(word.split("=") for word in kernel.split()[1:])
            if kernel.startswith("halo"):
                wanted = r"halo .*_waves\d+x{waves}_stages{stages}_"
            else:
                wanted = "tile{tile}_waves{waves}_stages{stages}_{loader}"
                wanted += ".* merge={merge} " if "merge" in plan else ""
            self.assertRegex(plan, wanted.format(**fields))

    def test_an_algorithm_that_entries_cannot_name_is_not_displaced(self):
        depthwise = {**CONV, "G": 6, "C": 1, "K": 1, "filter": 9, "pad": 4}
        said = self.tune({"grouped_conv": [depthwise]}, status=2)
        self.assertEqual(said.count("so it gets none"), 3)
        self.assertNotIn("best of", said)

    def test_a_file_is_extended_unless_it_is_damaged(self):
        self.tune({"grouped_gemm": [RAGGED]})
        first = self.output.read_text().splitlines()[:-1]
        self.output.write_text(self.output.read_text().replace("\n", " \n  "))
        other = {"grouped_gemm": [RAGGED | {"N": 8}]}
        self.assertIn("Tuned 1 of the 2", self.tune(other))
        self.assertEqual(self.output.read_text().splitlines()[: len(first)], first)

        damaged = self.output.read_text().replace("groups=3", "groups=4")
        self.output.write_text(damaged)
        self.assertIn("checksum", self.tune(other, 2))
        self.assertEqual(self.output.read_text(), damaged)
        result = self.bench()
        self.assertEqual(result.returncode, 2)
        self.assertIn("checksum", result.stderr)

    def test_malformed_workloads_name_their_cause(self):
        for workloads, cause in (
            (b"", "must be JSON"),
            (b'{"grouped_gemm": [\n{"name": "a",}]}', "line 2"),
            ("{}".encode("utf-16"), "UTF-16"),
            (b"[" * 100000, "nested"),
            (b'{"quant": [], "quant": []}', '"quant" only once'),
            (b'{"quant": [{"name": "a", "rows": 1, "rows": 2}]}', '"rows" only once'),
            ({}, "at least one entry"),
            ({"grouped_gemm": RAGGED}, "grouped_gemm must be a list"),
            ({"grouped_gemm": [RAGGED, {}]}, "grouped_gemm[1]"),
            ({"grouped_gemm": [RAGGED, RAGGED]}, '"ragged" must be used only once'),
            ({"quant": [{"name": "a"}]}, "nothing to tune"),
            ({"grouped_gem": [RAGGED]}, "has no grouped_gem"),
        ):
            self.assertIn(cause, self.tune(workloads, 2))
            self.assertFalse(self.output.exists())

    def test_a_bad_entry_fails_alone(self):
        causes = {
            "M is missing": {"name": "a", "dtype": "bf16"},
            "dtype = 16: must be a string": RAGGED | {"name": "b", "dtype": 16},
            "K = 1.5: must be an integer": RAGGED | {"name": "c", "K": 1.5},
            "persistent = 0: must be true or false": RAGGED | {"name": "d", "persistent": 0},
            "kbatch = 0": RAGGED | {"name": "e", "kbatch": 0},
        }
        said = self.tune({"grouped_gemm": [*causes.values(), RAGGED]}, 1)
        for cause in causes:
            self.assertIn(cause, said)
        self.assertEqual(len(self.entries()), 1)

    def test_the_fastest_kernel_that_never_failed_wins(self):
        rows = [
            ["alone", [5, "wrong", "crash", 4, 6]],
            ["shared", [1, 5, 3, 9]],
            ["shared", ["wrong", 5, 9, 4]],
            ["hopeless", ["crash"]],
        ]
        said = self.tune(rows, 1, self.playback())
        self.assertEqual(self.entries(), {"alone": "kernel4", "shared": "kernel2"})
        self.assertRegex(said, "FAILED kernel2: wrong output\n.*FAILED kernel3: .*status 3")

    def test_an_interruption_keeps_the_finished_rows(self):
        command = self.command([["first", [2, 1]], ["second", [1, "hang"]]], self.playback())
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            next(line for line in process.stdout if line.startswith("[1/2]"))
            process.send_signal(signal.SIGTERM)
            self.assertEqual(process.wait(timeout=30), 130)
        self.assertEqual(self.entries(), {"first": "kernel2"})
        self.assertEqual(list(self.output.parent.iterdir()), [self.output])

    @unittest.skipIf(shutil.which("nvidia-smi") or Path("/dev/kfd").exists(), "there may be a GPU")
    def test_dev_refuses_without_a_gpu(self):
        self.workloads.write_text("{}")
        for words, reason in (
            ("tune workloads.json --output out", "tune needs a GPU"),
            ("tune", "needs a workloads file"),
            ("tune missing.json", "no such workloads file"),
            ("tune workloads.json --tuning a", "--output FILE"),
            ("bench --tuning=workloads.json", "bench needs a GPU"),
            ("bench --tuning missing", "no such tuning file"),
        ):
            command = [ROOT / "dev", *words.split()]
            result = subprocess.run(
                command, cwd=self.folder, capture_output=True, text=True, check=False
            )
            self.assertEqual(result.returncode, 2)
            self.assertIn(reason, result.stderr)
