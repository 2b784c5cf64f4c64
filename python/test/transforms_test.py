"""Second derivatives, torch.func, torch.export and FlopCounterMode, for every operator at once."""

import io
from dataclasses import dataclass
from functools import partial
from typing import Any

import cohort_torch as ct
import formats
import torch
from accuracy import plain_grouped_mm
from plain_moe import plain_moe
from support import OperatorTest, indices, leaves, random
from torch import nn
from torch.autograd import forward_ad
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

HALF = torch.float16


@dataclass
class Case:
    function: Any
    reference: Any
    inputs: list
    multiply_adds: int


def cases():
    def halves(*shapes):
        return [random(*shape, dtype=HALF) / 4 for shape in shapes]

    offs, settings = indices(5, 5, 24), {"stride": 2, "padding": 1, "groups": 2}
    ids = torch.randint(3, (10, 2), device=ct.DEVICE_TYPE)
    (up, up_values), (down, down_values) = formats.mx(3, 64, 32), formats.mx(3, 32, 32)
    grouped = partial(ct.grouped_mm, offs=offs), partial(plain_grouped_mm, offs=offs)
    return {
        "conv": Case(
            partial(ct.conv, **settings),
            partial(functional.conv2d, **settings),
            halves((2, 8, 7, 7), (6, 4, 3, 3), (6,)),
            2 * 6 * 16 * 4 * 9,
        ),
        "conv_transpose": Case(
            partial(ct.conv_transpose, **settings),
            partial(functional.conv_transpose1d, **settings),
            halves((2, 8, 7), (8, 3, 4)),
            2 * 8 * 7 * 3 * 4,
        ),
        "ragged rows": Case(*grouped, halves((24, 16), (3, 16, 8)), 24 * 16 * 8),
        "ragged depth": Case(*grouped, halves((16, 24), (24, 8)), 24 * 16 * 8),
        "masked": Case(
            partial(ct.masked_grouped_mm, counts=indices(8, 8)),
            torch.bmm,
            halves((2, 8, 16), (2, 16, 8)),
            2 * 8 * 16 * 8,
        ),
        "moe": Case(
            lambda x, weights, up, down: ct.moe(x, ids, weights, up, down),
            lambda x, weights, up, down: plain_moe(x, ids, weights, up, down),
            halves((10, 16), (10, 2), (3, 16, 16), (3, 16, 8)),
            10 * 2 * 3 * 16 * 8,
        ),
        "moe in mxfp4": Case(
            lambda x, weights: ct.moe(x, ids, weights, up, down),
            lambda x, weights: plain_moe(x, ids, weights, up_values, down_values),
            halves((10, 32), (10, 2)),
            10 * 2 * 3 * 32 * 32,
        ),
    }


def loss_of(function):
    return lambda *inputs: (function(*inputs).double() + 1).square().sum() / 2


def second_derivatives(function, inputs, directions):
    inputs = leaves(*inputs)
    first = torch.autograd.grad(loss_of(function)(*inputs), inputs, create_graph=True)
    return torch.autograd.grad(first, inputs, directions)


def func_grad(function, inputs, _):
    return torch.func.grad(loss_of(function), tuple(range(len(inputs))))(*inputs)


def func_vjp(function, inputs, _):
    result, pull_back = torch.func.vjp(function, *inputs)
    return pull_back(result)


def func_jvp(function, inputs, directions):
    return torch.func.jvp(function, tuple(inputs), tuple(directions))


def dual_numbers(function, inputs, directions):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(function(*map(forward_ad.make_dual, inputs, directions)))


def forward_over_reverse(function, inputs, directions):
    return func_jvp(lambda *all: func_grad(function, all, None), inputs, directions)[1]


class Wrapped(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


class TransformsTest(OperatorTest):
    def test_derivatives_of_every_kind(self):
        for name, case in cases().items():
            directions = [torch.randn_like(each) for each in case.inputs]
            wide = [[each.cpu().double() for each in part] for part in (case.inputs, directions)]
            for transform in (
                second_derivatives,
                func_grad,
                func_vjp,
                func_jvp,
                dual_numbers,
                forward_over_reverse,
            ):
                with self.subTest(name, transform=transform.__name__):
                    results = transform(case.function, case.inputs, directions)
                    self.assert_near(results, transform(case.reference, *wide), 8, eps=2**-11)

    def test_a_router_that_reads_the_tokens_counts_once(self):
        case = cases()["moe"]
        x, _, up, down = case.inputs

        def routed(layer):
            return lambda x, up, down: layer(x, x[:, :2], up, down)

        directions = [torch.randn_like(each) for each in (x, up, down)]
        wide = [[each.cpu().double() for each in part] for part in ((x, up, down), directions)]
        results = second_derivatives(routed(case.function), (x, up, down), directions)
        self.assert_near(results, second_derivatives(routed(case.reference), *wide), 8, eps=2**-11)

    def test_gradients_for_each_sample(self):
        case = cases()["conv"]

        def by_sample(function, x, weight):
            gradient = torch.func.grad(loss_of(lambda w, x: function(x[None], w)))
            return [torch.func.vmap(gradient, (None, 0))(weight, x)]

        wide = [each.cpu().double() for each in case.inputs[:2]]
        results = by_sample(case.function, *case.inputs[:2])
        self.assert_near(results, by_sample(case.reference, *wide), 4, eps=2**-11)

    def test_fake_quantize_passes_everything_through(self):
        x, direction = random(4, 128), random(4, 128)
        function = partial(ct.fake_quantize, dtype=torch.int8)
        self.assert_same(func_jvp(function, [x], [direction]), [function(x), direction])
        self.assert_same(func_vjp(function, [x], None), [function(x)])

    def test_exported_programs_survive_a_file(self):
        for name, case in cases().items():
            with self.subTest(name):
                file = io.BytesIO()
                torch.export.save(
                    torch.export.export(Wrapped(case.function), tuple(case.inputs)), file
                )
                program = torch.export.load(io.BytesIO(file.getvalue()))
                self.assertIn("torch.ops.cohort", str(program.run_decompositions()))
                self.assert_same([program.module()(*case.inputs)], [case.function(*case.inputs)])

    def test_flop_counts(self):
        for name, case in cases().items():
            with self.subTest(name):
                with FlopCounterMode(display=False) as forward:
                    case.function(*case.inputs)
                self.assertEqual(forward.get_total_flops(), 2 * case.multiply_adds)
                with FlopCounterMode(display=False) as both:
                    case.function(*leaves(*case.inputs)).sum().backward()
                # Quantized weights have no gradient, but their forward pass is repeated.
                self.assertEqual(both.get_total_flops(), 6 * case.multiply_adds)
        with FlopCounterMode(display=False) as counter:
            a, b = (
                ct.quantize(random(*shape), torch.float4_e2m1fn_x2, "per_32")
                for shape in ((8, 64), (1, 16, 64))
            )
            ct.grouped_mm(a, b.mT, indices(8))
        self.assertEqual(counter.get_total_flops(), 2 * 8 * 64 * 16)
