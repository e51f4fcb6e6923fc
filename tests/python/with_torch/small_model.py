"""A model with tied, frozen and sometimes unused parameters, and its data."""

import torch
from torch import nn

MICROBATCHES = 5


class Model(nn.Module):
    def __init__(self, dropout=0.0):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.last = nn.Linear(7, 7), nn.Linear(7, 7)
        self.last.weight = self.first.weight
        self.frozen = nn.Linear(7, 7).requires_grad_(False)
        self.rare, self.unused = nn.Linear(7, 7), nn.Linear(2, 2)
        self.dropout = nn.Dropout(dropout)

    def forward(self, step, microbatch):
        inputs = torch.randn(3, 7, generator=torch.Generator().manual_seed(9 * step + microbatch))
        x = self.frozen(self.dropout(self.first(inputs.to(self.first.weight.dtype)).tanh()))
        x = self.rare(x) if (step % 2, microbatch) == (1, 3) else x
        return (self.last(x) - 1).square().mean()


def train(model, optimizer, steps, schedule=None, max_norm=None):
    for step in steps:
        is_weft = hasattr(optimizer, "microbatches")
        optimizer.zero_grad()
        for m in optimizer.microbatches(MICROBATCHES) if is_weft else range(MICROBATCHES):
            model(step, m).backward()
        if max_norm and not is_weft:
            nn.utils.clip_grad_norm_(model.parameters(), max_norm)
        optimizer.step()
        if schedule:
            schedule.step()
    return model


def assert_equal(one, other, tolerance=0):
    torch.testing.assert_close(one.state_dict(), other.state_dict(), rtol=0, atol=tolerance)
