"""The operator clattn::merge."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from .. import _options, _passes
from .._arrays import axes_of, check_is_tensor, empty_like, layout_of, lse_axes
from ._observers import is_observed
from ._operator import empty_lse
from ._transforms import transformable

torch.library.define(
    "clattn::merge",
    "(Tensor out_a, Tensor lse_a, Tensor out_b, Tensor lse_b, str? axis_order, str? device_selector)"
    " -> (Tensor out, Tensor lse)",
    tags=torch.Tag.pt2_compliant_tag,
)


def _fake_merge(
    out_a: Tensor, lse_a: Tensor, out_b: Tensor, lse_b: Tensor, layout: str | None, device: str | None
) -> tuple[Tensor, Tensor]:
    return empty_like(out_a, out_a.shape[-1]), empty_lse(out_a, axes_of("out_a", out_a, layout))


def _save(ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
    *parts, layout, _ = inputs
    axes = axes_of("out_a", parts[0], layout)
    ctx.transposed = axes[:-1] != lse_axes(axes)
    ctx.save_for_backward(*parts, *output)


def _differentiate(ctx: Any, dout: Tensor, dlse: Tensor) -> tuple[Tensor | None, ...]:
    def swapped(rows: Tensor) -> Tensor:
        """From lse's order of heads and queries to out's, or back."""
        return rows.mT if ctx.transposed else rows

    out_a, lse_a, out_b, lse_b, out, lse = ctx.saved_tensors
    gradients = []
    for part, part_lse in ((out_a, lse_a), (out_b, lse_b)):
        counts = part_lse.abs() < math.inf  # or it may hold anything
        share = torch.where(counts, torch.exp(part_lse - lse), 0)
        pull = swapped((dout.float() * (part.float() - out.float())).sum(-1))
        gradients.append((swapped(share)[..., None] * dout).to(part.dtype))
        gradients.append(torch.where(counts, share * (pull + dlse), 0))
    return *gradients, None, None


torch.library.impl("clattn::merge", "default", _passes.merge)
torch.library.register_fake("clattn::merge", _fake_merge)
torch.library.register_autograd("clattn::merge", _differentiate, setup_context=_save)
_call_merge = transformable(torch.ops.clattn.merge.default, _save, _differentiate)


def merge(
    out_a: Tensor,
    lse_a: Tensor,
    out_b: Tensor,
    lse_b: Tensor,
    *,
    layout: Literal["bhsd", "bshd"] | None = None,
    device: str | int | None = None,
) -> tuple[Tensor, Tensor]:
    """`clattn.merge` as an operator, differentiable in all four tensors."""
    parts = {"out_a": out_a, "lse_a": lse_a, "out_b": out_b, "lse_b": lse_b}
    if not is_observed(parts.values()):
        return _passes.merge(out_a, lse_a, out_b, lse_b, layout, device)
    for name, part in parts.items():
        check_is_tensor(name, part)
    out, lse = _call_merge(*parts.values(), layout_of(layout), _options.selector(device))
    return out, lse
