"""FlashAttention 2's function for decoding, which also writes to the cache."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._arrays import refuse_gradients
from ._attention import attention
from ._flash import flash_lse, slopes_of_calls, translate


def _rotate(x: Tensor, cos: Tensor, sin: Tensor, positions: Tensor, interleaved: bool) -> Tensor:
    pairs = cos.shape[-1]
    if cos.ndim != 2 or sin.shape != cos.shape or 2 * pairs > x.shape[-1]:
        raise ValueError(f"rotary_cos and rotary_sin must both be [positions, at most {x.shape[-1] // 2}]")
    _check_below(positions, len(cos), "the positions in rotary_cos")
    cos, sin = cos[positions, None].float(), sin[positions, None].float()
    turning = x[..., : 2 * pairs].float()
    a, b = (turning[..., ::2], turning[..., 1::2]) if interleaved else turning.chunk(2, -1)
    turned = torch.stack([a * cos - b * sin, a * sin + b * cos], -1 if interleaved else -2).flatten(-2)
    return torch.cat([turned.to(x.dtype), x[..., 2 * pairs :]], -1)


def _check_below(indices: Tensor, count: int, what: str) -> None:
    if torch.compiler.is_compiling():  # a graph cannot read them
        return
    outside = indices[(indices < 0) | (indices >= count)]
    if len(outside):
        raise ValueError(f"the call needs index {int(outside[0])} of {what}, of which there are {count}")


def _places(
    cache: Tensor, positions: Tensor, rows: Tensor, block_table: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Where the new tokens go, as indices of the cache's first two axes."""
    blocks, slots = cache.shape[:2]
    _check_below(
        positions, slots * (1 if block_table is None else block_table.shape[1]), "a sequence's slots"
    )
    if block_table is None:
        return rows[:, None], positions
    pages = block_table.gather(1, positions // slots).long()
    _check_below(pages, blocks, "the cache's pages")
    return pages, positions % slots


def _check_arguments(q: Tensor, given: dict[str, Any]) -> None:
    names = {name for name, value in given.items() if value is not None}
    if q.ndim != 4:
        raise ValueError(f"q has the shape {tuple(q.shape)}, but must be [batch, sequence, heads, dim]")
    needs = [("k", "v"), ("v", "k"), ("k", "cache_seqlens"), ("rotary_cos", "k")]
    for name, needed in [*needs, ("rotary_cos", "rotary_sin"), ("rotary_sin", "rotary_cos")]:
        if name in names and needed not in names:
            raise ValueError(f"{name} is given without {needed}")
    for name in ("cache_batch_idx", "cache_leftpad"):
        if name in names and "block_table" in names:
            raise ValueError(f"{name} is given beside block_table: give only one")
    for name in ("k", "v"):
        new, cache = given[name], given[f"{name}_cache"]
        if new is not None and (new.dtype, len(new), new.shape[2:]) != (cache.dtype, len(q), cache.shape[2:]):
            raise ValueError(
                f"{name} is {new.dtype} {tuple(new.shape)}, which does not suit q and {name}_cache"
            )
    refuse_gradients(
        {"q": q, **given}, "but flash_attn_with_kvcache has no backward pass: use torch.no_grad()"
    )


def flash_attn_with_kvcache(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    rotary_cos: Tensor | None = None,
    rotary_sin: Tensor | None = None,
    cache_seqlens: int | Tensor | None = None,
    cache_batch_idx: Tensor | None = None,
    cache_leftpad: Tensor | None = None,
    block_table: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    rotary_interleaved: bool = True,
    alibi_slopes: Tensor | None = None,
    num_splits: int = 0,
    return_softmax_lse: bool = False,
) -> Any:
    """Writes any k and v into the caches at `cache_seqlens`, and attends over the caches.

    `cache_seqlens` counts the left padding and not the new tokens. `num_splits` has no effect.
    """
    caches = {"k": k, "v": v, "k_cache": k_cache, "v_cache": v_cache, "cache_seqlens": cache_seqlens}
    tables = {"cache_batch_idx": cache_batch_idx, "cache_leftpad": cache_leftpad, "block_table": block_table}
    _check_arguments(q, {**caches, **tables, "rotary_cos": rotary_cos, "rotary_sin": rotary_sin})
    batch, options = len(q), translate(0, softmax_scale, causal, window_size, softcap, False)
    slopes = slopes_of_calls(alibi_slopes, batch)
    rows = torch.arange(batch) if cache_batch_idx is None else cache_batch_idx.long()
    if block_table is None:
        _check_below(rows, len(k_cache), "the cache's sequences")
    slots = k_cache.shape[1] * (1 if block_table is None else block_table.shape[1])
    ends = torch.as_tensor(slots if cache_seqlens is None else cache_seqlens).long().expand(batch)

    if k is not None and v is not None:
        positions = ends[:, None] + torch.arange(k.shape[1])
        places = _places(k_cache, positions, rows, block_table)
        if rotary_cos is not None and rotary_sin is not None:
            advances = causal or max(window_size) >= 0
            q_positions = ends[:, None] + torch.arange(q.shape[1]) * advances
            q = _rotate(q, rotary_cos, rotary_sin, q_positions, rotary_interleaved)
            k = _rotate(k, rotary_cos, rotary_sin, positions, rotary_interleaved)
        k_cache[places], v_cache[places] = k, v
        ends = ends + k.shape[1]

    def attend(own: slice, alibi: Tensor | None) -> Any:
        options["alibi"], options["kv_lens"], held = alibi, ends[own], own
        if block_table is not None or (cache_batch_idx is not None and cache_leftpad is None):
            options["page_table"] = (rows[:, None] if block_table is None else block_table)[own]
            held = slice(None)
        elif cache_batch_idx is not None:
            held = slice(int(rows[own]), int(rows[own]) + 1)
        if cache_leftpad is not None:
            options["left_pad"], options["kv_lens"] = cache_leftpad[own], ends[own] - cache_leftpad[own]
        return attention(q[own], k_cache[held], v_cache[held], return_lse=True, **options)

    # A sequence of the cache serves as one page, but pages have no left padding.
    if len(slopes) == 1 and (cache_batch_idx is None or cache_leftpad is None):
        out, lse = attend(slice(batch), slopes[0])
    else:
        parts = [attend(slice(n, n + 1), slopes[n % len(slopes)]) for n in range(batch)]
        out, lse = (torch.cat(results) for results in zip(*parts, strict=True))
    return (out, flash_lse(lse)) if return_softmax_lse else out
