"""`attention` on tensors: from keywords to the operator's arguments."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from .. import _options, _passes
from .._arrays import adopt, check_is_tensor, check_on_host, refuse_gradients
from .._mask_mod import traced
from .._options import Options
from .._signatures import with_result_types
from ._observers import is_observed
from ._operator import NOT_COMPUTED, OPTION_TYPES, call_attention

if TYPE_CHECKING:
    from typing_extensions import Unpack

_CHECKS = {"bool": _options.flag, "float": _options.real, "SymInt": _options.integer, "str": _options.text}


def as_tensor(value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value
    if isinstance(value, np.ndarray):
        return _from_array(value)
    tensor = torch.tensor(value, device="cpu")
    if tensor.is_floating_point() and tensor.dtype != torch.float32:  # PyTorch's default type was changed
        return torch.tensor(value, dtype=torch.float32, device="cpu")
    return tensor


def _from_array(array: Any) -> Tensor:
    distinct = array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]
    copy = distinct.astype(np.float32 if array.dtype.char == "d" else array.dtype.type, order="C")
    if copy.dtype.name == "bfloat16":  # of ml_dtypes, which PyTorch does not know
        return torch.from_numpy(copy.view(np.int16)).view(torch.bfloat16).expand(array.shape)
    return torch.from_numpy(copy).expand(array.shape)


def _argument(name: str, value: Any) -> Any:
    """An option as the operator takes it."""
    kind = OPTION_TYPES[name]
    if name == "seed" and not isinstance(value, Tensor):
        seed = _options.seed(value)
        return torch.tensor(seed - 2**64 if seed >= 2**63 else seed, device="cpu")  # the same bits in int64
    if kind == "Tensor":
        return as_tensor(adopt(name, value))
    refuse_gradients({name: value}, NOT_COMPUTED)  # autograd will not see it
    if name == "device":
        return _options.selector(value)
    if torch.compiler.is_compiling() or isinstance(value, torch.SymInt | torch.SymFloat):
        return value  # a check would tie the graph to this value
    return _CHECKS[kind](name, value)  # the dispatcher's own errors are about its schema


def _call_operator(q: Tensor, k: Tensor, v: Tensor, return_weights: bool, options: Mapping[str, Any]) -> Any:
    for name, tensor in (("q", q), ("k", k), ("v", v)):
        check_is_tensor(name, tensor)
        if not tensor.is_meta:
            check_on_host(name, tensor)
    chosen = {name: _argument(name, value) for name, value in _options.given(options, OPTION_TYPES).items()}
    return call_attention(q, k, v, return_weights, *map(chosen.get, OPTION_TYPES))


@with_result_types
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    return_lse: bool = False,
    return_weights: bool = False,
    **options: Unpack[Options],
) -> Any:
    """`clattn.attention` as an operator: differentiable in q, k, v, bias and sinks, through out and lse.

    Dropout with no seed draws one from PyTorch's generator. The backward pass raises an error if
    the loss depends on the weights, or if the slopes require a gradient.
    """
    if options.get("dropout") and options.get("seed") is None:
        options["seed"] = torch.randint(2**63 - 1, (), device="cpu")
    plain = traced(options)
    if is_observed((q, k, v, *plain.values())):
        out, lse, weights = _call_operator(q, k, v, return_weights, plain)
    else:
        out, lse, weights = _passes.forward(q, k, v, plain, return_lse, return_weights)
    return _passes.requested(out, lse, weights, return_lse, return_weights)
