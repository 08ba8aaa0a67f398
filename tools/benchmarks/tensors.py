"""A case's inputs and mask for PyTorch, and the work that they stand for."""

from __future__ import annotations

from typing import Any

import torch

from .cases import Case

TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


def visible(case: Case, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns the first key that each query sees, and one past the last."""
    after = torch.arange(case.tokens - case.queries, case.tokens, device=device) + 1
    begin = (after - case.keys).clamp(min=0) if case.mask == "window" else torch.zeros_like(after)
    least_end = {"full": case.tokens, "decode": case.tokens, "prefix": case.keys}.get(case.mask, 0)
    return begin, after.clamp(min=least_end)


def count_flops(case: Case) -> int:
    begin, end = visible(case, torch.device("cpu"))
    products = 7 if case.backward else 2
    return 2 * products * case.dim * case.batch * case.heads * int((end - begin).sum())


def count_key_bytes(case: Case) -> int:
    """Returns the size of K and V together."""
    return 2 * int(TYPES[case.dtype].itemsize * torch.Size(case.key_shape).numel())


def random_inputs(case: Case, device: torch.device) -> list[torch.Tensor]:
    """Returns Q, K and V, then the output's gradient if there is a backward pass."""
    torch.manual_seed(0)
    shapes = [case.query_shape, case.key_shape, case.key_shape] + [case.query_shape] * case.backward
    return [torch.randn(shape, device=device).to(TYPES[case.dtype]) for shape in shapes]


def additive_mask(case: Case, device: torch.device) -> torch.Tensor:
    begin, end = visible(case, device)
    keys = torch.arange(case.tokens, device=device)
    return torch.where((begin[:, None] <= keys) & (keys < end[:, None]), 0.0, -torch.inf)


def torch_mask(case: Case, device: torch.device) -> dict[str, Any]:
    """Returns PyTorch's fastest form. It would turn a bool mask into floats in each call."""
    if case.mask in ("full", "decode"):
        return {}
    if case.mask == "causal" and case.queries == case.tokens:
        return {"is_causal": True}
    if case.mask == "causal" and device.type == "cuda":  # on a CPU, this builds a dense mask in each call
        from torch.nn.attention.bias import causal_lower_right  # here, since the import takes seconds

        return {"attn_mask": causal_lower_right(case.queries, case.tokens)}
    return {"attn_mask": additive_mask(case, device).to(TYPES[case.dtype])}
