import os
import subprocess
import unittest
from pathlib import Path

PROGRAM = Path(os.environ["COHORT_PROGRAMS"]) / "cohort_moe_layer"
SMALL = ("-tokens=5", "-hidden=48", "-intermediate=24", "-experts=4", "-top_k=2")


def run(*arguments):
    return subprocess.run([PROGRAM, *arguments], capture_output=True, text=True, check=False)


def setUpModule():
    if "no GPU found" in run(*SMALL).stderr:
        raise unittest.SkipTest("there is no device")


class Program(unittest.TestCase):
    def assert_passes(self, arguments, precisions, validations):
        result = run(*arguments)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        lines = [line.split() for line in result.stdout.splitlines()]
        self.assertEqual([line[1].rstrip(",") for line in lines if line[0] == "Layer:"], precisions)
        verdicts = [line[1] for line in lines if line[0] == "Validation:"]
        self.assertEqual(verdicts, ["pass"] * validations)

    def test_the_defaults_check_three_replays_of_both_precisions(self):
        self.assert_passes([], ["bf16", "fp8"], 6)

    def test_options_choose_what_runs(self):
        self.assert_passes([*SMALL, "-prec=fp8", "-replays=2"], ["fp8"], 2)
        self.assert_passes([*SMALL, "-prec=bf16", "-validate=0"], ["bf16"], 0)

    def test_bad_input_exits_2_with_one_line(self):
        for arguments, words in [
            (["-top_k=5"], "-top_k = 5"),
            (["-hidden=0"], "-hidden = 0"),
            (["-prec=int8"], "-prec = int8"),
            (["-tokens=2000000000"], "tokens x top_k = 4000000000"),
            (["-hidden=1000000000", "-intermediate=1000000000"], "the layer"),
        ]:
            with self.subTest(arguments):
                result = run(*SMALL, *arguments)
                self.assertEqual(result.returncode, 2)
                self.assertEqual(len(result.stderr.splitlines()), 1)
                self.assertIn(words, result.stderr)
