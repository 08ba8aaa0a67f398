"""The package's functions on arrays."""

from __future__ import annotations

from ctypes import byref, c_uint64
from typing import TYPE_CHECKING, Any, Literal, overload

from . import _options, _passes
from ._arguments import Arguments
from ._arrays import Array, Kind, is_tensor, refuse_gradients
from ._library import invoke, library
from ._mask_mod import traced
from ._options import Options, Rules
from ._passes import Gradients
from ._signatures import with_result_types

if TYPE_CHECKING:
    from typing_extensions import Unpack


@with_result_types
def attention(
    q: Array,
    k: Array,
    v: Array,
    *,
    return_lse: bool = False,
    return_weights: bool = False,
    **options: Unpack[Options],
) -> Any:
    """Returns softmax(scores over the visible keys) V.

    With `return_lse` or `return_weights`, the result is a tuple of only what was asked for, in a fixed order:
    (out, lse), (out, weights) or (out, lse, weights).

    q, k and v are NumPy arrays, PyTorch CPU tensors or PyOpenCL arrays, [batch, heads, sequence, dim] by
    default. The first axis or two may be missing, and k and v may have fewer heads than q. The results are of
    q's kind and type. Any other host array with __dlpack__ counts as NumPy's. If q is a tensor, this is
    `clattn.torch.attention`. PyOpenCL arrays are used in place, and the call only enqueues work on q's queue.

    Options, each of which None leaves unset:

        causal, align, q_offset       query i stands at i + q_offset, plus keys - queries unless align="start"
        window                        this many keys, the query's own included; implies causal
        window_left, window_right     in its place: distances, as FlashAttention's window_size
        prefix                        the first keys, which all queries see; implies causal
        keep_first, chunk             keys that outlast the window; blocks that attention stays within
        q_lens, kv_lens, left_pad     one integer, or one for each sequence
        scale, softcap                default dim ** -0.5, and none
        alibi, sinks                  one number for each query head
        mask, bias                    bool and float; they broadcast to [batch, heads, queries, keys]
        bias_scales                   one positive number for each query head, which multiplies the bias
        k_scale, v_scale              for k and v in float8_e4m3fn: a value is the stored one times its scale
        mask_mod                      FlexAttention's function of (b, h, q_idx, kv_idx)
        mask_fn, aux                  an OpenCL C expression of b, h, i, p, j and the integers aux
        cu_q, cu_kv                   offsets of packed sequences, in arrays of [tokens, heads, dim]
        page_table, ring              k and v are pools of pages, or rings
        dropout, seed, draft_steps    for training
        layout                        "bhsd" or "bshd"
        device, kernel                default: the best
        compute_dtype                 "f16" or "bf16" lets float32 inputs use a GPU's matrix unit
    """
    if is_tensor(q):
        from .torch import attention as on_tensors

        return on_tensors(q, k, v, return_lse=return_lse, return_weights=return_weights, **options)
    refuse_gradients({"k": k, "v": v, **options}, "but q is not a tensor, so the result can carry none")
    results = _passes.forward(q, k, v, traced(options), return_lse, return_weights)
    return _passes.requested(*results, return_lse, return_weights)


@overload
def attention_backward(
    dout: Array,
    q: Array,
    k: Array,
    v: Array,
    out: Array,
    lse: Array,
    *,
    dlse: Array | None = ...,
    merged: bool = ...,
    return_dbias: Literal[False] = ...,
    **options: Unpack[Options],
) -> Gradients: ...
@overload
def attention_backward(
    dout: Array,
    q: Array,
    k: Array,
    v: Array,
    out: Array,
    lse: Array,
    *,
    dlse: Array | None = ...,
    merged: bool = ...,
    return_dbias: Literal[True],
    **options: Unpack[Options],
) -> tuple[Gradients, Array]: ...
def attention_backward(
    dout: Array,
    q: Array,
    k: Array,
    v: Array,
    out: Array,
    lse: Array,
    *,
    dlse: Array | None = None,
    merged: bool = False,
    return_dbias: bool = False,
    **options: Unpack[Options],
) -> Any:
    """Returns the gradients of a loss, given those of `attention`'s out and lse and the same options.

    With `merged`, `out` and `lse` are results over more keys than k, and dq is these keys' share. With
    `return_dbias`, the result is (gradients, dbias), and dbias has the shape of the bias.
    """
    refuse_gradients(
        {"dout": dout, "dlse": dlse, "q": q, "k": k, "v": v, "out": out, "lse": lse, **options},
        "but attention_backward cannot be differentiated: use torch.no_grad()",
    )
    flags = _options.flag("merged", merged), _options.flag("return_dbias", return_dbias)
    gradients, dbias = _passes.backward(dout, dlse, q, k, v, out, lse, traced(options), *flags)
    return (gradients, dbias) if return_dbias else gradients


def merge(
    out_a: Kind,
    lse_a: Array,
    out_b: Array,
    lse_b: Array,
    *,
    layout: Literal["bhsd", "bshd"] | None = None,
    device: str | int | None = None,
) -> tuple[Kind, Kind]:
    """Combines the same queries' results over two disjoint sets of keys into (out, lse) over both.

    Give any sinks to one of the parts only. Packed results have the layout "bshd".
    """
    if is_tensor(out_a):
        from .torch import merge as on_tensors

        return on_tensors(out_a, lse_a, out_b, lse_b, layout=layout, device=device)
    refuse_gradients(
        {"lse_a": lse_a, "out_b": out_b, "lse_b": lse_b},
        "but out_a is not a tensor, so the result can carry none",
    )
    return _passes.merge(out_a, lse_a, out_b, lse_b, layout, device)


def count_pairs(q_len: int, kv_len: int, *, batch: int = 1, **rules: Unpack[Rules]) -> int:
    """Counts the pairs of a query and a key that the structured rules leave visible, for one head."""
    extents = {"batch": batch, "q_len": q_len, "kv_len": kv_len}
    arguments = Arguments(heads=1, **{name: _options.integer(name, n) for name, n in extents.items()})
    arguments.set_options(_options.given(rules, Rules.__optional_keys__))
    pairs = c_uint64()
    invoke(library.clattn_count_pairs, byref(arguments.args), byref(pairs))
    return pairs.value
