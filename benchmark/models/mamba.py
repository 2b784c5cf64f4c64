"""A Mamba-2 block in plain PyTorch (arXiv 2405.21060), with the scan as products over chunks."""

import torch
from torch import Tensor, nn
from torch.nn import functional

HEAD, CHUNK, TAPS = 64, 64, 4


def _decays(logs: Tensor) -> Tensor:
    """From running sums of log decay: how much of position j is left at i, for j <= i."""
    steps = torch.arange(logs.shape[-1], device=logs.device)
    spans = logs[..., :, None] - logs[..., None, :]
    return spans.masked_fill(steps[:, None] < steps, -torch.inf).exp()


def _scan(x: Tensor, log_decay: Tensor, b: Tensor, c: Tensor) -> Tensor:
    """x is [batch, length, heads, HEAD], and b and c are [batch, length, state]."""
    x, log_decay, b, c = (each.unflatten(1, (-1, CHUNK)) for each in (x, log_decay, b, c))
    x, logs = x.transpose(2, 3), log_decay.mT.cumsum(-1)
    within = (_decays(logs) * (c @ b.mT).unsqueeze(2)) @ x
    added = (x * (logs[..., -1:] - logs).exp().unsqueeze(-1)).mT @ b.unsqueeze(2)
    totals = logs[..., -1].mT.cumsum(-1)
    at_ends = torch.einsum("bhij,bjhpn->bihpn", _decays(totals), added)
    at_starts = functional.pad(at_ends[:, :-1], (0, 0, 0, 0, 0, 0, 1, 0))
    carried = (c.unsqueeze(2) @ at_starts.mT) * logs.exp().unsqueeze(-1)
    return (within + carried).transpose(2, 3).flatten(1, 2)


class MambaBlock(nn.Module):
    def __init__(self, width: int, state: int) -> None:
        super().__init__()
        self.inner, self.state, self.heads = 2 * width, state, 2 * width // HEAD
        mixed = self.inner + 2 * state
        self.in_proj = nn.Linear(width, self.inner + mixed + self.heads, bias=False)
        self.conv1d = nn.Conv1d(mixed, mixed, TAPS, padding=TAPS - 1, groups=mixed)
        self.log_rate = nn.Parameter(torch.rand(self.heads) - 2)
        self.norm = nn.RMSNorm(self.inner)
        self.out_proj = nn.Linear(self.inner, width, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        parts = self.inner, self.inner + 2 * self.state, self.heads
        gate, mixed, step = self.in_proj(tokens).split(parts, -1)
        mixed = functional.silu(self.conv1d(mixed.mT).mT[:, : tokens.shape[1]])
        x, b, c = mixed.split((self.inner, self.state, self.state), -1)
        x, step = x.unflatten(-1, (self.heads, HEAD)), functional.softplus(step)
        y = _scan(x * step.unsqueeze(-1), -self.log_rate.exp() * step, b, c) + x
        return self.out_proj(self.norm(y.flatten(2) * functional.silu(gate)))
