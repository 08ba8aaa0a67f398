#!/usr/bin/env python3
"""Trains a draft model as EAGLE-3 does: several steps ahead, each fed with the step before's own output.

At step s, position i stands for token i + s. It sees the first step's keys up to i, and its own key of each
later step. The texts repeat a few distinct tokens, so the draft has to look back for what came next.
"""

import torch
from torch import nn

from clattn.torch import attention

VOCABULARY, PERIOD, TOKENS, STEPS = 16, 8, 24, 4
HEADS, HEAD_DIM = 2, 64
WIDTH = HEADS * HEAD_DIM
TEXT = TOKENS + STEPS + 1


def attend(q: torch.Tensor, keys: list[torch.Tensor], values: list[torch.Tensor]) -> torch.Tensor:
    """The lists have a block for each step so far. Each block after the first costs one key a query."""
    k, v = torch.cat(keys, dim=1), torch.cat(values, dim=1)
    return attention(q, k, v, layout="bshd", causal=True, draft_steps=len(keys) - 1)


class Draft(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.target = nn.Embedding(VOCABULARY, WIDTH).requires_grad_(False)  # stands in for the large model
        self.embed = nn.Embedding(VOCABULARY, WIDTH)
        self.norm = nn.RMSNorm(WIDTH)
        self.qkv = nn.Linear(2 * WIDTH, 3 * WIDTH)
        self.out = nn.Linear(WIDTH, WIDTH)
        self.head = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, text: torch.Tensor) -> torch.Tensor:
        """Each step's loss."""
        hidden = self.target(text[:, :TOKENS])
        keys, values, losses = [], [], []
        for step in range(STEPS):
            known = torch.arange(TOKENS) + step + 1
            fused = self.qkv(torch.cat([self.norm(hidden), self.embed(text[:, known])], dim=-1))
            q, k, v = fused.unflatten(-1, (3, HEADS, HEAD_DIM)).unbind(2)
            keys.append(k)
            values.append(v)
            hidden = hidden + self.out(attend(q, keys, values).flatten(2))

            # Nothing predicts the first period.
            logits, labels = self.head(self.norm(hidden))[:, PERIOD:], text[:, known + 1][:, PERIOD:]
            losses.append(nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten()))
        return torch.stack(losses)


def random_texts(batch: int) -> torch.Tensor:
    return torch.rand(batch, VOCABULARY).argsort()[:, torch.arange(TEXT) % PERIOD]


def main() -> None:
    torch.manual_seed(0)
    draft = Draft()
    optimiser = torch.optim.Adam(draft.parameters(), lr=3e-3)
    for update in range(121):
        losses = draft(random_texts(8))
        optimiser.zero_grad()
        losses.sum().backward()
        optimiser.step()
        if update % 30 == 0:
            print(f"update {update:3}, loss at each step:", *(f"{loss:.2f}" for loss in losses.tolist()))


if __name__ == "__main__":
    main()
