"""The cuda build refuses kernels that ptxas would only remark on."""

import os
import subprocess
import unittest
from pathlib import Path


class Ptxas(unittest.TestCase):
    def assert_build_fails(self, target, reason):
        folder = Path(os.environ["COHORT_PROGRAMS"]).parent
        command = [os.environ["CMAKE_COMMAND"], "--build", folder, "--target", target]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertNotEqual(result.returncode, 0)
        self.assertRegex(result.stdout + result.stderr, reason)

    def test_spills_fail_the_build(self):
        self.assert_build_fails("spilling_kernel", "error.*spilled.*spills_registers")

    def test_serialized_wgmma_fails_the_build(self):
        self.assert_build_fails("serialized_wgmma", "error: ptxas serialized wgmma")
