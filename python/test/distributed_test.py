"""Several processes against one: over gloo on the emulator, and over NCCL on GPUs."""

import copy
import os
import tempfile
from datetime import timedelta

import cohort_torch as ct
import torch
import torch.distributed as dist
from support import OperatorTest, differentiate, random
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel
from transformers.models.qwen3_moe import modeling_qwen3_moe as qwen

EXPERTS, HIDDEN, INNER, TOP_K = 8, 32, 16, 3
ON_GPU = ct.DEVICE_TYPE == "cuda"


def check_expert_parallel(test, rank, ranks):
    """The first rank brings no token. In the second round, the last rank's experts get none."""
    counts = [7 * (i + 1) if i or ranks == 1 else 0 for i in range(ranks)]
    tokens, local = sum(counts), EXPERTS // ranks
    for chosen in (EXPERTS, max(EXPERTS - local, TOP_K)):
        skew = 1 / torch.arange(1.0, chosen + 1).square()
        ids = skew.expand(tokens, -1).multinomial(TOP_K).to(ct.DEVICE_TYPE)
        ids[::5, 1] = -1
        x, dy = random(tokens, HIDDEN), random(tokens, HIDDEN)
        weights = random(tokens, TOP_K, dtype=torch.float32)
        stacks = [random(EXPERTS, 2 * INNER, HIDDEN) / 4, random(EXPERTS, HIDDEN, INNER) / 4]
        bias = random(EXPERTS, HIDDEN)
        whole = differentiate(
            lambda x, weights, up, down, bias, ids=ids: ct.moe(
                x, ids, weights, up, down, down_bias=bias
            ),
            [x, weights, *stacks, bias],
            dy,
        )
        own = slice(sum(counts[:rank]), sum(counts[: rank + 1]))
        held = slice(rank * local, (rank + 1) * local)
        layer = ct.ExpertParallel(*(each[held] for each in stacks), down_bias=bias[held])
        inputs = [each[own].requires_grad_() for each in (x, weights)]
        y = layer(inputs[0], ids[own], inputs[1])
        y.backward(dy[own])
        results = [y, *(each.grad for each in (*inputs, *layer.parameters()))]
        test.assert_near(
            results, [each[own] for each in whole[:3]] + [each[held] for each in whole[3:]], 2
        )


class Mixer(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(HIDDEN, HIDDEN, 3, padding="same", groups=HIDDEN)
        sizes = {"hidden_size": HIDDEN, "moe_intermediate_size": INNER, "num_experts": 4}
        config = qwen.Qwen3MoeConfig(**sizes, num_experts_per_tok=2, experts_implementation="eager")
        self.block = qwen.Qwen3MoeSparseMoeBlock(config)
        for parameter in self.parameters():
            nn.init.normal_(parameter, std=0.3)

    def forward(self, x):
        return self.block(self.conv(x).mT.contiguous()) + 1


def check_data_parallel(test, rank, ranks):
    model = Mixer().to(ct.DEVICE_TYPE, torch.bfloat16)
    test.assertEqual(ct.swap_layers(model), ["conv", "block.experts"])
    x = random(2 * ranks, HIDDEN, 9)
    replicated, sharded = copy.deepcopy(model), copy.deepcopy(model)
    mesh = init_device_mesh(ct.DEVICE_TYPE, (ranks,))
    for part in (sharded.conv, sharded.block.experts, sharded):
        fully_shard(part, mesh=mesh)
    model(x).float().square().mean().backward()
    for wrapped in (DistributedDataParallel(replicated), sharded):
        wrapped(x.chunk(ranks)[rank]).float().square().mean().backward()
        gradients = [each.grad for each in wrapped.parameters()]
        gradients = [each.full_tensor() if wrapped is sharded else each for each in gradients]
        test.assert_near(gradients, [each.grad for each in model.parameters()], 4)
        test.assertEqual([each.cohort_calls for each in ct.swap_report(wrapped).layers], [1, 1])


def run_rank(rank, ranks, folder, checks):
    if ON_GPU:
        torch.cuda.set_device(rank)
    backend, store = "nccl" if ON_GPU else "gloo", f"file://{folder}/store"
    dist.init_process_group(backend, store, timedelta(minutes=5), ranks, rank)
    for check in checks:
        torch.manual_seed(1)
        check(OperatorTest(), rank, ranks)
    dist.destroy_process_group()
    # The mesh keeps gloo's threads alive, and they abort if they free a tensor while Python ends.
    os._exit(0)


class DistributedTest(OperatorTest):
    def run_ranks(self, ranks, *checks):
        if ON_GPU and torch.cuda.device_count() < ranks:
            self.skipTest(f"needs {ranks} GPUs")
        with tempfile.TemporaryDirectory() as folder:
            torch.multiprocessing.spawn(run_rank, (ranks, folder, checks), ranks)

    def test_two_ranks_or_one_gpu(self):
        ranks = min(torch.cuda.device_count(), 2) if ON_GPU else 2
        self.run_ranks(ranks, check_expert_parallel, check_data_parallel)

    def test_four_ranks(self):
        self.run_ranks(4, check_expert_parallel)
