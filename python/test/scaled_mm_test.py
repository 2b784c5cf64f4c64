from functools import partial
from itertools import product

import formats
import torch
from accuracy import plain_grouped_mm
from cohort_torch import (
    DEVICE_TYPE,
    dequantize,
    fp8_dtype,
    grouped_mm,
    masked_grouped_mm,
    quantize,
    quantize_transposed,
    repack,
)
from support import HALF_TYPES, OperatorTest, differentiate, indices, leaves, needs_gpu, random

FP4 = torch.float4_e2m1fn_x2
GROUPS, ROWS, N, K = 3, 48, 136, 256


def ends():
    return indices(17, 17, 45)


def as_b(weights):
    return tuple(each.mT for each in weights)


def mx_with_large_scales(*shape):
    """Scales above 2 take another path on sm_90."""
    (codes, scales), values = formats.mx(*shape)
    return (codes, scales + 6), values * 64


def weight_only_formats(dtype):
    return [
        formats.mx,
        mx_with_large_scales,
        formats.fp8,
        formats.int8,
        partial(formats.int4, dtype=dtype),
        partial(formats.int4, dtype=dtype, group=128, has_zeros=False),
    ]


class ScaledMmTest(OperatorTest):
    def test_takes_what_quantize_gives(self):
        fp8, e8m0 = fp8_dtype(), torch.float8_e8m0fnu
        x, w = random(ROWS, K), random(GROUPS, N, K)
        for of_a, of_b, layout in [
            ((fp8, "per_128"), (fp8, "per_block"), "row_major"),
            ((fp8, "per_128"), (fp8, "per_block"), "padded_columns"),
            ((fp8, "per_128", e8m0), (fp8, "per_128"), "column_major"),
            ((fp8, "per_row"), (fp8, "per_row"), "row_major"),
            ((torch.int8, "per_row"), (torch.int8, "per_row"), "row_major"),
            ((FP4, "per_32"), (FP4, "per_32"), "mx_shuffled"),
            ((torch.float8_e4m3fn, "per_32", e8m0), (FP4, "per_32"), "row_major"),
            ((torch.float8_e4m3fn, "per_32", e8m0),) * 2 + ("mx_n32k4",),
        ]:
            with self.subTest(a=of_a, b=of_b, layout=layout):
                a, b = (
                    quantize(x, *of_a, scale_layout=layout),
                    quantize(w, *of_b, scale_layout=layout),
                )
                values = [dequantize(*each, torch.float32, scale_layout=layout) for each in (a, b)]
                e = grouped_mm(a, b.mT, ends(), a_scale_layout=layout, b_scale_layout=layout)
                self.assert_near([e], [plain_grouped_mm(values[0], values[1].mT, ends())], 1)

    def test_masked_and_batched_forms(self):
        a, a_values = formats.fp8(GROUPS, 20, K, dtype=fp8_dtype(), group=(1, 128))
        b, b_values = formats.fp8(GROUPS, N, K, dtype=fp8_dtype())
        exact = a_values @ b_values.mT
        self.assert_near([grouped_mm(a, as_b(b))], [exact], 1)
        exact[0, 3:] = exact[1] = 0
        self.assert_near([masked_grouped_mm(a, as_b(b), indices(3, 0, 20))], [exact], 1)

    def test_scales_of_whole_rows_and_matrices_need_no_further_axes(self):
        (a, a_scales), a_values = formats.fp8(ROWS, K, dtype=fp8_dtype(), group=(1, K))
        (b, b_scales), b_values = formats.fp8(GROUPS, N, K, dtype=fp8_dtype(), group=(N, K))
        e = grouped_mm((a, a_scales.flatten()), (b.mT, b_scales.flatten()), ends())
        self.assert_near([e], [plain_grouped_mm(a_values, b_values.mT, ends())], 1)
        e = grouped_mm((a, a_scales[0, 0]), b.mT, ends())
        exact = plain_grouped_mm(a.double() * a_scales[0, 0], b.double().mT, ends())
        self.assert_near([e], [exact], 1)

    def test_weight_only_with_its_gradient(self):
        # Few rows stream the weights, and many take tiles.
        for dtype, factor in product(HALF_TYPES, (1, 40 if DEVICE_TYPE == "cuda" else 5)):
            for make in weight_only_formats(dtype):
                with self.subTest(dtype=dtype, format=make, rows=ROWS * factor):
                    weights, values = make(GROUPS, N, K)
                    x, de = (random(ROWS * factor, width, dtype=dtype) for width in (K, N))
                    offs = ends() * factor
                    exact = partial(plain_grouped_mm, b=values.mT, offs=offs)
                    self.assert_near(
                        differentiate(partial(grouped_mm, b=as_b(weights), offs=offs), [x], de),
                        differentiate(exact, [x.cpu().double()], de.cpu().double()),
                        2,
                        eps=torch.finfo(dtype).eps / 2,
                    )

    def test_weight_gradient_in_fp8(self):
        x, dy, offs = random(300, 64), random(300, 40), indices(130, 130, 290)
        a, b = (quantize_transposed(each, fp8_dtype(), offs) for each in (dy, x))
        exact = plain_grouped_mm(dy.double().mT, x.double(), offs)
        self.assert_near([grouped_mm(a, b.mT, offs)], [exact], 1, eps=2**-4)

    def test_repack_reads_each_checkpoint(self):
        def words(nibbles, axis, order=range(8)):
            parts = nibbles.movedim(axis, -1).unflatten(-1, (-1, 8))[..., list(order)]
            return (
                (parts << 4 * torch.arange(8, device=parts.device)).sum(-1).movedim(-1, axis).int()
            )

        plain, _ = formats.int4(2, 16, 128, dtype=torch.float16, group=64)
        codes, scales, zeros = plain
        nibbles, points = torch.stack([codes & 15, codes >> 4], -1).flatten(2).long(), zeros.long()
        awq = partial(words, axis=2, order=(0, 2, 4, 6, 1, 3, 5, 7))
        for name, stored in {
            "compressed_tensors": (words(nibbles, 2), scales, words(points, 1)),
            "awq": (awq(nibbles.mT), scales.mT, awq(points.mT)),
            "gptq": (words(nibbles.mT, 1), scales.mT, words(points.mT - 1, 2)),
            "gptq_v2": (words(nibbles.mT, 1), scales.mT, words(points.mT, 2)),
        }.items():
            self.assert_same(repack(*stored, name, 64), plain)
            self.assert_refused("scales.shape = ", repack, *stored, name, 32)
        self.assert_refused("activation_order", repack, *stored, name, 64, activation_order=True)
        self.check_operator(torch.ops.cohort.repack, *stored, name, 64)

    def test_codes_and_scales_have_no_derivatives(self):
        (codes, scales), _ = formats.fp8(GROUPS, N, K)
        e = grouped_mm(random(ROWS, K), as_b((codes, *leaves(scales))), ends())
        with self.assertRaisesRegex(NotImplementedError, "codes and scales"):
            e.sum().backward()

    def test_refusals(self):
        a, b = quantize(random(ROWS, K), fp8_dtype()), quantize(random(GROUPS, N, K), fp8_dtype())
        for message, operands in {
            "b.shape = [3, 136, 256]": (a, b),
            "a_scales.shape = [48, 3]": ((a.codes, a.scales.new_ones(ROWS, 3)), b.mT),
            "b_scales.shape = [2, 136, 2]": (a, (b.codes.mT, b.scales[1:].mT)),
            "a_scales = a tensor": ((random(ROWS, K), a.scales), b.mT),
            "b.dtype = Char": (a, quantize(random(GROUPS, N, K), torch.int8).mT),
            "b_scales.dtype = Half": (
                random(ROWS, K),
                as_b(formats.int4(GROUPS, N, K, dtype=torch.float16)[0]),
            ),
        }.items():
            self.assert_refused(message, grouped_mm, *operands, ends())

    def test_opcheck_autocast_and_compile(self):
        x, operator = random(ROWS, K), torch.ops.cohort.scaled_grouped_mm
        codes, scales, zeros = as_b(formats.int4(GROUPS, N, K)[0])
        self.check_operator(operator, *leaves(x), codes, ends(), None, scales, zeros)
        with torch.autocast(DEVICE_TYPE, torch.bfloat16):
            e = grouped_mm(x.float(), (codes, scales.float(), zeros), ends())
        self.assert_same([e], [grouped_mm(x, (codes, scales, zeros), ends())])

        b, dtype = quantize(random(GROUPS, N, K), fp8_dtype(), "per_block"), fp8_dtype()
        a = quantize(x, dtype)
        self.check_operator(operator, a.codes, b.codes.mT, ends(), a.scales, b.scales.mT)

        def layer(x, offs):
            return grouped_mm(quantize(x.relu(), dtype, scale_layout="padded_columns"), b.mT, offs)

        compiled = torch.compile(layer, fullgraph=True, dynamic=True)
        for rows in (50, 61):
            x = random(rows, K)
            self.assert_same([compiled(x, ends())], [layer(x, ends())])

    @needs_gpu
    def test_graph_capture(self):
        x, offs, dtype = random(ROWS, K), ends(), fp8_dtype()
        b = quantize(random(GROUPS, N, K), dtype, "per_block").mT
        self.check_replay(
            lambda: [grouped_mm(quantize(x, dtype), b, offs), grouped_mm(x, b, offs)],
            lambda: (x.normal_(), offs.sub_(3)),
        )
