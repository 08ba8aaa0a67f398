"""The operators under torch.func's grad and vmap."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch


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


def transformable(operator: Any, save: Any, differentiate: Any) -> Callable[..., Any]:
    """The transforms cannot reach an operator's own formula, so under them it stands outside the operator."""
    torch.library.register_vmap(operator, _each_sample(operator))

    class Transformed(torch.autograd.Function):  # type: ignore[misc]
        generate_vmap_rule = True
        setup_context = staticmethod(save)
        backward = staticmethod(differentiate)

        @staticmethod
        def forward(*inputs: Any) -> Any:
            return operator(*inputs)

    def call(*inputs: Any) -> Any:
        is_transformed = not torch.compiler.is_compiling() and torch._C._are_functorch_transforms_active()
        return Transformed.apply(*inputs) if is_transformed else operator(*inputs)

    return call
