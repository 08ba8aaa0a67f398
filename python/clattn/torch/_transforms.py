"""Attention under torch.func's grad and vmap."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _merge  # noqa: F401  (defines its operator)
from ._operator import differentiate, refuse_second_derivative, save_for_backward


def _each_sample(operator: Any) -> Any:
    """Any option may differ between the samples, so each takes a call of its own."""

    def rule(info: Any, axes: Sequence[int | None], *inputs: Any) -> Any:
        calls = [
            operator(
                *(x if axis is None else x.select(axis, n) for x, axis in zip(inputs, axes, strict=True))
            )
            for n in range(info.batch_size)
        ]
        results = tuple(torch.stack(parts) for parts in zip(*calls, strict=True))
        return results, (0,) * len(results)

    return rule


for _operator in (torch.ops.clattn.attention, torch.ops.clattn.attention_backward, torch.ops.clattn.merge):
    torch.library.register_vmap(_operator.default, _each_sample(_operator.default))


class _Backward(torch.autograd.Function):  # type: ignore[misc]
    generate_vmap_rule = True
    backward = staticmethod(refuse_second_derivative)

    @staticmethod
    def forward(*inputs: Any) -> Any:
        return torch.ops.clattn.attention_backward.default(*inputs)

    @staticmethod
    def setup_context(*_: Any) -> None:
        pass


class Transformed(torch.autograd.Function):  # type: ignore[misc]
    """The transforms cannot reach an operator's own formula, so this stands outside it."""

    generate_vmap_rule = True
    setup_context = staticmethod(save_for_backward)

    @staticmethod
    def forward(*inputs: Any) -> Any:
        return torch.ops.clattn.attention.default(*inputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        return differentiate(_Backward.apply, ctx, *gradients)
