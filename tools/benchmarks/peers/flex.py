"""PyTorch's FlexAttention, compiled for each case. On a CPU that needs a C++ compiler."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

from ..cases import Case
from . import Call


def compiled(
    q: Tensor, k: Tensor, v: Tensor, mask_mod: Callable[..., Any] | None, batch: int | None = None
) -> Call:
    torch.compiler.reset()  # after a few shapes, PyTorch would stop compiling
    blocks = mask_mod and create_block_mask(mask_mod, batch, None, q.shape[2], k.shape[2], device=q.device)
    attend = torch.compile(flex_attention, dynamic=False, fullgraph=True)
    return lambda: attend(q, k, v, block_mask=blocks)


def forms(case: Case, q: Tensor, k: Tensor, v: Tensor) -> Iterator[Call]:
    keys = case.keys
    masks: dict[str, Callable[..., Any]] = {
        "causal": lambda b, h, i, j: j <= i,
        "window": lambda b, h, i, j: (j <= i) & (i - j < keys),
        "prefix": lambda b, h, i, j: (j <= i) | (j < keys),
    }
    yield compiled(q, k, v, masks.get(case.mask))
