"""The machine code of the quantization kernels on each AMD target."""

import os
import unittest
from pathlib import Path

from machine_code import read_kernels

KERNELS = read_kernels(
    Path(os.environ["COHORT_PROGRAMS"]) / "cohort_quant", Path(os.environ["COHORT_LLVM_BIN"])
)


class Instructions(unittest.TestCase):
    def kernels(self, target, name):
        """For bf16. A kernel of another target is only a trap."""
        if all(kernel.target != target for kernel in KERNELS):
            self.skipTest(f"{target} is not built")
        found = [
            kernel
            for kernel in KERNELS
            if kernel.target == target
            and name in kernel.name
            and "bf16" in kernel.name
            and kernel.count("global_store")
        ]
        self.assertTrue(found, name)
        return found

    def assert_uses(self, target, name, *patterns):
        for kernel in self.kernels(target, name):
            for pattern in patterns:
                self.assertGreater(kernel.count(pattern), 0, f"{pattern} in {kernel.name}")

    def test_no_kernel_uses_scratch(self):
        self.assertEqual([(k.target, k.name) for k in KERNELS if k.uses_scratch], [])

    def test_gfx942(self):
        self.assert_uses(
            "gfx942", "QuantizeGroups", "v_cvt_pk_fp8_f32", "global_load_dwordx4"
        )

    def test_gfx950(self):
        converts = ("v_cvt_scalef32_pk_fp8_bf16", "v_cvt_scalef32_pk_fp4_bf16")
        self.assert_uses("gfx950", "QuantizeGroups", *converts, "global_load_dwordx4")

    def test_gfx1250(self):
        converts = ("v_cvt_scalef32_pk8_fp8_bf16", "v_cvt_scalef32_pk8_fp4_bf16")
        self.assert_uses("gfx1250", "QuantizeGroups", *converts, "global_load_b128")
        self.assert_uses(
            "gfx1250", "QuantizeStaged", *converts, "tensor_load_to_lds", "ds_load_b128"
        )

    def test_staging_reads_nothing_narrower_from_lds(self):
        for kernel in self.kernels("gfx1250", "QuantizeStaged"):
            self.assertEqual(kernel.count("ds_load"), kernel.count("ds_load_b128"))
