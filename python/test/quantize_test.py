import itertools

import torch
from cohort_torch import dequantize, fake_quantize, quantize
from support import (
    HALF_TYPES,
    OperatorTest,
    differentiate,
    indices,
    leaves,
    needs_gpu,
    needs_two_gpus,
    random,
)
from torch.nn import functional

FP8, FP4, E8M0 = torch.float8_e4m3fn, torch.float4_e2m1fn_x2, torch.float8_e8m0fnu
CODES = (FP8, torch.float8_e5m2, torch.float8_e4m3fnuz, torch.float8_e5m2fnuz, torch.int8)
GROUPS = {
    "per_32": (1, 32),
    "per_64": (1, 64),
    "per_128": (1, 128),
    "per_row": (1, 200),
    "per_block": (128, 128),
}


def largest_of_groups(x, group):
    return functional.max_pool2d(x.abs(), group, ceil_mode=True)


def spread(scales, group, x):
    """A scale for each element of x."""
    wide = scales.repeat_interleave(group[0], -2).repeat_interleave(group[1], -1)
    return wide[..., : x.shape[-2], : x.shape[-1]]


def reference(x, dtype, group):
    """The default recipe in PyTorch's arithmetic: codes, scales and the values that they mean."""
    x = x.cpu().float()
    largest = (torch.iinfo if dtype == torch.int8 else torch.finfo)(dtype).max
    scales = largest_of_groups(x, group) * (1 / torch.tensor(float(largest)))
    scaled = (x * spread(1 / scales, group, x)).clamp(-largest, largest)
    q = (scaled.round() if dtype == torch.int8 else scaled).to(dtype)
    return q, scales, q.float() * spread(scales, group, x)


class QuantizeTest(OperatorTest):
    def test_matches_pytorch_bit_for_bit(self):
        cases = [
            *itertools.product((*HALF_TYPES, torch.float32), CODES, ["per_128"]),
            *itertools.product([torch.bfloat16], [FP8], GROUPS),
        ]
        for value_type, dtype, grouping in cases:
            with self.subTest(value_type=value_type, dtype=dtype, grouping=grouping):
                x = random(2, 130 if grouping == "per_block" else 5, 200, dtype=value_type)
                q, scales = quantize(x, dtype, grouping)
                y = dequantize(q, scales, value_type, grouping)
                *expected, values = reference(x, dtype, GROUPS[grouping])
                self.assert_same([q, scales, y], [*expected, values.to(y.dtype)])
                self.assert_same([fake_quantize(x, dtype, grouping)], [y])

    def test_mx_formats(self):
        x = random(1, 6, 96, dtype=torch.float32)
        group, source = (1, 32), x.cpu()

        q, scales = quantize(x, FP8, "per_32", E8M0)
        powers = (largest_of_groups(source, group) / 448).log2().ceil().exp2()
        codes = (source / spread(powers, group, x)).to(FP8)
        self.assert_same([q, scales], [codes, powers.to(E8M0)])

        q, scales = quantize(x, FP4, "per_32")
        powers = (largest_of_groups(source, group) / 6).log2().ceil().exp2()
        scaled = source / spread(powers, group, x)
        grid = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
        nearest = (scaled.abs()[..., None] - grid).abs().argmin(-1)
        nibbles = (nearest + 8 * scaled.signbit()).to(torch.uint8)
        packed = (nibbles[..., ::2] + 16 * nibbles[..., 1::2]).view(FP4)
        self.assert_same([q, scales], [packed, powers.to(E8M0)])
        values = grid[nearest].copysign(source) * spread(powers, group, x)
        self.assert_same([dequantize(q, scales, x.dtype, "per_32")], [values])

    def test_column_layouts_are_strides(self):
        x = random(3, 6, 300)
        plain = quantize(x, FP8)
        for layout, pitch in (("column_major", 6), ("padded_columns", 8)):
            q, scales = quantize(x, FP8, scale_layout=layout)
            self.assertEqual(scales.stride(), (3 * pitch, 1, pitch))
            self.assert_same([q, scales], plain)
            self.assert_same([dequantize(q, scales, x.dtype)], [dequantize(*plain, x.dtype)])

    def test_mx_layouts_are_flat_and_must_be_named(self):
        x = random(3, 40, 160)
        plain = quantize(x, FP4, "per_32")
        for layout, count in (
            ("mx_shuffled", 3 * 256 * 8),
            ("aiter_mx_shuffled", 256 * 8),
            ("mx_n32k4", 3 * 64 * 8),
        ):
            q, scales = quantize(x, FP4, "per_32", scale_layout=layout)
            self.assertEqual(scales.shape, (count,))
            y = dequantize(q, scales, x.dtype, scale_layout=layout)
            self.assert_same([y], [dequantize(*plain, x.dtype)])
            self.assert_refused("unless their MX layout is named", dequantize, q, scales, x.dtype)
        tiles = scales.view(torch.uint8).view(3, 2, 2, 32, 4).transpose(2, 3).reshape(3, 64, 8)
        self.assert_same([tiles[:, :40, :5]], [plain.scales.view(torch.uint8)])

    def test_recipes(self):
        x = random(4, 128, dtype=torch.float32)
        source = x.cpu()
        amax = source.abs().amax(1, keepdim=True)
        scales = amax / 224
        self.assert_same(
            quantize(x, FP8, largest_code=224, divide=True), [(source / scales).to(FP8), scales]
        )
        bound = torch.ones(1, device=x.device)
        q, scales = quantize(x, torch.int8, amax_bound=bound, divide=True, truncate=True)
        self.assert_same([q], [(source / scales.cpu()).clamp(-127, 127).to(torch.int8)])
        self.assert_same([scales], [torch.ones(4, 1) / 127])
        self.assert_same([quantize(x, FP8, amax_floor=448).scales], [torch.ones(4, 1)])
        powers = quantize(x, FP8, scale_dtype=E8M0, rounding="down").scales
        self.assert_same([powers], [(amax.log2().floor() - 8).exp2().to(E8M0)])

    def test_live_rows_and_the_fused_activation(self):
        x = random(2, 5, 256)
        q, scales = quantize(x, torch.int8, live_rows=indices(2, 5))
        whole = quantize(x, torch.int8)
        whole.codes[0, 2:] = whole.scales[0, 2:] = 0
        self.assert_same([q, scales], whole)
        y = dequantize(*quantize(x, torch.int8, gated_silu=True), x.dtype)
        gates, values = x.double().chunk(2, -1)
        self.assert_near([y], [functional.silu(gates) * values], 2, eps=2**-7)

    def test_takes_any_strides(self):
        x = random(64, 6).mT
        for dtype in (FP8, FP4):
            q, scales = quantize(x, dtype, "per_32")
            self.assert_same([q, scales], quantize(x.contiguous(), dtype, "per_32"))
            y = dequantize(q, scales, x.dtype, "per_32")
            self.assert_same([dequantize(q[::2], scales[::2], x.dtype, "per_32")], [y[::2]])

    def test_vectors_and_empty_tensors(self):
        for shape, scales in (((130,), (2,)), ((0, 130), (0, 2)), ((3, 0), (3, 0))):
            self.assertEqual(quantize(random(*shape), FP8)[1].shape, scales)
            self.assertEqual(fake_quantize(random(*shape), FP8).shape, shape)

    def test_only_fake_quantize_passes_a_gradient(self):
        x, dy = random(4, 128), random(4, 128)
        results = differentiate(lambda x: fake_quantize(x, FP8), [x], dy)
        self.assert_same(results, [fake_quantize(x, FP8), dy])
        q, scales = quantize(*leaves(x), FP8)
        self.assertFalse(q.requires_grad or scales.requires_grad)
        with self.assertRaisesRegex(RuntimeError, "dequantize.* not implemented"):
            dequantize(q, *leaves(scales), x.dtype).backward(dy)

    def test_refusals(self):
        x = random(4, 128)
        q, scales = quantize(x, FP8)
        refused = self.assert_refused
        refused("x.dtype = Double", quantize, x.double(), FP8)
        refused("dtype = Int", quantize, x, torch.int32)
        refused("scale_dtype = Half", quantize, x, FP8, scale_dtype=torch.float16)
        refused("grouping = per_16", quantize, x, FP8, "per_16")
        refused("x.shape = [128]", quantize, x[0], FP8, "per_block")
        refused("must be even for fp4", quantize, x[:, 1:], FP4)
        refused("int8 takes fp32 scales", quantize, x, torch.int8, scale_dtype=E8M0)
        refused("must be [4, 4] for per_32", dequantize, q, scales, x.dtype, "per_32")
        refused("scales.device = meta", dequantize, q, scales.to("meta"), x.dtype)

    def test_opcheck(self):
        # opcheck does arithmetic on the results, which PyTorch lacks for the narrow floats.
        x = random(2, 3, 200)
        for grouping in ("per_32", "per_row", "per_block"):
            self.check_operator(
                torch.ops.cohort.quantize, x, torch.int8, grouping, None, "padded_columns"
            )
            codes = quantize(x, torch.int8, grouping)
            self.check_operator(torch.ops.cohort.dequantize, *codes, x.dtype, grouping)
        for dtype in (FP8, FP4):
            self.check_operator(torch.ops.cohort.fake_quantize, *leaves(x), dtype, "per_32")

    def test_compiles_once_for_all_sizes(self):
        def layer(x):
            q, scales = quantize(x.relu(), FP8)
            return q, scales, dequantize(q, scales, x.dtype), fake_quantize(x, FP4, "per_32")

        compiled = torch.compile(layer, fullgraph=True, dynamic=True)
        for stance, shape in (("default", (4, 256)), ("fail_on_recompile", (7, 300))):
            x = random(*shape)
            with torch.compiler.set_stance(stance):
                results = compiled(x)
            self.assert_same(results, layer(x))

    @needs_gpu
    def test_graph_capture(self):
        x = random(64, 256)
        self.check_replay(lambda: (*quantize(x, FP8), fake_quantize(x, FP8)), x.normal_)

    @needs_two_gpus
    def test_runs_on_the_tensors_device(self):
        self.check_second_gpu(lambda x: [fake_quantize(x, FP8)], [random(64, 256)])
