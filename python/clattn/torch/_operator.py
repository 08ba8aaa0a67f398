"""The operators clattn::attention and clattn::attention_backward."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _passes
from .._arrays import axes_of, empty, empty_like, lse_axes, wants_gradient
from .._library import UnsupportedError
from ._transforms import transformable

# Exported programs record these by position, so a new one goes at the end. The dispatcher drops trailing
# arguments that are not set, so the commonest come first.
OPTION_TYPES = {
    "causal": "bool",
    "scale": "float",
    "window": "SymInt",
    "layout": "str",
    "align": "str",
    "q_offset": "SymInt",
    "left_pad": "Tensor",
    "kv_lens": "Tensor",
    "q_lens": "Tensor",
    "mask": "Tensor",
    "bias": "Tensor",
    "sinks": "Tensor",
    "softcap": "float",
    "window_left": "SymInt",
    "window_right": "SymInt",
    "prefix": "Tensor",
    "keep_first": "SymInt",
    "chunk": "SymInt",
    "alibi": "Tensor",
    "dropout": "float",
    "seed": "Tensor",
    "cu_q": "Tensor",
    "cu_kv": "Tensor",
    "page_table": "Tensor",
    "ring": "bool",
    "draft_steps": "SymInt",
    "mask_fn": "str",
    "aux": "Tensor",
    "device": "str",
    "kernel": "str",
    "compute_dtype": "str",
    "bias_scales": "Tensor",
    "k_scale": "float",
    "v_scale": "float",
    "mask_mod": "str",  # its program, whose values are in aux
}
# PyTorch's compilers give arguments of these names meanings of their own.
_RENAMED = {"layout": "axis_order", "device": "device_selector", "kernel": "kernel_name"}
_OPTIONS = ", ".join(f"{kind}? {_RENAMED.get(name, name)}=None" for name, kind in OPTION_TYPES.items())

NOT_COMPUTED = "which clattn does not compute: detach it"

# The results that were not asked for are empty.
torch.library.define(
    "clattn::attention",
    f"(Tensor q, Tensor k, Tensor v, bool return_weights=False, {_OPTIONS})"
    " -> (Tensor out, Tensor lse, Tensor weights)",
    tags=torch.Tag.pt2_compliant_tag,
)
torch.library.define(
    "clattn::attention_backward",
    "(Tensor dout, Tensor? dlse, Tensor? dweights, Tensor q, Tensor k, Tensor v, Tensor out, Tensor lse, "
    f"bool with_dbias=False, {_OPTIONS}) -> (Tensor dq, Tensor dk, Tensor dv, Tensor dsinks, Tensor dbias)",
    tags=torch.Tag.pt2_compliant_tag,
)


def _named(values: Sequence[Any]) -> dict[str, Any]:
    return {name: value for name, value in zip(OPTION_TYPES, values, strict=False) if value is not None}


def _forward(
    q: Tensor, k: Tensor, v: Tensor, return_weights: bool = False, *values: Any
) -> tuple[Tensor, ...]:
    out, lse, weights = _passes.forward(q, k, v, _named(values), True, return_weights)
    return out, lse, empty(q, (0,)) if weights is None else weights


def empty_lse(rows: Tensor, axes: str) -> Tensor:
    return empty(rows, [rows.shape[axes.index(axis)] for axis in lse_axes(axes)], float32=True)


def _weights_shape(lse: Tensor, k: Tensor, options: Mapping[str, Any]) -> list[int]:
    def new_size() -> Any:
        return torch.library.get_ctx().new_dynamic_size()  # meta tensors have no such context

    rows = [len(options["cu_q"]) - 1, len(lse), new_size()] if "cu_q" in options else list(lse.shape)
    if "cu_kv" in options or "page_table" in options or options.get("ring"):
        return [*rows, new_size()]
    return [*rows, k.shape[axes_of("k", k, options.get("layout")).index("s")]]


def _fake_forward(
    q: Tensor, k: Tensor, v: Tensor, return_weights: bool = False, *values: Any
) -> tuple[Tensor, ...]:
    options = _named(values)
    lse = empty_lse(q, axes_of("q", q, options.get("layout"), "cu_q" in options))
    return (
        empty_like(q, v.shape[-1]),
        lse,
        empty(q, _weights_shape(lse, k, options) if return_weights else [0]),
    )


def _backward(dout: Tensor, dlse: Tensor | None, dweights: Tensor | None, *inputs: Any) -> tuple[Tensor, ...]:
    if dweights is not None and dweights.any():  # a compiled graph passes zeros for a result that is not used
        raise UnsupportedError("the loss depends on attention weights, which carry no gradient: detach them")
    q, k, v, out, lse = inputs[:5]
    gradients, dbias = _passes.backward(
        dout, dlse, q, k, v, out, lse, _named(inputs[6:]), False, any(inputs[5:6])
    )
    return tuple(empty(lse, (0,)) if gradient is None else gradient for gradient in (*gradients, dbias))


def _fake_backward(
    dout: Tensor, dlse: Tensor | None, dweights: Tensor | None, *inputs: Any
) -> tuple[Tensor, ...]:
    (q, k, v, _, lse), options = inputs[:5], _named(inputs[6:])
    dsinks = empty(lse, options["sinks"].shape if "sinks" in options else (0,))
    dbias = empty(options["bias"], options["bias"].shape) if any(inputs[5:6]) else empty(lse, (0,))
    return *(empty_like(tensor, tensor.shape[-1]) for tensor in (q, k, v)), dsinks, dbias


def _below_autograd(inputs: Sequence[Any]) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return torch.ops.clattn.attention.default(*inputs)


def _save(ctx: Any, inputs: Sequence[Any], results: Sequence[Tensor]) -> None:
    options, (out, lse, weights) = _named(inputs[4:]), results
    ctx.tensor_names = [name for name in options if OPTION_TYPES[name] == "Tensor"]
    ctx.save_for_backward(*inputs[:3], out, lse, *(options.pop(name) for name in ctx.tensor_names))
    ctx.options = options
    if len(inputs) < 4 or not inputs[3]:  # return_weights
        ctx.mark_non_differentiable(weights)
    ctx.set_materialize_grads(False)


def _differentiate(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
    wanted = [name for name, needed in zip(OPTION_TYPES, ctx.needs_input_grad[4:], strict=False) if needed]
    for name in wanted:
        if name not in ("sinks", "bias"):
            raise UnsupportedError(f"{name} requires a gradient, {NOT_COMPUTED}")
    q, k, v, out, lse, *tensors = ctx.saved_tensors
    options = {**ctx.options, **dict(zip(ctx.tensor_names, tensors, strict=True))}
    dout = torch.zeros_like(out) if gradients[0] is None else gradients[0]
    dq, dk, dv, dsinks, dbias = _call_backward(
        dout, *gradients[1:], q, k, v, out, lse, "bias" in wanted, *map(options.get, OPTION_TYPES)
    )
    of_options = {name: {"sinks": dsinks, "bias": dbias}[name].to(options[name].dtype) for name in wanted}
    return (dq, dk, dv, None, *map(of_options.get, OPTION_TYPES))[: len(ctx.needs_input_grad)]


# register_autograd would do, but for each call it takes time that is quadratic in the number of arguments.
class _Attention(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Any:
        results = _below_autograd(inputs)
        _save(ctx, inputs, results)
        return results

    backward = staticmethod(_differentiate)


def _with_autograd(*inputs: Any) -> Any:
    return _Attention.apply(*inputs) if any(map(wants_gradient, inputs)) else _below_autograd(inputs)


def _refuse_second_derivative(*_: Any) -> None:
    raise UnsupportedError("clattn's attention can be differentiated only once")


torch.library.impl("clattn::attention", "default", _forward)
torch.library.register_fake("clattn::attention", _fake_forward)
torch.library.impl("clattn::attention", "Autograd", _with_autograd)
torch.library.impl("clattn::attention_backward", "default", _backward)
torch.library.register_fake("clattn::attention_backward", _fake_backward)
torch.library.register_autograd("clattn::attention_backward", _refuse_second_derivative)
call_attention = transformable(torch.ops.clattn.attention.default, _save, _differentiate)
_call_backward = transformable(
    torch.ops.clattn.attention_backward.default, lambda *_: None, _refuse_second_derivative
)
