import itertools
from functools import partial

import torch
from accuracy import plain_grouped_mm
from cohort_torch import DEVICE_TYPE, grouped_mm, masked_grouped_mm
from support import (
    HALF_TYPES,
    OperatorTest,
    copies,
    differentiate,
    indices,
    leaves,
    needs_gpu,
    needs_two_gpus,
    random,
)


def matrices(*shape, transposed, dtype=torch.bfloat16):
    tensor = random(*shape, dtype=dtype)
    return tensor.mT.contiguous().mT if transposed else tensor


def operands(rows=48, dtype=torch.bfloat16):
    """Tokens, weights stored [groups, n, k], the ends and the result's gradient."""
    b = matrices(3, 32, 24, transposed=True, dtype=dtype)
    return random(rows, 32, dtype=dtype), b, indices(16, 24, rows), random(rows, 24, dtype=dtype)


def step(a, b, offs, de, function=grouped_mm):
    return differentiate(lambda a, b: function(a, b, offs), (a, b), de)


class GroupedMmTest(OperatorTest):
    def check(self, a, b, offs, de=None):
        reference = partial(plain_grouped_mm, offs=offs)
        return self.check_sums(partial(grouped_mm, offs=offs), reference, (a, b), de)

    def test_all_forms_in_every_layout(self):
        offs = indices(5, 5, 83, 90)  # An empty group, and 6 rows or depths that none uses.
        for dtype, a_transposed, b_transposed, (k, n) in itertools.product(
            (*HALF_TYPES, torch.float32), (False, True), (False, True), ((72, 40), (13, 7))
        ):
            a = partial(matrices, transposed=a_transposed, dtype=dtype)
            b = partial(matrices, transposed=b_transposed, dtype=dtype)
            with self.subTest(dtype=dtype, transposed=(a_transposed, b_transposed), k=k):
                self.check(a(96, k), b(4, k, n), offs)
                self.check(a(k, 96), b(96, n), offs)
                self.check(a(4, n, k), b(k, 96), offs)
                self.check(a(2, 19, k), b(2, k, n), None)

    def test_matches_torch_grouped_mm(self):
        a, b, offs, de = operands()
        for case in (
            (a, b, offs, de),
            (a.mT, de, offs, random(3, 32, 24)),
            (b.mT, a.mT, offs, de.mT.contiguous()),
            (a.view(3, 16, 32), b, None, de.view(3, 16, 24)),
        ):
            torch.testing.assert_close(step(*case), step(*case, torch._grouped_mm))

    def test_masked_rows_are_zero_and_reach_nothing(self):
        counts = indices(7, 0, 20, 99)
        is_used = torch.arange(20)[:, None] < counts.cpu()[:, None, None]
        a, b, de = random(4, 20, 40), matrices(4, 40, 24, transposed=True), random(4, 20, 24)
        masked = partial(masked_grouped_mm, counts=counts)
        expected = self.check_sums(masked, lambda a, b: (a * is_used) @ b, (a, b), de)
        a[0, 7:] = de[0, 7:] = torch.nan
        self.assert_same(differentiate(masked, (a, b), de), expected)
        self.check_operator(torch.ops.cohort.masked_grouped_mm, *leaves(a[2:], b[2:]), counts[2:])

    def test_fp32_keeps_every_bit_and_its_infinities(self):
        a, _, offs, _ = operands(dtype=torch.float32)
        a[0, 0] = torch.finfo(torch.float32).max
        a[1] *= torch.finfo(torch.float32).tiny
        identity = torch.eye(32, device=DEVICE_TYPE).expand(3, 32, 32)
        self.assert_same([grouped_mm(a, identity, offs)], [a])
        self.assert_same([grouped_mm(identity, a.mT, offs)], [a.mT])

        a, b, offs, _ = operands(dtype=torch.float32)
        a[1, 2], a[20, 3], b[2, 4, 5] = torch.inf, torch.nan, -torch.inf
        exact = plain_grouped_mm(a.cpu().double(), b.cpu().double(), offs)
        torch.testing.assert_close(grouped_mm(a, b, offs).cpu(), exact.float(), equal_nan=True)

        masked = partial(masked_grouped_mm, counts=indices(3, 0))
        is_used = torch.arange(5)[:, None] < torch.tensor([3, 0])[:, None, None]
        pair = random(2, 5, 9, dtype=torch.float32), random(2, 9, 7, dtype=torch.float32)
        self.check_sums(masked, lambda a, b: (a * is_used) @ b, pair)
        self.check_operator(torch.ops.cohort.grouped_mm, *leaves(*pair))

    def test_fp32_is_accurate_or_overflows(self):
        # The leading parts cancel, and the smaller ones alone pass the largest float.
        high, rest = 2.0**126, 2.0**117
        a = torch.tensor([high + rest, rest - high] * 16, device=DEVICE_TYPE)[None]
        result = grouped_mm(a, torch.ones(1, 32, 1, device=DEVICE_TYPE), indices(1))
        self.assertTrue(result == 32 * rest or not result.isfinite(), result)

    def test_takes_any_strides(self):
        a, b, offs, de = operands()
        self.check(random(48, 40)[:, 3:35], random(6, 24, 40)[::2, :, 8:].mT, offs)
        self.check(
            random(48, 64)[:, ::2], random(3, 32, 48)[..., ::2], offs.repeat_interleave(2)[::2]
        )
        self.check(a[:1].expand_as(a), b[:1].expand_as(b), offs)
        self.check(a, b[:, :1].expand_as(b), offs, random().expand_as(de))

    def test_sizes_of_zero_and_one(self):
        for dtype, m, k, n in itertools.product((torch.bfloat16, torch.float32), *[(0, 1, 8)] * 3):
            with self.subTest(dtype=dtype, m=m, k=k, n=n):
                a, b = random(m, k, dtype=dtype), random(2, k, n, dtype=dtype)
                self.check(a, b, indices(m // 2, m))
        self.assertEqual(grouped_mm(random(4, 8), random(0, 8, 8), indices()).abs().max(), 0)

    def test_unused_rows_reach_nothing(self):
        a, b, _, de = operands()
        expected = step(a, b, indices(16, 24, 41), de)
        a[41:] = de[41:] = torch.nan
        self.assert_same(step(a, b, indices(16, 24, 41), de), expected)

    def test_training_copies_nothing(self):
        a, b, offs, de = operands()
        for stored, use in ((b.mT, lambda w: w.mT), (b.contiguous(), lambda w: w)):
            x, w = leaves(a, stored)
            self.assertEqual(copies(partial(grouped_mm(x, use(w), offs).backward, de)), 0)
            self.assertIsNotNone(w.grad)
        self.assertEqual(copies(partial(grouped_mm, a.mT.contiguous().mT, b, offs)), 1)

    def test_second_derivative(self):
        a, b, offs, de = operands()

        def gradient_of_a(function, b, de):
            zeros = de.new_zeros(a.shape, requires_grad=True)
            return torch.autograd.grad(function(zeros, b, offs), zeros, de, create_graph=True)[0]

        self.check_sums(
            partial(gradient_of_a, grouped_mm), partial(gradient_of_a, plain_grouped_mm), (b, de)
        )

    def test_autocast_computes_in_half_and_gives_float_gradients(self):
        for dtype in HALF_TYPES:
            a, b, offs, de = operands(dtype=torch.float32)
            e, da, db = step(a.to(dtype), b.to(dtype), offs, de.to(dtype))
            function = torch.autocast(DEVICE_TYPE, dtype)(partial(grouped_mm))
            self.assert_same(step(a, b, offs, de.to(dtype), function), [e, da.float(), db.float()])

    def test_refusals(self):
        a, b, offs, _ = operands()
        refused = self.assert_refused
        refused("a.dtype = Double", grouped_mm, a.double(), b.double(), offs)
        refused("b.dtype = Half", grouped_mm, a, b.half(), offs)
        refused("offs.dtype = Long", grouped_mm, a, b, offs.long())
        refused("offs.device = meta", grouped_mm, a, b, offs.to("meta"))
        refused("a.shape = [1, 1, 48, 32]", grouped_mm, a[None, None], b, offs)
        refused("offs = None", grouped_mm, a, b)
        refused("offs = a tensor", grouped_mm, a.view(3, 16, 32), b, offs)
        refused("out_dtype = torch.float32", grouped_mm, a, b, offs, out_dtype=torch.float32)
        refused("b.shape = [24]", grouped_mm, a, b[0, 0], offs)
        refused("a row for each of a's 32 columns", grouped_mm, a, b.mT, offs)
        refused("an end for each of b's 3 groups", grouped_mm, a, b, offs[1:])
        refused("offs.shape = [1, 3]", grouped_mm, a, b, offs[None])

    def test_opcheck(self):
        a, b, offs, de = operands()
        for pair in ((a, b), (a, b.contiguous()), (a.mT, de), (b.mT, a.mT)):
            self.check_operator(torch.ops.cohort.grouped_mm, *leaves(*pair), offs)
        self.check_operator(torch.ops.cohort.grouped_mm, *leaves(b.mT, b))

    def test_compiles_once_for_all_row_counts(self):
        def layer(a, b, offs):
            return grouped_mm(a.relu(), b, offs).relu()

        compiled = torch.compile(layer, fullgraph=True, dynamic=True)
        for stance, rows in (("default", 48), ("fail_on_recompile", 77)):
            arguments = operands(rows)
            with torch.compiler.set_stance(stance):
                results = step(*arguments, compiled)
            self.assert_same(results, step(*arguments, layer))

    @needs_gpu
    def test_graph_capture_follows_the_ends(self):
        a, b, offs, de = operands()
        self.check_replay(lambda: step(a, b, offs, de), lambda: (a.normal_(), offs.sub_(3)))

    @needs_two_gpus
    def test_runs_on_the_tensors_device(self):
        self.check_second_gpu(step, operands())
