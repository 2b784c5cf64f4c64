"""The quantized and training GEMMs reach each AMD target's own instructions."""

import os
import unittest
from pathlib import Path

import machine_code

WANTED = {
    "gfx942": [
        r"v_mfma_f32_16x16x32_fp8_fp8",
        r"v_mfma_f32_16x16x32_bf8_fp8",
        r"v_mfma_i32_16x16x32_i8",
    ],
    "gfx950": [r"v_mfma_scale_f32_16x16x128", r"v_mfma_i32_16x16x64_i8", r"ds_read_b64_tr_b16"],
    "gfx1250": [
        r"v_wmma_scale_f32_16x16x128",
        r"v_wmma_f32_16x16x128",
        r"v_wmma_i32_16x16x64_iu8",
        r"ds_load_tr16_b128",
    ],
}


class Instructions(unittest.TestCase):
    def test_each_format_reaches_the_matrix_unit(self):
        kernels = machine_code.read_kernels(
            Path(os.environ["COHORT_CROSS_OBJECT"]), Path(os.environ["COHORT_LLVM_BIN"])
        )
        self.assertTrue(kernels)
        for target in {kernel.target for kernel in kernels}:
            own = [kernel for kernel in kernels if kernel.target == target]
            for wanted in WANTED[target]:
                with self.subTest(wanted, target=target):
                    self.assertTrue(any(kernel.count(wanted) for kernel in own))
