from functools import partial

import formats
import torch
from cohort_torch import DEVICE_TYPE, combine, dispatch, fp8_dtype, moe, route
from plain_moe import plain_moe
from support import (
    HALF_TYPES,
    OperatorTest,
    differentiate,
    indices,
    leaves,
    needs_gpu,
    operator_calls,
    random,
)

EXPERTS, HIDDEN, INNER = 4, 64, 32
# Up x, the activation and Down each round, and in the backward pass as many steps again.
ROUNDINGS = 4
MODELS = {
    "qwen3": {},
    "gemma": {"activation": "gelu_tanh"},
    "nemotron": {"activation": "relu2", "gates": "none"},
    "llama4": {"weight_on_input": True, "shared_experts": 1},
    "gpt_oss": {"activation": "swiglu_oai", "gates": "interleaved", "limit": 30.0},
}


def choices(tokens, experts=EXPERTS):
    """One id in six is out of range."""
    return torch.randint(-1, experts + 1, (tokens, 2), device=DEVICE_TYPE)


def operands(tokens=20, dtype=torch.bfloat16, gates="halves", shared_experts=0, **_):
    """The differentiable arguments, by name."""
    rows = INNER if gates == "none" else 2 * INNER
    count = EXPERTS + shared_experts
    named = {
        "x": random(tokens, HIDDEN, dtype=dtype),
        "router_weights": random(tokens, 2, dtype=torch.float32),
        "up": random(count, rows, HIDDEN, dtype=dtype) / 8,
        "down": random(count, HIDDEN, INNER, dtype=dtype) / 8,
        "up_bias": random(count, rows, dtype=dtype),
        "down_bias": random(count, HIDDEN, dtype=dtype),
    }
    if shared_experts:
        named["shared_weights"] = random(tokens, shared_experts, dtype=dtype)
    return named


def step(function, named, dy, **fixed):
    def call(*tensors):
        return function(**dict(zip(named, tensors, strict=True)), **fixed)

    return differentiate(call, named.values(), dy)


def exact_step(named, dy, **fixed):
    wide = {name: tensor.cpu().double() for name, tensor in named.items()}
    return step(plain_moe, wide, dy.cpu().double(), **fixed)


def transposed(named):
    return {**named, **{name: named[name].mT.contiguous().mT for name in ("up", "down")}}


class MoeTest(OperatorTest):
    def test_models_with_their_gradients_fused_and_in_steps(self):
        for name, options in MODELS.items():
            for dtype in HALF_TYPES:
                named, dy = operands(dtype=dtype, **options), random(20, HIDDEN, dtype=dtype)
                fixed = {"expert_ids": choices(20), **options}
                exact = exact_step(named, dy, **fixed)
                for stored in (named, transposed(named)):
                    with self.subTest(name, dtype=dtype, fused=stored is named):
                        results = step(moe, stored, dy, **fixed)
                        self.assert_near(results, exact, ROUNDINGS, torch.finfo(dtype).eps / 2)
                        self.assert_same([moe(**stored, **fixed)], results[:1])

    def test_clamps_hold_in_both_ways_to_run(self):
        named, options = operands(), {"activation": "swiglu_oai", "alpha": 0.5, "limit": 0.7}
        wide, ids = {name: each.cpu().double() for name, each in named.items()}, choices(20)
        for stored in (named, transposed(named)):
            y = moe(**stored, expert_ids=ids, **options)
            self.assert_near([y], [plain_moe(**wide, expert_ids=ids, **options)], ROUNDINGS)

    def test_training_takes_two_operators(self):
        run = partial(step, moe, operands(), random(20, HIDDEN), expert_ids=choices(20))
        self.assertEqual(
            operator_calls("cohort::moe_", run) - operator_calls("cohort::moe_b", run), 1
        )
        self.assertEqual(operator_calls("cohort::grouped_mm", run), 0)

    def test_every_weight_format_with_the_gradients_of_the_rest(self):
        bf16, f16 = torch.bfloat16, torch.float16
        for make, dtype, quantizes in [
            (formats.fp8, bf16, False),
            (formats.fp8, f16, None),
            (partial(formats.fp8, group=(1, 128)), bf16, False),
            (partial(formats.fp8, dtype=fp8_dtype()), bf16, None),
            (formats.mx, bf16, None),
            (formats.mx, bf16, True),
            (formats.mx, f16, None),
            (formats.int4, bf16, None),
            (partial(formats.int4, dtype=f16, group=64, has_zeros=False), f16, None),
        ]:
            for tokens in (1, 40):
                (up, up_values), (down, down_values) = make(3, 256, 128), make(3, 128, 128)
                named = {
                    "x": random(tokens, 128, dtype=dtype),
                    "router_weights": random(tokens, 2),
                    "up_bias": random(3, 256, dtype=dtype),
                }
                dy = random(tokens, 128, dtype=dtype)
                ids = torch.randint(3, (tokens, 2), device=DEVICE_TYPE, dtype=torch.int32)
                y, *gradients = step(
                    moe, named, dy, expert_ids=ids, up=up, down=down, quantize_activations=quantizes
                )
                exact = exact_step(named, dy, expert_ids=ids, up=up_values, down=down_values)
                is_fp8 = dtype == bf16 and (
                    quantizes
                    or (quantizes is None and up[0].itemsize == 1 and up[0].is_floating_point())
                )
                with self.subTest(format=make, dtype=dtype, tokens=tokens):
                    self.assert_near(
                        [y], exact[:1], 2 if is_fp8 else ROUNDINGS, 2**-4 if is_fp8 else 2**-8
                    )
                    self.assert_near(gradients, exact[1:], 2 * ROUNDINGS)

    def test_expert_map_no_weights_and_leading_axes(self):
        named = operands()
        del named["router_weights"]
        ids, dy = choices(20, 6), random(20, HIDDEN)
        fixed = {"router_weights": None, "expert_map": indices(3, -1, 0, 2, -1, 1)}
        results = step(moe, named, dy, expert_ids=ids, **fixed)
        self.assert_near(results, exact_step(named, dy, expert_ids=ids, **fixed), ROUNDINGS)
        named["x"] = named["x"].view(4, 5, HIDDEN)
        y = moe(**named, expert_ids=ids.view(4, 5, 2), **fixed)
        self.assert_same([y], [results[0].view(4, 5, HIDDEN)])

    def test_no_tokens_give_zero_gradients(self):
        for named in (operands(0), transposed(operands(0))):
            y, *gradients = step(moe, named, random(0, HIDDEN), expert_ids=choices(0))
            self.assertEqual(y.shape, (0, HIDDEN))
            self.assert_same(gradients, [torch.zeros_like(each) for each in named.values()])

    def test_autocast_computes_in_half_and_gives_float_gradients(self):
        named, dy, ids = operands(), random(20, HIDDEN), choices(20)
        y, *gradients = step(moe, named, dy, expert_ids=ids)
        wide = {name: tensor.float() for name, tensor in named.items()}
        results = step(torch.autocast(DEVICE_TYPE, torch.bfloat16)(moe), wide, dy, expert_ids=ids)
        self.assert_same(results, [y, *(each.float() for each in gradients)])

    def test_refusals(self):
        named = {**operands(), "expert_ids": choices(20)}
        (codes, scales), _ = formats.mx(EXPERTS, 2 * INNER, HIDDEN)
        down, _ = formats.mx(EXPERTS, HIDDEN, INNER)
        for message, changes in {
            "x.dtype = Float": {"x": named["x"].float()},
            "expert_ids.dtype = Float": {"expert_ids": named["router_weights"]},
            "expert_ids.shape = [19, 2]": {"expert_ids": choices(19)},
            "router_weights.shape = [20, 1]": {"router_weights": random(20, 1)},
            "up.dtype = Half": {"up": named["up"].half()},
            "up.shape = [4, 64, 64]": {"gates": "none"},
            "down.shape = [3, 64, 32]": {"down": named["down"][1:], "down_bias": None},
            "down_bias.shape = [4, 63]": {"down_bias": random(4, 63)},
            "activation = tanh": {"activation": "tanh"},
            "shared_experts = 5": {"shared_experts": 5},
            "limit = NaN, 0 or less": {"activation": "swiglu_oai", "limit": -1.0},
            "down.dtype = BFloat16": {"up": (codes, scales)},
            "up_scales.shape = [4, 3, 2]": {"up": (codes, scales[:, :3]), "down": down},
        }.items():
            self.assert_refused(message, moe, **{**named, **changes})

    def test_opcheck(self):
        ids = choices(20)
        for named in (operands(), transposed(operands())):
            x, weights, *rest = leaves(*named.values())
            self.check_operator(torch.ops.cohort.moe, x, ids, weights, *rest)
        for make in (formats.mx, formats.fp8):
            up, down = make(EXPERTS, 256, HIDDEN)[0], make(EXPERTS, HIDDEN, 128)[0]
            scales = {"up_scales": up[1], "down_scales": down[1]}
            self.check_operator(torch.ops.cohort.moe, x, ids, weights, up[0], down[0], **scales)

    def test_compiles_once_for_all_batches(self):
        compiled = torch.compile(moe, fullgraph=True, dynamic=True)
        for stance, tokens in (("default", 20), ("fail_on_recompile", 33)):
            arguments, ids = (operands(tokens), random(tokens, HIDDEN)), choices(tokens)
            with torch.compiler.set_stance(stance):
                results = step(compiled, *arguments, expert_ids=ids)
            self.assert_same(results, step(moe, *arguments, expert_ids=ids))

    @needs_gpu
    def test_graph_capture_follows_the_routing(self):
        for named in (operands(), transposed(operands())):
            dy, ids = random(20, HIDDEN), choices(20)
            self.check_replay(
                partial(step, moe, named, dy, expert_ids=ids), partial(ids.random_, -1, EXPERTS)
            )


class RoutingTest(OperatorTest):
    def test_rows_are_ordered_by_expert_and_token(self):
        routing = route(torch.tensor([[2, 0], [7, 2], [0, -1]], device=DEVICE_TYPE), 3)
        slot_rows = indices(2, 0, -1, 3, 1, -1).view(3, 2)
        self.assert_same(routing, [indices(2, 2, 4), indices(0, 2, 0, 1, -1, -1), slot_rows])

    def test_dispatch_and_combine_with_their_gradients(self):
        ids = choices(20)
        routing = route(ids, EXPERTS)
        a_rows, slot_rows = routing.a_rows.cpu().long(), routing.slot_rows.cpu().long()
        for dtype in (*HALF_TYPES, torch.float32):
            x, rows = random(20, 24, dtype=dtype), random(40, 24, dtype=dtype)
            self.check_sums(
                partial(dispatch, routing=routing),
                lambda x: x[a_rows] * (a_rows >= 0)[:, None],
                [x],
            )
            self.check_sums(
                lambda rows, weights: combine(rows, routing, weights),
                lambda rows, weights: (
                    rows[slot_rows] * (weights * (slot_rows >= 0))[..., None]
                ).sum(1),
                [rows, random(20, 2, dtype=dtype)],
            )
        operators = torch.ops.cohort
        self.check_operator(operators.route, ids, EXPERTS, None, 1)
        self.check_operator(operators.dispatch, *leaves(x), *routing[1:])
        self.check_operator(operators.combine, *leaves(rows), routing.slot_rows, *leaves(x[:, :2]))
