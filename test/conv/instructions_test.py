"""Convolution's AMD kernels use the matrix unit and keep their data out of scratch memory."""

import os
import unittest
from pathlib import Path

import machine_code

BINARIES = (
    Path(os.environ["COHORT_PROGRAMS"]) / "quickstart_grouped_conv",
    Path(os.environ["COHORT_CROSS_OBJECT"]),
)
LLVM_BIN = Path(os.environ["COHORT_LLVM_BIN"])

MATRIX_INSTRUCTIONS = {
    "gfx942": ["v_mfma_f32_16x16x16_f16", "v_mfma_f32_16x16x16_bf16", r"v_mfma_f32_\w+_f32"],
    "gfx950": ["v_mfma_f32_16x16x32_f16", "v_mfma_f32_16x16x32_bf16", r"v_mfma_f32_\w+_f32"],
    "gfx1250": [r"v_wmma_f32_\w+_f16", r"v_wmma_f32_\w+_bf16", r"v_wmma_f32_\w+_f32"],
}


class Instructions(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.kernels = [k for path in BINARIES for k in machine_code.read_kernels(path, LLVM_BIN)]

    def test_each_type_reaches_the_matrix_unit(self):
        for target in {kernel.target for kernel in self.kernels}:
            own = [kernel for kernel in self.kernels if kernel.target == target]
            for wanted in MATRIX_INSTRUCTIONS[target]:
                with self.subTest(wanted, target=target):
                    self.assertTrue(any(kernel.count(wanted) for kernel in own))

    def test_no_kernel_uses_scratch_or_spills_a_vector_register(self):
        # Scalar registers do spill, into the lanes of a vector register and not to memory.
        for kernel in self.kernels:
            with self.subTest(kernel.name, target=kernel.target):
                self.assertFalse(kernel.uses_scratch, kernel.metadata)
                self.assertEqual(kernel.metadata["vgpr_spill_count"], "0")
