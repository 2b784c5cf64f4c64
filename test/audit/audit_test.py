"""Every default AMD kernel passes the audit, and has the counts of the fastest published ones."""

import copy
import dataclasses
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

import control_flow
import schedules
from counts import BARRIER, LDS_READ, MATRIX, OTHER_VECTOR, Config
from faults import faults, wait_limit
from machine_code import Instruction, count
from report import audit, report

LLVM_BIN = Path(os.environ["COHORT_LLVM_BIN"])
TARGETS = sorted(set(re.findall(r"gfx\d+", os.environ["GPU_TARGETS"])))
AUDITED = audit([Path(each) for each in os.environ["COHORT_AUDITED"].split(",")], LLVM_BIN)
OPERATORS = Path(__file__).parents[2] / "include" / "cohort" / "op"

# For each target, parts of kernels' names and instructions that one of those kernels must have.
OWN_INSTRUCTIONS = {
    "gfx942": {
        "GemmProblem<cohort::bf16": ["v_mfma_f32_16x16x16_bf16"],
        "GemmProblem": [
            "v_mfma_f32_16x16x32_fp8_fp8",
            "v_mfma_f32_16x16x32_bf8_bf8",
            "v_mfma_i32_16x16x32_i8",
        ],
        "ConvProblem": ["v_mfma_f32_16x16x16_f16", "v_mfma_f32_16x16x16_bf16", r"v_mfma_\w+4_f32"],
    },
    "gfx950": {
        "GemmProblem<cohort::bf16": [
            "v_mfma_f32_16x16x32_bf16",
            "buffer_load_dwordx4 .* lds",
            "ds_read_b64_tr_b16",
            "v_permlane16_swap",
        ],
        "GemmProblem": ["v_mfma_scale_f32_16x16x128", "v_mfma_i32_16x16x64_i8"],
        "WeightOnly": ["v_cvt_scalef32_pk_bf16_fp4"],
        "ConvProblem": ["v_mfma_f32_16x16x32_f16", "v_mfma_f32_16x16x32_bf16", r"v_mfma_\w+4_f32"],
    },
    "gfx1250": {
        "GemmProblem<cohort::bf16": [
            "v_wmma_f32_16x16x32_bf16",
            "tensor_load_to_lds",
            "ds_load_tr16_b128",
        ],
        "GemmProblem": [
            "v_wmma_scale_f32_16x16x128",
            "v_wmma_f32_16x16x128",
            "v_wmma_i32_16x16x64_iu8",
        ],
        "WeightOnly": ["v_cvt_scale_pk8_f32_fp4"],
        "ConvProblem": [r"v_wmma_f32_\w+_f16", r"v_wmma_f32_\w+_bf16", r"v_wmma_f32_\w+_f32"],
    },
}


def named(target, part, audited=AUDITED):
    return [each for each in audited if each.kernel.target == target and part in each.kernel.name]


def default_configs(operator, target):
    """As the operator's tables spell them. Only callers' own kernels use vector_configs."""
    tables = (OPERATORS / operator / "configs.hpp").read_text().split("pointwise_configs")[0]
    if operator == "gemm":
        tables += (OPERATORS / "common" / "tile_configs.hpp").read_text().split("vector_configs")[0]
    entry = rf"{{Target::{target}, ([\d, ]+), Loader::(\w+)(?:, (\d))?(?:, MainLoop::(\w+))?}}"
    return {
        Config(*map(int, numbers.split(",")), loader, int(blocks or 1), loop or "plain")
        for numbers, loader, blocks, loop in re.findall(entry, tables)
    }


def gemms(target, *parts, overlapping=None):
    """The tiled kernels whose names have all the parts."""
    return [
        each
        for each in named(target, "TiledKernel")
        if all(part in each.kernel.name for part in parts)
        and overlapping in (None, each.config.main_loop != "plain")
    ]


class DefaultKernels(unittest.TestCase):
    def test_none_has_a_fault(self):
        table, fault_count = report(AUDITED)
        print(table)
        self.assertEqual(fault_count, 0)

    def test_they_are_for_exactly_the_requested_targets(self):
        self.assertEqual(sorted({each.kernel.target for each in AUDITED}), TARGETS)

    def test_every_configuration_and_kind_of_kernel_is_among_them(self):
        for target in TARGETS:
            for operator, problem in (("gemm", "GemmProblem"), ("conv", "ConvProblem")):
                wanted = default_configs(operator, target)
                self.assertGreater(len(wanted), 3)
                self.assertLessEqual(wanted, {each.config for each in named(target, problem)})
            streams = {each.config for each in named(target, "GemmProblem")}
            widths = {config.tile_n for config in streams if config and config.loader == "stream"}
            self.assertEqual(widths, {32, 64})
            for kind in (
                "HaloData",
                "HaloWeightGradient",
                "DepthwiseData",
                "DepthwiseWeightGradient",
                "WindowData",
                "WindowWeightGradient",
                "DirectData",
                "DirectWeightGradient",
                "StemData",
                "PlanarData",
                "PlanarWeightGradient",
                "PointwiseDataProblem",
                "PointwiseWeightProblem",
                "TransposeImage",
                "RealignLines",
                "QuantizeGroups",
                "PlaceSlots",
                "Combine",
                "RepackKernel",
                "TransposeGroups",
                "WeightGradientProblem",
            ):
                self.assertTrue(named(target, kind), f"{kind} for {target}")

    def test_each_format_reaches_the_targets_own_instructions(self):
        for target in TARGETS:
            for part, patterns in OWN_INSTRUCTIONS[target].items():
                for pattern in patterns:
                    with self.subTest(pattern, target=target):
                        kernels = [each.kernel for each in named(target, part)]
                        self.assertTrue(any(kernel.count(pattern) for kernel in kernels))


class Gemms(unittest.TestCase):
    # bf16 operands that are contiguous along K.
    PLAIN = ("GemmProblem<cohort::bf16", "<(cohort::Major)0, (cohort::Major)0, false, false, 0, ")
    BLOCKS = "GemmProblem<cohort::BlockScaled"
    GATED = "AfterGating"

    def large(self, target):
        """With each main loop."""
        found = [each for each in gemms(target, *self.PLAIN) if each.config.tile_m == 256]
        self.assertEqual(len({each.config.main_loop for each in found}), 2)
        return found

    def test_a_step_is_one_loop(self):
        for target in TARGETS:
            for large in self.large(target):
                depth = 16 if target == "gfx942" else 32
                self.assertEqual(large.in_loop(MATRIX) * large.block_waves, 16 * 16 * 64 // depth)
                most = 8 if large.config.main_loop == "ping_pong" else 2
                self.assertLessEqual(large.in_loop(BARRIER), most)

    def test_the_matrix_unit_has_little_company(self):
        for target in {"gfx942", "gfx950"}.intersection(TARGETS):
            for large in self.large(target):
                self.assertLessEqual(large.in_loop(LDS_READ), 0.4 * large.in_loop(MATRIX))
                most = 0.3 if large.config.main_loop == "plain" else 0.125
                self.assertLessEqual(large.in_loop(OTHER_VECTOR), most * large.in_loop(MATRIX))

    def test_every_kind_has_an_overlapping_loop(self):
        for target in TARGETS:
            for kind in (
                *(self.BLOCKS, self.GATED, "QuantizeResult", "MxScaled", "WeightOnly"),
                *("signed char", "WeightGradientProblem"),
            ):
                self.assertTrue(gemms(target, kind, overlapping=True), f"{kind} for {target}")

    @unittest.skipUnless("gfx1250" in TARGETS, "gfx1250 is not built")
    def test_tdm_copies_the_weights_beside_gathered_rows(self):
        for each in gemms("gfx1250", self.GATED, overlapping=True):
            is_widened = "WeightOnly" in each.kernel.name
            self.assertEqual(each.in_loop("tensor_load") == 0, is_widened, each.kernel.name)

    def test_8_bit_operands_get_the_largest_tile_where_it_fits(self):
        for target in TARGETS:
            scaled = () if target == "gfx942" else (self.BLOCKS, "MxScaled")
            for kind in ("GemmProblem<cohort::detail::fp8", *scaled):
                self.assertIn(256, {each.config.tile_m for each in gemms(target, kind)}, kind)

    def test_decoding_has_tiles_of_16_and_32_rows(self):
        for target in TARGETS:
            for kind in (self.PLAIN, (self.BLOCKS,), (self.GATED,), (self.GATED, "WeightOnly")):
                heights = {each.config.tile_m for each in gemms(target, *kind)}
                self.assertLessEqual({16, 32}, heights, kind)

    def faults_if_overlapping(self, target, *parts):
        """Those of the plain main loop on the tile of 128 rows."""
        (plain, *_) = (
            x for x in gemms(target, *parts, overlapping=False) if x.config.tile_m == 128
        )
        disguised = copy.copy(plain)
        loop = "split_barrier" if target == "gfx1250" else "ping_pong"
        disguised.config = dataclasses.replace(plain.config, main_loop=loop)
        return "\n".join(faults(disguised, schedules.RULES))

    def test_the_plain_loop_breaks_the_rules_of_the_others(self):
        cdna = {"gfx942", "gfx950"}
        for targets, part, fault in (
            (cdna, self.BLOCKS, "does not alternate"),
            (cdna, self.BLOCKS, "memory in a matrix phase"),
            (cdna, self.BLOCKS, "without raised priority"),
            ({"gfx1250"}, self.BLOCKS, "between signal and wait"),
            (TARGETS, self.BLOCKS, "vector instructions for"),
            ({"gfx950", "gfx1250"}, "MxScaled", "single bytes"),
            (TARGETS, "signed char", "integer sums"),
            (cdna, "QuantizeResult", "LDS clocks"),
        ):
            for target in set(targets).intersection(TARGETS):
                with self.subTest(fault, target=target):
                    self.assertIn(fault, self.faults_if_overlapping(target, part))

    def test_a_shuffle_of_a_fresh_product_breaks_two_rules(self):
        for target in TARGETS:
            edited = copy.copy(gemms(target, self.BLOCKS, overlapping=True)[0])
            index, product = next(x for x in enumerate(edited.main_loop) if x[1].matches(MATRIX))
            result = product.text.partition(",")[0].partition(" ")[2]
            edited.main_loop = [*edited.main_loop]
            edited.main_loop.insert(index + 1, Instruction(0, f"ds_bpermute_b32 v0, v0, {result}"))
            self.assertRegex("\n".join(faults(edited, schedules.RULES)), "shuffles .*\nawaits")


class Convolutions(unittest.TestCase):
    def test_registers_leave_a_simd_two_waves(self):
        for target in TARGETS:
            kinds = "ConvProblem Halo Banded Depthwise Window Direct Planar Pointwise Stem"
            for kind in kinds.split():
                for each in named(target, kind):
                    self.assertGreaterEqual(each.waves_per_simd, 2, each.kernel.name)

    def test_halo_kernels_read_ahead(self):
        for target in TARGETS:
            for each in named(target, "HaloSlots"):
                # The block of the most taps, whose first row and last have nothing behind them.
                block = max(each.blocks, key=lambda block: count(block.instructions, MATRIX))
                limits = [wait_limit(instruction, "ds") for instruction in block.instructions]
                self.assertGreater(sum(bool(limit) for limit in limits), 4, each.kernel.name)
                self.assertLessEqual(limits.count(0), 3, each.kernel.name)

    def test_the_next_patch_loads_through_the_arithmetic(self):
        for target in TARGETS:
            # Only a list of steps that outgrows the registers loads weights, and waits for them.
            for kind, waits in (("HaloWeightGradient", 0), ("PassThrough", 1)):
                kernels = named(target, kind, named(target, "HaloSlots"))
                self.assertTrue(kernels)
                for each in kernels:
                    loops = [
                        loop for loop in control_flow.loops(each.blocks) if count(loop, MATRIX)
                    ]
                    arithmetic = max((loop for loop in loops if not count(loop, BARRIER)), key=len)
                    found = [i for i in arithmetic if wait_limit(i, "load") is not None]
                    self.assertEqual(len(found), waits, each.kernel.name)


class FaultyKernels(unittest.TestCase):
    """The same rules, on kernels that were written to break them."""

    def test_each_fault_is_found(self):
        faulty = audit([Path(os.environ["COHORT_FAULTY"])], LLVM_BIN)
        cdna, gfx1250 = {"gfx942", "gfx950"}, {"gfx1250"}
        for name, fault, targets in (
            ("indexes_private_array", "bytes of scratch", TARGETS),
            ("spills_vector_registers", r"spills \d+ VGPRs", TARGETS),
            ("spills_scalar_registers", r"spills \d+ SGPRs", TARGETS),
            ("drains_its_loads", "drains its loads", TARGETS),
            ("drains_its_loads", "holds 2 of 8 blocks", TARGETS),
            ("loads_words", "1 narrow loads", TARGETS),
            ("has_a_descriptor_for_each_lane", "descriptor is in vector", TARGETS),
            ("passes_a_barrier_with_lds_pending", "LDS access may be pending", TARGETS),
            ("jumps_far_with_lds_pending", "LDS access may be pending", TARGETS),
            ("reads_an_unawaited_copy", "no wait between", TARGETS),
            ("stores_through_a_buffer", "scalar offset", cdna),
            ("stores_through_a_buffer", "past the bounds check", gfx1250),
            ("clamps_by_median", "erases NaN", TARGETS),
            ("has_scalar_scales", "not in a vector register", {"gfx950", "gfx1250"}),
            ("}, true>(int*", "reads LDS after writing it", TARGETS),
            ("}, false>(int*", "overwrites its one stage", TARGETS),
            ("broadcasts_a_high_half", "drop terms", {"gfx950"}),
            ("widens_a_middle_byte", "confuses", {"gfx950"}),
            ("rounds_in_the_matrix_unit", "miscompiled", gfx1250),
        ):
            for target in set(targets).intersection(TARGETS):
                with self.subTest(name, target=target):
                    (kernel,) = named(target, name, faulty)
                    self.assertRegex("\n".join(faults(kernel)), fault)


@unittest.skipUnless("gfx1250" in TARGETS, "gfx1250 is not built")
class FaultyAssembly(unittest.TestCase):
    """A sound compiler cannot be made to write these, so its assembly is edited."""

    def faults_after(self, pattern, replacement):
        compiler = [LLVM_BIN / "clang", "-xcl", "--target=amdgcn-amd-amdhsa", "-mcpu=gfx1250"]
        assembly = subprocess.check_output(
            [*compiler, "-nogpulib", "-O2", "-S", "-o-", "-"], input="kernel void k() {}", text=True
        )
        path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "edited.s"
        path.write_text(re.sub(pattern, replacement, assembly))
        return "\n".join(fault for each in audit([path], LLVM_BIN) for fault in faults(each))

    def faults_with(self, *lines):
        return self.faults_after("s_endpgm", "\n\t".join([*lines, "s_endpgm"]))

    def test_a_missing_entry_sequence(self):
        self.assertEqual(
            self.faults_after(r"\tglobal_(wb|prefetch).*", ""), "lacks the entry sequence"
        )

    def test_a_bank_that_is_left_one_instruction_early(self):
        high, read, low = "s_set_vgpr_msb 1", "v_mov_b32 v2, v14 /*v270*/", "s_set_vgpr_msb 0x100"
        self.assertEqual(self.faults_with(high, read, low), "")
        self.assertIn("wrong register bank", self.faults_with(high, low, read))

    def test_a_bank_that_is_set_through_the_mode(self):
        line = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 0x1001"
        self.assertIn("fault of the silicon", self.faults_with(line))
