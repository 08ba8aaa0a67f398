"""A Transformers cache whose keys and values stay on the device."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
import torch
from transformers import cache_utils

from ._cache import Cache, StoredType
from ._library import UnsupportedError
from ._options import Constants
from ._transformers_mask import Masking

_DTYPES = {torch.float32: "f32", torch.float16: "f16", torch.bfloat16: "bf16"}
_LEAST_CAPACITY = 256


def refuse(what: str) -> NoReturn:
    raise UnsupportedError(f"DeviceCache cannot serve {what}: use Transformers' own cache")


class Resident(torch.Tensor):  # type: ignore[misc]
    """Stands for all of a layer's keys or values, on their way from the cache to the attention function."""

    layer: DeviceLayer
    fresh: torch.Tensor  # this step's tokens

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, layer: DeviceLayer, fresh: torch.Tensor) -> Resident:
        batch, heads, _, dim = fresh.shape
        resident: Resident = torch.Tensor._make_wrapper_subclass(
            cls, (batch, heads, layer.slots, dim), dtype=fresh.dtype
        )
        resident.layer, resident.fresh = layer, fresh
        return resident

    def __repr__(self) -> str:
        return f"Resident{tuple(self.shape)}"

    @classmethod
    def __torch_dispatch__(cls, operator: Any, *_: Any, **__: Any) -> NoReturn:
        refuse(f'a model that computes with its cache ({operator}), or lacks attn_implementation="clattn"')


class Step(NamedTuple):
    """What a mask says of the new tokens."""

    rows: dict[str, Any]  # that are not padding, as left_pad and kv_lens
    is_causal: bool  # each sees just the keys that the cache helper would show it
    ends_in_padding: tuple[bool, ...]  # for each sequence


def _read_step(masking: Masking, lengths: Sequence[int], window: int | None, is_chunked: bool) -> Step:
    _, spans = masking.analyse()
    _, _, queries, keys = masking.shape
    slots = np.arange(keys - queries, keys)
    is_real = (spans.begin <= slots) & (slots < spans.end)  # padding does not see itself
    firsts, counts = is_real.argmax(1), is_real.sum(1)
    rows = np.arange(queries) - firsts[:, None]
    if not spans.exact.all() or (is_real != (rows >= 0) & (rows < counts[:, None])).any():
        refuse("a mask with holes, which is what padding on the right leads to")
    positions = np.array(lengths)[:, None] + rows
    behind = (
        positions if window is None else positions % window if is_chunked else positions.clip(max=window - 1)
    )
    is_causal = bool(((spans.begin == slots - behind) & (spans.end == slots + 1))[is_real].all())
    real = {"left_pad": Constants(firsts.tolist()), "kv_lens": Constants(counts.tolist())}
    return Step(real, is_causal, tuple((~is_real[:, -1] & (counts + lengths > 0)).tolist()))


class DeviceLayer(cache_utils.CacheLayerMixin):  # type: ignore[misc]
    is_croppable, supports_early_init = True, False

    def __init__(
        self, window: int | None, is_chunked: bool, rollback: int, kv_dtype: StoredType | None
    ) -> None:
        super().__init__()
        self.window, self.is_chunked, self.is_sliding = window, is_chunked, window is not None
        self.options: dict[str, Any] = {"kv_dtype": kv_dtype, "window": window, "rollback": rollback}
        self.options["chunk"] = window if is_chunked else None
        self.reset()

    def reset(self) -> None:
        self.cache: Cache | None = None
        self.spare: Cache | None = None
        self.slots = self.capacity = 0  # slots count the padding, as Transformers does
        self.is_stored = True
        self.ends_in_padding: tuple[bool, ...] = ()  # for each sequence

    def __deepcopy__(self, memo: Any) -> DeviceLayer:
        """This is how Transformers' users share a prompt between generations."""
        twin = copy.copy(self)
        twin.options = dict(self.options)
        twin.batch_repeat_interleave(1)
        return twin

    def lazy_initialization(self, *_: Any) -> None:
        """Only the attention function knows the heads of Q, so the memory waits for that."""

    def update(self, key_states: torch.Tensor, value_states: torch.Tensor, *_: Any, **__: Any) -> Any:
        if not self.is_stored:
            refuse("a step after one that failed, unless it is reset")
        self.slots += key_states.shape[2]
        self.is_stored = False
        return Resident(self, key_states), Resident(self, value_states)

    def get_mask_sizes(self, query_length: int) -> tuple[int, int]:
        return self.slots + query_length, 0

    def get_seq_length(self) -> int:
        return self.slots

    def get_max_length(self) -> int:
        return -1

    def _allocate(self, batch: int) -> Cache:
        return Cache(batch=batch, capacity=None if self.window else self.capacity, **self.options)

    def _move_padding(self, sources: Sequence[int]) -> None:
        self.ends_in_padding = tuple(self.ends_in_padding[source] for source in sources)

    def _gather(self, sources: Sequence[int]) -> None:
        """Moves to a new cache, whose sequence n is sources[n] of the old."""
        new = self._allocate(len(sources))
        if self.cache is not None:
            for sequence, source in enumerate(sources):
                new.copy(sequence, self.cache, source)
            self._move_padding(sources)
        self.cache, self.spare = new, None

    def prepare(
        self, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, masking: Masking, score: dict[str, Any]
    ) -> tuple[Cache, Step]:
        """Makes room for a step's tokens."""
        if self.is_stored:
            refuse("layers that share their keys")
        if self.cache is None:
            heads = {
                "heads": q.shape[1],
                "kv_heads": k.shape[1],
                "head_dim": k.shape[3],
                "value_dim": v.shape[3],
            }
            self.options |= heads | score | {"dtype": _DTYPES.get(k.dtype, str(k.dtype))}
        if self.cache is None or (self.slots > self.capacity and not self.window):
            self.capacity = max(_LEAST_CAPACITY, self.slots + self.slots // 2)
            self._gather(range(len(q)))
        assert self.cache is not None
        key = (tuple(self.cache.lengths), self.window, self.is_chunked)
        if key not in masking.found:
            masking.found[key] = _read_step(masking, *key)
        self.ends_in_padding = masking.found[key].ends_in_padding
        return self.cache, masking.found[key]

    def crop(self, tokens_to_remove: int) -> None:
        if tokens_to_remove > 0:
            raise ValueError(
                f"crop takes the negative of the number of tokens to remove, but got {tokens_to_remove}"
            )
        count = min(-int(tokens_to_remove), self.slots)
        if count and any(self.ends_in_padding):
            refuse("cropping after padding on the right")
        if self.cache is not None:
            for sequence, length in enumerate(self.cache.lengths):
                self.cache.rollback(sequence, min(count, length))
        self.slots -= count

    def reorder_cache(self, beam_idx: torch.Tensor) -> None:
        """In place, so that a beam which keeps its place is not copied. A cycle goes by way of a spare."""
        cache = self.cache
        if cache is None or len(beam_idx) != len(cache.lengths):
            self.batch_select_indices(beam_idx)
            return
        sources = beam_idx.tolist()
        origins = {n: (cache, source) for n, source in enumerate(sources) if source != n}
        while origins:
            free = [n for n in origins if (cache, n) not in origins.values()]
            if not free:
                self.spare = self.spare or self._allocate(1)
                saved = next(iter(origins))
                self.spare.copy(0, cache, saved)
                origins = {n: (self.spare, 0) if at == (cache, saved) else at for n, at in origins.items()}
            for n in free:
                cache.copy(n, *origins.pop(n))
        self._move_padding(sources)

    def batch_select_indices(self, indices: torch.Tensor) -> None:
        if self.cache is not None:
            self._gather(torch.arange(len(self.cache.lengths))[indices].tolist())

    def batch_repeat_interleave(self, repeats: int) -> None:
        if self.cache is not None:
            self.batch_select_indices(torch.arange(len(self.cache.lengths)).repeat_interleave(repeats))


class DeviceCache(cache_utils.Cache):  # type: ignore[misc]
    """A cache for `generate`, whose keys and values stay on the OpenCL device.

    A layer with a sliding window or chunks keeps only about that many tokens. Assisted decoding can take back
    `rollback` of them. `kv_dtype` is the type that is stored, as in `clattn.Cache`.
    """

    __module__ = "clattn.transformers"

    def __init__(self, config: Any, *, rollback: int = 64, kv_dtype: StoredType | None = None) -> None:
        if config.is_encoder_decoder:
            refuse("an encoder-decoder model")
        layers = []
        for kind, sizes in zip(
            *cache_utils.get_layer_types_and_kwargs(config.get_text_config(decoder=True)), strict=True
        ):
            if kind not in ("full_attention", "sliding_attention", "chunked_attention"):
                refuse(f"a layer of the type {kind}")
            layers.append(
                DeviceLayer(sizes.get("sliding_window"), kind == "chunked_attention", rollback, kv_dtype)
            )
        super().__init__(layers=layers)

    @property
    def nbytes(self) -> int:
        """What the keys and values take on the device."""
        return sum(layer.cache.nbytes for layer in self.layers if layer.cache is not None)
