"""cohort_quant from the outside, with NumPy as a second reference."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

PROGRAM = Path(os.environ["COHORT_PROGRAMS"]) / "cohort_quant"
E4M3 = np.array([(m + 8 * (e > 0)) * 2.0 ** (max(e, 1) - 10) for e in range(16) for m in range(8)])


def run(*arguments):
    return subprocess.run([PROGRAM, *arguments], capture_output=True, text=True, check=False)


def nearest_e4m3(values):
    # Even codes come first, so that they win a tie. 0x7f is NaN.
    codes = np.r_[0:127:2, 1:127:2]
    distances = np.abs(np.abs(values)[..., None] - E4M3[codes])
    return codes[distances.argmin(-1)] + 128 * np.signbit(values)


class Program(unittest.TestCase):
    def setUp(self):
        if "no GPU found" in run("-rows=0").stderr:
            self.skipTest("there is no device")
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def assert_passes(self, *arguments):
        result = run(*arguments, "-warmup=0", "-repeat=1")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn("Validation: pass", result.stdout)

    def assert_refuses(self, reason, *arguments):
        result = run(*arguments)
        self.assertEqual(result.returncode, 2, arguments)
        self.assertEqual(len(result.stderr.splitlines()), 1, result.stderr)
        self.assertIn(reason, result.stderr)

    def test_options(self):
        for line in (
            "-out=fp4 -group=32 -scale_layout=mx_shuffled -round=even",
            "-out=fp8_fnuz -largest_code=224 -divide=1 -amax_bound=2 -prec=fp16 -group=row",
            "-out=int8 -truncate=1 -group=block -prec=fp32 -x_stride=203",
            "-out=bf8 -scale=e8m0 -silu=1 -experts=2 -live_rows=0,2 -live_factor=2",
        ):
            with self.subTest(line):
                self.assert_passes("-rows=5", "-cols=200", *line.split())

    def test_files_hold_the_default_recipe(self):
        x = np.random.default_rng(1).normal(size=(6, 256)).astype(np.float16).astype(np.float32)
        np.save(self.folder / "x.npy", x)
        out = self.folder / "out"
        self.assert_passes(
            f"-load={self.folder}", f"-dump={out}", "-prec=fp16", "-scale_layout=transposed"
        )
        groups = x.reshape(6, 2, 128)
        scales = np.abs(groups).max(-1) * np.float32(1 / 448)
        codes = nearest_e4m3(groups * (np.float32(1) / scales)[..., None])
        np.testing.assert_array_equal(np.load(out / "x.npy"), x)
        np.testing.assert_array_equal(np.load(out / "scale.npy"), scales.T)
        np.testing.assert_array_equal(np.load(out / "q.npy"), codes.reshape(6, 256))

    def test_refusals_give_the_reason(self):
        self.assert_refuses("fp4 takes e8m0 scales", "-out=fp4", "-scale=fp32")
        self.assert_refuses("int8 takes fp32 scales", "-out=int8", "-scale=e8m0")
        self.assert_refuses("groups of 32", "-scale=e8m0", "-scale_layout=mx_n32k4")
        self.assert_refuses("only e8m0 scales are rounded", "-round=down")
        self.assert_refuses("48", "-group=48")
        self.assert_refuses("-rows", "-rows=-1")
        self.assert_refuses("one for each", "-experts=3", "-live_rows=1,2")
        self.assert_refuses("memory", "-rows=1000000", "-cols=65536", "-experts=60000")
        self.assert_refuses("x.npy", f"-load={self.folder}")
