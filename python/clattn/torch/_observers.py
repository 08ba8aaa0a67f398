"""Whether a call may go past PyTorch's dispatcher, which costs as much as a small kernel."""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .._library import UnsupportedError

_jit_trace = getattr(torch._C, "_get_tracing_state", lambda: None)  # TorchScript is on its way out


def _refuse_tangents(tensors: Iterable[Tensor]) -> None:
    if any(forward_ad.unpack_dual(tensor).tangent is not None for tensor in tensors):
        raise UnsupportedError("an argument has a tangent, but clattn has no forward-mode derivative")


def is_observed(values: Iterable[object]) -> bool:
    """Whether autograd, a compiler, a tracer, a transform or a subclass must see a call with these values."""
    if torch.compiler.is_compiling():
        return True
    tensors = [value for value in values if isinstance(value, Tensor)]
    if forward_ad._current_level >= 0:
        _refuse_tangents(tensors)
    differentiates = torch.is_grad_enabled()
    for tensor in tensors:
        if (
            type(tensor) not in (Tensor, torch.nn.Parameter)
            or tensor.is_meta
            or (differentiates and tensor.requires_grad)
        ):
            return True
    return bool(
        torch.overrides.has_torch_function(tensors)
        or torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or _jit_trace()
    )
