"""What the tests share. They run on the emulator or on a GPU, whichever the library is for."""

import math
import re
import unittest

import torch
from cohort_torch import DEVICE_TYPE

HALF_TYPES = (torch.float16, torch.bfloat16)
needs_gpu = unittest.skipUnless(DEVICE_TYPE == "cuda", "needs a GPU")
needs_two_gpus = unittest.skipUnless(
    DEVICE_TYPE == "cuda" and torch.cuda.device_count() > 1, "needs two GPUs"
)


def random(*shape, dtype=torch.bfloat16):
    return torch.randn(shape).to(DEVICE_TYPE, dtype)


def leaves(*tensors):
    return [tensor.detach().requires_grad_() for tensor in tensors]


def differentiate(function, inputs, dy):
    """The result, and then the gradient of each input."""
    inputs = leaves(*inputs)
    result = function(*inputs)
    return [result.detach(), *torch.autograd.grad(result, inputs, dy)]


def comparable(tensor):
    return (tensor.view(torch.uint8) if tensor.itemsize == 1 else tensor).cpu()


class OperatorTest(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(1)
        torch.compiler.reset()

    def check_sums(self, function, reference, inputs, dy=None):
        """Compares a sum of products, and its gradients, with `reference` in fp64 on the CPU."""
        if dy is None:
            dy = random(*function(*inputs).shape, dtype=inputs[0].dtype)
        results = differentiate(function, inputs, dy)
        *wide, wide_dy = (tensor.cpu().double() for tensor in (*inputs, dy))
        exact = differentiate(reference, wide, wide_dy)
        sizes = differentiate(reference, [tensor.abs() for tensor in wide], wide_dy.abs())
        # No sum has more terms than an operand has elements.
        terms = max(tensor.numel() for tensor in (*inputs, dy))
        for index, (got, want, size) in enumerate(zip(results, exact, sizes, strict=True)):
            self.assertEqual((got.shape, got.dtype), (want.shape, dy.dtype))
            info = torch.finfo(got.dtype)
            rounding = info.eps / 2 * want.abs().clamp(min=info.tiny)
            allowed = rounding + (2 + math.sqrt(terms)) * 2**-23 * size
            wrong = ~((got.cpu().double() - want).abs() <= allowed)
            self.assertEqual(wrong.sum().item(), 0, f"wrong elements in result {index}")
        return results

    def assert_same(self, got, want):
        for one, other in zip(got, want, strict=True):
            self.assertEqual(one.dtype, other.dtype)
            torch.testing.assert_close(comparable(one), comparable(other), rtol=0, atol=0)

    def assert_refused(self, message, function, *args, **kwargs):
        with self.subTest(message), self.assertRaisesRegex(ValueError, re.escape(message)):
            function(*args, **kwargs)

    def check_replay(self, run, change_inputs):
        """A graph of `run` must follow its inputs. Work on any other stream would be left out."""
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            run()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            results = run()
        for _ in range(2):
            change_inputs()
            graph.replay()
            self.assert_same(results, run())

    def check_second_gpu(self, run, inputs):
        self.assert_same(run(*(tensor.to("cuda:1") for tensor in inputs)), run(*inputs))


def operator_calls(prefix, function):
    """Counts also the calls that an operator or a compiled graph makes."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        function()
    return sum(event.name.startswith(prefix) for event in profile.events())


def copies(function):
    return operator_calls("aten::copy_", function)
