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


def indices(*values):
    return torch.tensor(values, dtype=torch.int32, device=DEVICE_TYPE)


def channels_last(tensor):
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1)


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
        torch.backends.cudnn.allow_tf32 = False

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

    def assert_near(self, got, want, roundings, eps=2**-8):
        """For results of several steps, each of which rounds."""
        for index, (one, other) in enumerate(zip(got, want, strict=True)):
            self.assertEqual(one.shape, other.shape)
            exact = other.detach().cpu().double()
            error = (one.detach().cpu().double() - exact).norm()
            self.assertLessEqual(error, roundings * eps * exact.norm(), f"result {index}")

    def assert_same(self, got, want):
        for one, other in zip(got, want, strict=True):
            self.assertEqual(one.dtype, other.dtype)
            torch.testing.assert_close(comparable(one), comparable(other), rtol=0, atol=0)

    def assert_refused(self, message, function, *args, **kwargs):
        with self.subTest(message), self.assertRaisesRegex(ValueError, re.escape(message)):
            function(*args, **kwargs)

    def check_operator(self, operator, *args, **kwargs):
        """opcheck's test of the schema does arithmetic, which PyTorch lacks for narrow floats."""
        tests = ["test_autograd_registration", "test_faketensor", "test_aot_dispatch_dynamic"]
        tensors = [each for each in (*args, *kwargs.values()) if torch.is_tensor(each)]
        if not any(each.itemsize == 1 and each.is_floating_point() for each in tensors):
            tests.append("test_schema")
        torch.library.opcheck(operator, args, kwargs, test_utils=tests)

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
