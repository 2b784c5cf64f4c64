"""The machine code of the quantization kernels on each AMD target."""

import os
import re
import unittest
from pathlib import Path

from counts import WIDE_LOAD
from machine_code import read_kernels

KERNELS = read_kernels(Path(os.environ["COHORT_AUDITED"]), Path(os.environ["COHORT_LLVM_BIN"]))

# Parts of the kernels' names.
E4M3, E4M3_FNUZ, E2M1 = (rf"CodeFormat\){number}, " for number in (0, 2, 5))
FP32, E8M0 = "false", "true"


class Instructions(unittest.TestCase):
    def kernels(self, target, name):
        """For bf16."""
        if all(kernel.target != target for kernel in KERNELS):
            self.skipTest(f"{target} is not built")
        found = [
            kernel
            for kernel in KERNELS
            if kernel.target == target and re.search(name, kernel.name) and "bf16" in kernel.name
        ]
        self.assertTrue(found, name)
        return found

    def assert_uses(self, target, name, *patterns):
        for kernel in self.kernels(target, name):
            for pattern in patterns:
                self.assertGreater(kernel.count(pattern), 0, f"{pattern} in {kernel.name}")

    def test_aligned_groups_are_read_in_whole_chunks(self):
        for kernel in KERNELS:
            if "QuantizeGroups" in kernel.name:
                narrow = kernel.count("global_load") - kernel.count(WIDE_LOAD)
                # Flags among the parameters, which have no scalar load.
                self.assertLessEqual(narrow, 4, kernel.name)

    def test_gfx942(self):
        self.assert_uses("gfx942", E4M3_FNUZ, "v_cvt_pk_fp8_f32", "global_load_dwordx4")

    def test_gfx950(self):
        self.assert_uses("gfx950", E4M3 + FP32, "v_cvt_pk_fp8_f32", "global_load_dwordx4")
        self.assert_uses("gfx950", E4M3 + E8M0, "v_cvt_scalef32_pk_fp8_bf16")
        self.assert_uses("gfx950", E2M1, "v_cvt_scalef32_pk_fp4_bf16")

    def test_gfx1250(self):
        self.assert_uses("gfx1250", E4M3 + E8M0, "v_cvt_scalef32_pk8_fp8_bf16")
        self.assert_uses("gfx1250", E2M1, "v_cvt_scalef32_pk8_fp4_bf16")
        self.assert_uses("gfx1250", "QuantizeGroups", "global_load_b128")
        self.assert_uses("gfx1250", "QuantizeStaged", "tensor_load_to_lds", "ds_load_b128")

    def test_scaled_converts_never_get_fp32_scales(self):
        for target in ("gfx950", "gfx1250"):
            for kernel in self.kernels(target, E4M3 + FP32):
                self.assertEqual(kernel.count("v_cvt_scalef32"), 0, kernel.name)

    def test_staging_reads_nothing_narrower_from_lds(self):
        for kernel in self.kernels("gfx1250", "QuantizeStaged"):
            self.assertEqual(kernel.count("ds_load"), kernel.count("ds_load_b128"))
