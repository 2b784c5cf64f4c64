"""The fat binary holds each target's own fast path, with everything in registers."""

import os
import unittest
from pathlib import Path

import machine_code

PROGRAMS = Path(os.environ["COHORT_PROGRAMS"])
LLVM_BIN = Path(os.environ["COHORT_LLVM_BIN"])
TARGETS = sorted({target.partition(":")[0] for target in os.environ["GPU_TARGETS"].split(",")})

FAST_PATH = {
    "gfx942": [r"v_mfma_f32_16x16x16_?b?f16"],
    "gfx950": [r"v_mfma_f32_16x16x32_b?f16", r"buffer_load_dwordx4 .* lds"],
    "gfx1250": [r"v_wmma_", r"tensor_load_to_lds"],
}


def missing_instructions(kernels, target):
    own = [kernel for kernel in kernels if kernel.target == target]
    return [wanted for wanted in FAST_PATH[target] if not any(k.count(wanted) for k in own)]


class GroupedGemm(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.kernels = machine_code.read_kernels(PROGRAMS / "quickstart_grouped_gemm", LLVM_BIN)

    def test_holds_exactly_the_requested_targets(self):
        self.assertEqual(sorted({kernel.target for kernel in self.kernels}), TARGETS)

    def test_each_target_has_its_fast_path(self):
        for target in TARGETS:
            with self.subTest(target):
                self.assertEqual(missing_instructions(self.kernels, target), [])

    def test_no_kernel_uses_scratch_or_spills(self):
        for kernel in self.kernels:
            with self.subTest(kernel.name, target=kernel.target):
                self.assertFalse(kernel.uses_scratch, kernel.metadata)
                self.assertEqual(kernel.spills, 0, kernel.metadata)


class SlowKernels(unittest.TestCase):
    """The same checks, on kernels that were written to fail them."""

    @classmethod
    def setUpClass(cls):
        cls.kernels = machine_code.read_kernels(PROGRAMS / "slow_kernels", LLVM_BIN)

    def named(self, name):
        found = [kernel for kernel in self.kernels if name in kernel.name]
        self.assertEqual(sorted(kernel.target for kernel in found), TARGETS)
        return found

    def test_missing_instructions_are_noticed(self):
        for kernel in self.named("spills_registers"):
            self.assertEqual(kernel.count("s_endpgm"), 1)
            self.assertEqual(
                missing_instructions([kernel], kernel.target), FAST_PATH[kernel.target]
            )

    def test_scratch_is_noticed(self):
        for kernel in self.named("indexes_private_array"):
            self.assertTrue(kernel.uses_scratch)
            self.assertEqual(kernel.spills, 0)

    def test_spills_are_noticed(self):
        for kernel in self.named("spills_registers"):
            self.assertGreater(kernel.spills, 0)
