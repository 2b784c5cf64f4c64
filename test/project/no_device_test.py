import os
import subprocess
import unittest
from pathlib import Path

PROGRAMS = Path(os.environ["COHORT_PROGRAMS"])
QUICKSTART = Path(__file__).resolve().parents[2] / "example" / "quickstart"


class NoDevice(unittest.TestCase):
    def assert_says_no_device(self, program):
        # Hiding the devices makes this hold on a machine with a GPU too.
        environment = os.environ | {"HIP_VISIBLE_DEVICES": "-1", "CUDA_VISIBLE_DEVICES": "-1"}
        result = subprocess.run(
            [program], env=environment, capture_output=True, text=True, check=False
        )
        self.assertEqual(result.returncode, 2, result.stderr)
        self.assertRegex(result.stderr, rf"\A.*{os.environ['COHORT_NO_DEVICE_REGEX']}.*\n\Z")

    def test_quickstart_programs_exit_2_with_one_line(self):
        sources = sorted(QUICKSTART.glob("*.hip"))
        self.assertTrue(sources)
        for source in sources:
            with self.subTest(source.stem):
                self.assert_says_no_device(PROGRAMS / f"quickstart_{source.stem}")

    def test_a_silent_success_is_noticed(self):
        with self.assertRaises(AssertionError):
            self.assert_says_no_device("true")
