import copy
import io
import itertools
import time
from dataclasses import replace

import torch
import transformers
from accuracy import CheckedCalls, measure_accuracy
from cohort_torch import DEVICE_TYPE, restore_layers, swap_layers, swap_report
from step_time import CapturedStep, eager_step, milliseconds
from support import OperatorTest, channels_last, leaves, needs_gpu, operator_calls, random
from torch import nn
from torch.nn import functional
from torch.nn.utils import prune
from torch.utils._python_dispatch import TorchDispatchMode
from transformers.models.gpt_oss import modeling_gpt_oss as gpt_oss
from workloads import Workload, experts


def small_network():
    model = nn.Sequential(
        nn.Conv2d(8, 16, 1),
        nn.Conv2d(16, 16, 3, padding=1, groups=4),
        nn.ReLU(),
        nn.Conv2d(16, 16, 3, stride=2, groups=16, bias=False),
    ).to(DEVICE_TYPE, memory_format=torch.channels_last)
    x = random(2, 9, 9, 8, dtype=torch.float32).movedim(-1, 1)
    target = random(2, 16, 4, 4, dtype=torch.float32)
    return Workload(model, x, target, functional.mse_loss, autocast=True)


def with_swap(workload):
    swapped = replace(workload, model=copy.deepcopy(workload.model))
    swap_layers(swapped.model)
    return swapped


def cohort_calls(function, *args, **kwargs):
    with CheckedCalls() as calls:
        function(*args, **kwargs)
    assert all(error <= 2 for error in calls.errors), calls.errors
    return len(calls.errors)


class WrongWeightGradient(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if function.name() == "cohort::conv_gradients":
            return result[0], result[1] * 1.02
        return result


class SwapTest(OperatorTest):
    def test_takes_grouped_layers_and_keeps_their_results(self):
        class Subclass(nn.Conv2d):
            pass

        wanted = {
            "depthwise": nn.Conv1d(8, 8, 4, groups=8),
            "grouped": nn.Conv2d(48, 96, 3, groups=2),
            "video": nn.Conv3d(8, 8, 3, groups=2),
            "unaligned": nn.Conv2d(6, 6, 3, groups=6),
            "long": nn.Conv2d(8, 8, 9, padding=4, groups=8),
            "reflected": nn.Conv2d(8, 8, 3, padding=1, groups=8, padding_mode="reflect"),
            "same": nn.Conv2d(8, 8, (4, 3), padding="same", groups=8),
            "transposed": nn.ConvTranspose2d(8, 8, 3, stride=2, output_padding=1, groups=8),
            "normalized": nn.utils.parametrizations.weight_norm(nn.Conv1d(8, 8, 3, groups=2)),
        }
        others = {
            "dense": nn.Conv2d(8, 8, 1),
            "wide": nn.ConvTranspose2d(128, 128, 3, groups=2),
            "subclass": Subclass(8, 8, 3, groups=8),
        }
        model = nn.ModuleDict(wanted | others).to(DEVICE_TYPE, torch.bfloat16)
        inputs = {
            name: random(2, layer.in_channels, *(5 for _ in layer.kernel_size))
            for name, layer in wanted.items()
        }
        stock = {name: wanted[name](x) for name, x in inputs.items()}
        before = model.state_dict(keep_vars=True)
        self.assertEqual(swap_layers(model), list(wanted))
        self.assertEqual(swap_layers(model), [])
        self.assertEqual(list(map(id, before.values())), list(map(id, model.parameters())))
        for name, x in inputs.items():
            with self.subTest(name):
                for ordered in (x, channels_last(x), x[0]):
                    self.assertEqual(cohort_calls(wanted[name], ordered), 1)
                self.assert_near([wanted[name](x)], [stock[name]], 2)
        self.assertEqual(restore_layers(model), list(wanted))
        self.assert_same([wanted[name](x) for name, x in inputs.items()], stock.values())
        self.assertEqual(cohort_calls(wanted["normalized"], inputs["normalized"]), 0)
        torch.fx.symbolic_trace(nn.Sequential(wanted["grouped"]))

    def test_takes_wide_layers_only_in_nchw_or_as_the_first(self):
        for channels, in_channels_last in ((3, 1), (16, 0)):
            layer = nn.Conv2d(channels, 16, 3).to(DEVICE_TYPE, torch.bfloat16)
            x = random(2, channels, 9, 9)
            stock = layer(x)
            swap_layers(layer)
            self.assertEqual(cohort_calls(layer, x), 1)
            self.assertEqual(cohort_calls(layer, channels_last(x)), in_channels_last)
            self.assert_near([layer(x), layer(channels_last(x))], [stock, stock], 2)
            self.assertEqual(cohort_calls(layer.float(), x.float()), 0)

    def test_results_have_the_stock_layers_format(self):
        formats = (torch.contiguous_format, torch.channels_last)
        for of_x, of_weight, taps in itertools.product(formats, formats, (1, 3)):
            layer = nn.Conv2d(16, 16, taps, groups=4).to(DEVICE_TYPE, torch.bfloat16)
            layer, x = layer.to(memory_format=of_weight), random(2, 16, 5, 5).to(memory_format=of_x)
            stock = layer(x)
            swap_layers(layer)
            for _ in range(2):
                self.assertEqual(layer(x).stride(), stock.stride(), (of_x, of_weight, taps))

    def test_a_repeated_call_follows_every_change(self):
        stock = nn.Conv2d(8, 8, 3, padding=1, groups=4).to(DEVICE_TYPE, torch.bfloat16)
        swapped, x = copy.deepcopy(stock), random(2, 8, 9, 9)
        swap_layers(swapped)
        changes = [
            lambda layer: None,
            lambda layer: setattr(layer, "padding_mode", "reflect"),
            lambda layer: setattr(layer, "padding_mode", "zeros"),
            lambda layer: setattr(layer, "stride", [2, 1]),
            lambda layer: setattr(layer, "padding", (2, 0)),
            lambda layer: setattr(layer, "dilation", 2),
            lambda layer: setattr(layer, "bias", None),
            lambda layer: layer.to(memory_format=torch.channels_last),
            lambda layer: prune.identity(layer, "weight"),
        ]
        for change in changes:
            for layer in (stock, swapped):
                change(layer)
            for each in (x, x, x[0], x[0], channels_last(x), channels_last(x), x, x):
                self.assert_near([swapped(each)], [stock(each)], 2)
            self.assertEqual(swapped(x).stride(), stock(x).stride())
        self.assertEqual(swap_report(swapped).layers[0].cohort_calls, 9 * len(changes))
        restore_layers(swapped)
        self.assertEqual(vars(swapped).keys(), vars(stock).keys())

    def test_report_says_where_calls_ran_and_why(self):
        workload = with_swap(small_network())
        workload.backward()
        workload.model.double()(workload.x.double())
        self.assertEqual(
            str(swap_report(workload.model)).splitlines(),
            [
                "0  not swapped: its groups are wide, and it is 1x1 or transposed, "
                "where cuDNN is as fast",
                "1  1 on cohort; 1 on PyTorch: it computes in torch.float64",
                "3  1 on cohort; 1 on PyTorch: it computes in torch.float64",
                "2 of 3 layers are swapped. Their eager calls: 2 on cohort, 2 on PyTorch.",
            ],
        )

    def test_a_layer_that_is_never_called_is_not_taken(self):
        config = transformers.MambaConfig(vocab_size=8, hidden_size=8, num_hidden_layers=1)
        model = transformers.MambaModel(config)
        self.assertEqual(swap_layers(model), [])
        self.assertIn("MambaMixer does not call it", str(swap_report(model)))

    def test_other_models_with_the_same_configuration_stay_as_they_are(self):
        workload = experts(DEVICE_TYPE, small=True)
        config = workload.model.experts.config
        other = type(workload.model)(config).to(DEVICE_TYPE, torch.bfloat16)
        self.assertEqual(swap_layers(other), ["experts"])
        self.assertEqual(operator_calls("cohort::", workload.backward), 0)
        self.assertEqual(restore_layers(other), ["experts"])
        self.assertIs(other.experts.config, config)

    def test_an_unknown_activation_runs_between_the_products(self):
        workload = experts(DEVICE_TYPE, small=True)
        workload.model.experts.act_fn = nn.Hardswish()
        swapped = with_swap(workload)
        self.assertEqual(operator_calls("cohort::moe", swapped.backward), 0)
        accuracy = measure_accuracy(workload, swapped)
        self.assertTrue(accuracy.is_within_rounding(), accuracy)

    def test_swapped_model_can_be_saved(self):
        workload = with_swap(small_network())
        file = io.BytesIO()
        torch.save(workload.model, file)
        loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
        self.assertEqual(cohort_calls(replace(workload, model=loaded).backward), 6)

    def test_experts_with_bias_transposed_weights_and_other_ranks(self):
        config = gpt_oss.GptOssConfig(
            hidden_size=32,
            intermediate_size=24,
            num_local_experts=4,
            experts_implementation="eager",
        )
        layer = gpt_oss.GptOssExperts(config).to(DEVICE_TYPE, torch.float16)
        for parameter in layer.parameters():
            nn.init.normal_(parameter, std=0.2)
        x, dy = (random(20, 32, dtype=torch.float16) for _ in range(2))
        index = torch.rand(20, 5).argsort()[:, :2].to(DEVICE_TYPE)
        weights = random(20, 2, dtype=torch.float16)

        def results(layer, index, weights, dtype):
            inputs = leaves(x.to(dtype))
            y = layer(*inputs, index, weights.to(dtype))
            return [y, *torch.autograd.grad(y, [*inputs, *layer.parameters()], dy.to(dtype))]

        # Expert 4 is on another rank, so it must add as much as one with a weight of 0.
        here = index.clamp(max=3), weights * (index < 4)
        exact = results(copy.deepcopy(layer).float(), *here, torch.float32)
        self.assertEqual(swap_layers(layer), [""])
        self.assertGreaterEqual(cohort_calls(results, layer, index, weights, torch.float16), 6)
        for got, want in zip(results(layer, index, weights, torch.float16), exact, strict=True):
            self.assertLess((got - want).norm(), 2**-8 * want.norm())
        self.assertEqual(cohort_calls(layer.float(), x.float(), here[0], here[1].float()), 0)

    def test_step_is_within_rounding(self):
        for workload in (small_network(), experts(DEVICE_TYPE, small=True)):
            accuracy = measure_accuracy(workload, with_swap(workload))
            self.assertTrue(accuracy.is_within_rounding(), accuracy)

    def test_check_fails_on_a_small_fault_or_without_cohort(self):
        workload = small_network()
        self.assertFalse(measure_accuracy(workload, workload).is_within_rounding())
        with WrongWeightGradient():
            accuracy = measure_accuracy(workload, with_swap(workload))
        self.assertGreater(max(accuracy.call_errors), 2)
        self.assertFalse(accuracy.is_within_rounding())

    def test_swapped_models_compile_whole(self):
        planar = small_network()
        planar.x = planar.x.contiguous()
        planar.model.to(memory_format=torch.contiguous_format)

        def results(workload):
            return [workload.backward(), *(each.grad for each in workload.model.parameters())]

        for workload, calls in ((planar, 4), (experts(DEVICE_TYPE, small=True), 2)):
            swapped = with_swap(workload)
            compiled = replace(swapped, model=torch.compile(swapped.model, fullgraph=True))
            for result, expected in zip(results(compiled), results(swapped), strict=True):
                self.assertLess((result - expected).norm(), 2**-6 * expected.norm())
            self.assertEqual(operator_calls("cohort::", compiled.backward), calls)

    def test_planar_models_compile_for_any_size_and_under_vmap(self):
        model = nn.Sequential(
            nn.Conv2d(8, 16, 1, stride=2), nn.ReLU(), nn.Conv2d(16, 16, 3, 2, 1, groups=4)
        ).to(DEVICE_TYPE, torch.bfloat16)
        self.assertEqual(swap_layers(model), ["2"])

        def results(function, x):
            y = function(x)
            return y, *torch.autograd.grad(y.sum(), list(model.parameters()))

        compiled = torch.compile(model, fullgraph=True, dynamic=True)
        mapped = torch.compile(torch.vmap(model.forward), fullgraph=True)
        for function, x in (
            (compiled, random(2, 8, 11, 11)),
            (compiled, random(2, 8, 14, 14)),
            (lambda x: mapped(x[None])[0], random(2, 8, 11, 11)),
        ):
            for result, expected in zip(results(function, x), results(model, x), strict=True):
                self.assertLess((result - expected).norm(), 2**-6 * expected.norm())

    def test_timer_gives_each_step_its_own_time(self):
        slow, fast = milliseconds([lambda: time.sleep(0.02), lambda: None], DEVICE_TYPE, 3, 2)
        self.assertGreaterEqual(slow, 20)
        self.assertLess(fast, 20)

    def check_trains(self, prepare):
        for workload in (small_network(), experts(DEVICE_TYPE, small=True)):
            swapped = with_swap(workload)
            step = prepare(eager_step(swapped))
            before = torch.cat([each.detach().flatten() for each in swapped.model.parameters()])
            for _ in range(5):
                step()
            after = torch.cat([each.detach().flatten() for each in swapped.model.parameters()])
            self.assertTrue(after.isfinite().all() and (after != before).any())

    def test_eager_step_trains(self):
        self.check_trains(lambda step: step)

    @needs_gpu
    def test_captured_step_trains(self):
        self.check_trains(CapturedStep)
