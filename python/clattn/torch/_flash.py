"""FlashAttention 2's signatures."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._library import UnsupportedError
from .._options import Options
from ._attention import attention


def translate(
    dropout_p: float,
    softmax_scale: float | None,
    causal: bool,
    window_size: Sequence[int],
    softcap: float,
    return_attn_probs: bool,
) -> Options:
    if return_attn_probs and dropout_p:
        raise UnsupportedError(
            "return_attn_probs with dropout asks for FlashAttention's internal scores: "
            "use clattn.torch.attention with return_weights"
        )
    left, right = window_size
    return {
        "layout": "bshd",
        "causal": causal,
        "scale": softmax_scale,
        "window_left": left if left >= 0 else None,
        "window_right": right if right >= 0 else None,
        "softcap": softcap or None,
        "dropout": dropout_p or None,
    }


def slopes_of_calls(alibi_slopes: Tensor | None, batch: int) -> Sequence[Tensor | None]:
    """A call has one slope for each head, so slopes that differ by sequence take a call for each."""
    if alibi_slopes is None or alibi_slopes.ndim != 2:
        return [alibi_slopes]
    if len(alibi_slopes) != batch:
        raise ValueError(f"alibi_slopes has {len(alibi_slopes)} rows, but there are {batch} sequences")
    return alibi_slopes.unbind() or [None]


def flash_lse(lse: Tensor) -> Tensor:
    return lse.masked_fill(lse == -math.inf, math.inf)


def _results(out: Tensor, lse: Tensor, return_attn_probs: bool) -> Any:
    if not return_attn_probs:
        return out
    return out, flash_lse(lse), out.new_empty(0)


def flash_attn_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> Any:
    """Attention on [batch, sequence, heads, dim], aligned to the end. It is always deterministic.

    `return_attn_probs` gives (out, lse, an empty tensor), with lse = +inf for a row that sees nothing.
    """
    if q.ndim != 4:
        raise ValueError(f"q has the shape {tuple(q.shape)}, but must be [batch, sequence, heads, dim]")
    options = translate(dropout_p, softmax_scale, causal, window_size, softcap, return_attn_probs)

    def attend(q: Tensor, k: Tensor, v: Tensor, slopes: Tensor | None) -> Any:
        options["alibi"] = slopes
        return attention(q, k, v, return_lse=True, **options)

    slopes = slopes_of_calls(alibi_slopes, len(q))
    if len(slopes) == 1:
        out, lse = attend(q, k, v, slopes[0])
    else:
        parts = [attend(*one) for one in zip(q.split(1), k.split(1), v.split(1), slopes, strict=True)]
        out, lse = (torch.cat(results) for results in zip(*parts, strict=True))
    return _results(out, lse, return_attn_probs)


def _check_longest(name: str, bound: int, offsets: Tensor) -> None:
    if torch.compiler.is_compiling() or len(offsets) < 2:  # a graph cannot read the offsets
        return
    longest = int(offsets.diff().max())
    if longest > bound:
        raise ValueError(f"{name} is {bound}, but a sequence has {longest} tokens")


def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    block_table: Tensor | None = None,
) -> Any:
    """`flash_attn_func` on packed sequences, [tokens, heads, dim].

    With `block_table`, k and v are [pages, page size, heads, dim], and there is no backward pass.
    """
    _check_longest("max_seqlen_q", max_seqlen_q, cu_seqlens_q)
    _check_longest("max_seqlen_k", max_seqlen_k, cu_seqlens_k)
    options = translate(dropout_p, softmax_scale, causal, window_size, softcap, return_attn_probs)

    def attend(first: int, end: int | None, slopes: Tensor | None) -> Any:
        """Attends for those sequences. The others' tokens get out = 0 and lse = -inf."""
        offsets = slice(first, None if end is None else end + 1)
        options["alibi"], options["cu_q"] = slopes, cu_seqlens_q[offsets]
        if block_table is None:
            options["cu_kv"] = cu_seqlens_k[offsets]
        else:
            options["page_table"], options["kv_lens"] = block_table[first:end], cu_seqlens_k[offsets].diff()
        return attention(q, k, v, return_lse=True, **options)

    first, *others = slopes_of_calls(alibi_slopes, len(cu_seqlens_q) - 1)
    out, lse = attend(0, 1 if others else None, first)
    for n, slopes in enumerate(others, 1):
        own_out, own_lse = attend(n, n + 1, slopes)
        out, lse = out + own_out, torch.maximum(lse, own_lse)
    return _results(out, lse, return_attn_probs)


def _unpack(name: str, packed: Tensor, count: int) -> Any:
    if packed.ndim < 4 or packed.shape[-3] != count:
        raise ValueError(f"{name} has the shape {tuple(packed.shape)}, but must end in [{count}, heads, dim]")
    return packed.unbind(-3)


def flash_attn_qkvpacked_func(qkv: Tensor, *args: Any, **kwargs: Any) -> Any:
    """`flash_attn_func` on [batch, sequence, 3, heads, dim]."""
    return flash_attn_func(*_unpack("qkv", qkv, 3), *args, **kwargs)


def flash_attn_kvpacked_func(q: Tensor, kv: Tensor, *args: Any, **kwargs: Any) -> Any:
    """`flash_attn_func` with K and V in [batch, sequence, 2, heads, dim]."""
    return flash_attn_func(q, *_unpack("kv", kv, 2), *args, **kwargs)


def flash_attn_varlen_qkvpacked_func(
    qkv: Tensor, cu_seqlens: Tensor, max_seqlen: int, *args: Any, **kwargs: Any
) -> Any:
    """`flash_attn_varlen_func` on [tokens, 3, heads, dim]."""
    q, k, v = _unpack("qkv", qkv, 3)
    return flash_attn_varlen_func(q, k, v, cu_seqlens, cu_seqlens, max_seqlen, max_seqlen, *args, **kwargs)


def flash_attn_varlen_kvpacked_func(q: Tensor, kv: Tensor, *args: Any, **kwargs: Any) -> Any:
    """`flash_attn_varlen_func` with K and V in [tokens, 2, heads, dim]."""
    return flash_attn_varlen_func(q, *_unpack("kv", kv, 2), *args, **kwargs)
