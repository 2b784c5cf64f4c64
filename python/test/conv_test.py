import itertools
from functools import partial

import torch
from cohort_torch import DEVICE_TYPE, conv, conv_transpose
from support import (
    HALF_TYPES,
    OperatorTest,
    channels_last,
    copies,
    differentiate,
    leaves,
    needs_gpu,
    needs_two_gpus,
    random,
)
from torch.nn import functional

GRADIENTS = (
    torch.ops.cohort.conv_input_gradient,
    torch.ops.cohort.conv_weight_gradient,
    torch.ops.cohort.conv_gradients,
)
# x's shape, the weight's, and the settings.
CASES = [
    ((2, 16, 19), (16, 1, 4), {"padding": 3, "groups": 16}),
    ((2, 6, 11), (10, 3, 3), {"stride": 3, "groups": 2}),
    ((2, 32, 9, 10), (32, 4, 3, 3), {"padding": 1, "groups": 8}),
    ((1, 8, 11, 9), (16, 1, 5, 3), {"stride": (2, 1), "padding": (2, 0), "groups": 8}),
    ((2, 24, 7, 8), (40, 24, 3, 2), {"dilation": (1, 3), "padding": (0, 2)}),
    ((3, 1, 1, 1), (1, 1, 1, 1), {}),
    ((1, 16, 4, 6, 7), (8, 8, 2, 3, 1), {"stride": (1, 2, 3), "padding": (1, 0, 2), "groups": 2}),
]
grouped = partial(conv, padding=1, groups=4)


def reference(x, weight, *bias, **settings):
    return getattr(functional, f"conv{weight.dim() - 2}d")(x, weight, *bias, **settings)


def operands(batch=2, size=6, dtype=torch.bfloat16):
    """x, the weight, the bias and dy for `grouped`."""
    x, dy = (channels_last(random(batch, 16, size, size, dtype=dtype)) for _ in range(2))
    return x, channels_last(random(16, 4, 3, 3, dtype=dtype)), random(16, dtype=dtype), dy


class ConvTest(OperatorTest):
    def check(self, inputs, dy=None, **settings):
        return self.check_sums(
            partial(conv, **settings), partial(reference, **settings), inputs, dy
        )

    def test_matches_pytorch(self):
        for case, dtype, has_bias, order in itertools.product(
            CASES, (*HALF_TYPES, torch.float32), (False, True), (channels_last, torch.clone)
        ):
            x, weight, settings = case
            with self.subTest(case=case, dtype=dtype, has_bias=has_bias, order=order):
                inputs = [order(random(*x, dtype=dtype)), random(*weight, dtype=dtype)]
                self.check(inputs + [random(weight[0], dtype=dtype)] * has_bias, **settings)

    def test_transposed_form(self):
        for (x, weight, settings), order in itertools.product(CASES, (channels_last, torch.clone)):
            extra = 1 if settings.get("stride") == 3 else 0
            both = {**settings, "output_padding": extra}
            stock = getattr(functional, f"conv_transpose{len(x) - 2}d")
            bias = random(weight[1] * settings.get("groups", 1))
            inputs = order(random(x[0], weight[0], *x[2:])), random(*weight), bias
            with self.subTest(x=x, order=order):
                self.check_sums(partial(conv_transpose, **both), partial(stock, **both), inputs)

    def test_padding_by_name_or_by_side_and_no_batch(self):
        x, weight = random(2, 6, 7, 9), random(6, 3, 4, 3)
        for padding in ("same", "valid"):
            self.check((x, weight), padding=padding, dilation=(1, 2), groups=2)
        self.check((x[0], weight), padding=1, groups=2)
        self.check_sums(
            partial(conv, padding=(3, 0, 0, 1), groups=2),
            lambda x, weight: functional.conv2d(functional.pad(x, (0, 1, 3, 0)), weight, groups=2),
            (x, weight),
        )

    @needs_gpu
    def test_follows_allow_tf32(self):
        x, weight = (
            random(*shape, dtype=torch.float32) for shape in ((8, 64, 20, 20), (64, 64, 3, 3))
        )
        exact = functional.conv2d(x.double(), weight.double())
        errors = []
        for is_allowed in (False, True):
            torch.backends.cudnn.allow_tf32 = is_allowed
            errors.append((conv(x, weight) - exact).norm() / exact.norm())
        self.assertLess(errors[0], 1e-6)
        self.assertTrue(torch.version.hip or 1e-4 < errors[1] < 1e-3, errors)

    def test_takes_any_strides(self):
        x, weight, bias, dy = operands()
        for name, inputs, gradient in [
            ("channels first", (x.contiguous(), weight.contiguous()), dy.contiguous()),
            ("some channels", (channels_last(random(2, 24, 6, 6))[:, 3:19], weight), dy),
            ("every other pixel", (channels_last(random(2, 16, 12, 6))[:, :, ::2], weight), dy),
            ("gaps in the weight", (x, random(16, 8, 3, 4)[:, ::2, :, 1:], random(32)[::2]), dy),
            ("broadcast", (x[:1].expand_as(x), weight[:1].expand_as(weight)), dy),
            ("the gradient of a sum", (x, weight, bias), random().expand_as(dy)),
        ]:
            with self.subTest(name):
                self.check(inputs, gradient, padding=1, groups=4)

    def test_empty_batch_gives_zero_gradients(self):
        *inputs, dy = operands(batch=0)
        self.check(inputs, dy, padding=1, groups=4)

    def test_results_have_the_inputs_format_and_nothing_is_copied(self):
        x, weight, _, dy = operands()
        for order, stored in itertools.product(
            (channels_last, torch.Tensor.contiguous), (weight, weight.contiguous())
        ):
            inputs, gradient = leaves(order(x), stored), order(dy)
            y = grouped(*inputs)
            self.assertEqual(copies(partial(grouped, *inputs)), 0)
            self.assertEqual(copies(partial(y.backward, gradient)), 0)
            self.assertEqual((y.stride(), inputs[0].grad.stride()), (gradient.stride(),) * 2)

    def test_a_plan_is_not_reused_for_another_alignment(self):
        x, weight, _, _ = operands()
        for skew in (0, 1, 4, 0):
            moved = random(x.numel() + skew)[skew:].as_strided(x.shape, x.stride()).copy_(x)
            self.check((moved, weight), padding=1, groups=4)

    def test_each_gradient_alone(self):
        *inputs, dy = operands()
        expected = differentiate(grouped, inputs, dy)[1:]
        for index in range(3):
            some = [each.detach().requires_grad_(i == index) for i, each in enumerate(inputs)]
            grouped(*some).backward(dy)
            self.assert_same([some[index].grad], [expected[index]])

    def test_autocast_computes_in_half_and_gives_float_gradients(self):
        for dtype in HALF_TYPES:
            *inputs, dy = operands(dtype=torch.float32)
            y, *gradients = differentiate(grouped, [x.to(dtype) for x in inputs], dy.to(dtype))
            results = differentiate(
                torch.autocast(DEVICE_TYPE, dtype)(grouped), inputs, dy.to(dtype)
            )
            self.assert_same(results, [y, *(gradient.float() for gradient in gradients)])

    def test_inference_mode(self):
        *inputs, _ = operands()
        with torch.inference_mode():
            y = grouped(*inputs)
        self.assert_same([y], [grouped(*inputs)])

    def test_refusals(self):
        x, weight, bias, dy = operands()
        refused = self.assert_refused
        refused("x.dtype = Double", grouped, x.double(), weight.double())
        refused("weight.dtype = Half", grouped, x, weight.half())
        refused("weight.device = meta", grouped, x, weight.to("meta"))
        refused("x.shape = [6, 6]", grouped, x[0, 0], weight)
        refused("weight.shape = [4, 3, 3]", grouped, x, weight[0])
        refused("padding = full", grouped, x, weight, padding="full")
        refused("stride = 2", grouped, x, weight, padding="same", stride=2)
        refused("bias.shape = [15]", grouped, x, weight, bias[1:])
        refused("bias.dtype = Float", grouped, x, weight, bias.float())
        refused("groups = 0", grouped, x, weight, groups=0)
        refused("groups = 3", grouped, x, weight, groups=3)
        refused("must have 4 channels for each of 2 groups", grouped, x, weight, groups=2)
        refused("stride = [1, 0]", grouped, x, weight, stride=(1, 0))
        refused("padding = [1, 1, 1]", grouped, x, weight, padding=(1, 1, 1))
        refused(
            "shape.height.filter = 3: the filter, which spans 9", grouped, x, weight, dilation=4
        )
        for gradient in GRADIENTS:
            refused("dy.shape = [2, 16, 6, 6]", gradient, dy, x, weight, groups=4)

    def test_opcheck(self):
        for x, weight, settings in (CASES[0], CASES[3], CASES[6]):
            inputs = channels_last(random(*x)), random(*weight), random(weight[0])
            self.check_operator(torch.ops.cohort.conv, *leaves(*inputs), **settings)
        x, weight, _, dy = operands()
        self.check_operator(
            torch.ops.cohort.conv, x.contiguous(), weight, groups=4, transposed=True
        )
        for gradient in GRADIENTS:
            self.check_operator(gradient, *leaves(dy, x, weight), padding=[1], groups=4)

    def test_compiles_once_for_all_sizes(self):
        def layer(x, weight):
            return grouped(x.relu(), weight).relu()

        compiled = torch.compile(layer, fullgraph=True, dynamic=True)
        for stance, batch, size in (("default", 2, 6), ("fail_on_recompile", 5, 9)):
            x, weight, _, dy = operands(batch, size)
            with torch.compiler.set_stance(stance):
                results = differentiate(compiled, (x, weight), dy)
            self.assert_same(results, differentiate(layer, (x, weight), dy))

    @needs_gpu
    def test_graph_capture(self):
        *inputs, dy = operands()
        self.check_replay(
            lambda: differentiate(grouped, inputs, dy),
            lambda: [tensor.normal_() for tensor in (*inputs, dy)],
        )

    @needs_two_gpus
    def test_runs_on_the_tensors_device(self):
        self.check_second_gpu(lambda *all: differentiate(grouped, all[:3], all[3]), operands())
