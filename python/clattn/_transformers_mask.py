"""Turns Transformers' description of a mask into clattn's options, without building the mask."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.utils._pytree import tree_map_only
from transformers import masking_utils

from . import _options
from ._devices import warn_once
from ._library import UnsupportedError
from ._mask_mod import Program, Spans, options_of, spans_of, trace

Options = dict[str, Any]


def _hides_values() -> bool:
    """In a graph or under torch.func's transforms, only an operator can read a tensor."""
    return bool(torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active())


@dataclasses.dataclass
class Masking:
    """A mask as a function of the indices in Q and K. Its layers share what is found out about it."""

    function: Callable[[Any, Any, Any, Any], Any]
    shape: tuple[int, int, int, int]
    found: dict[Any, Any] = dataclasses.field(default_factory=dict)

    def analyse(self) -> tuple[Program, Spans]:
        if "spans" not in self.found:
            text, values = trace(self.function, specialise=True)
            program = Program(text, _options.integers("a tensor of the mask", values), self.shape)
            self.found["spans"] = program, spans_of(program)
        analysis: tuple[Program, Spans] = self.found["spans"]
        return analysis

    def options(self, packs: bool) -> Options:
        if _hides_values():
            return {"mask_mod": trace(self.function, specialise=True)}
        if packs not in self.found:
            self.found[packs] = options_of(*self.analyse(), packs)
        return dict(self.found[packs])

    def within(self, q_offsets: torch.Tensor, kv_offsets: torch.Tensor) -> Masking:
        """The same, but only within each of some packed sequences, which lie end to end through the batch."""
        shares = not _hides_values()
        key = (*q_offsets.tolist(), *kv_offsets.tolist()) if shares else None
        if shares and key in self.found:
            packed: Masking = self.found[key]
            return packed
        batch, _, queries, keys = self.shape
        if shares and q_offsets[-1] != batch * queries:  # as when generate passes the prompt's to every step
            raise ValueError(
                f"cu_seq_lens_q ends at {q_offsets[-1]}, but must count all {batch * queries} queries"
            )
        of_query, of_key = (
            torch.bucketize(torch.arange(batch * length), offsets, right=True).view(batch, length)
            for length, offsets in ((queries, q_offsets), (keys, kv_offsets))
        )
        packed = Masking(
            lambda b, h, i, j: self.function(b, h, i, j) & (of_query[b, i] == of_key[b, j]), self.shape
        )
        if shares:
            self.found[key] = packed
        return packed


class LazyMask(torch.Tensor):  # type: ignore[misc]
    """Eager attention's additive mask, which is built only if a model computes with it.

    Most models just hand their mask on, and the kernel then gets the options of `masking`. Some slice it,
    change it or add it to scores of their own, and from then on it is the tensor that they expect.
    """

    masking: Masking
    build: Callable[[], torch.Tensor]
    built: torch.Tensor | None

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, masking: Masking, build: Callable[[], torch.Tensor], **kind: Any) -> LazyMask:
        mask: LazyMask = torch.Tensor._make_wrapper_subclass(cls, masking.shape, **kind)
        mask.masking, mask.build, mask.built = masking, build, None
        return mask

    def dense(self) -> torch.Tensor:
        if self.built is None:
            warn_once("clattn is building a dense mask, since the model computes with its mask")
            self.built = self.build().contiguous()
        return self.built

    # These read memory without an operator.

    def tolist(self) -> Any:
        return self.dense().tolist()

    def numpy(self, *, force: bool = False) -> Any:
        return self.dense().numpy(force=force)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.dense().__reduce_ex__(protocol)

    def __deepcopy__(self, memo: Any) -> torch.Tensor:
        return self.dense().clone()

    @classmethod
    def __torch_dispatch__(
        cls, operator: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Options | None = None
    ) -> Any:
        args, keywords = tree_map_only(cls, cls.dense, (args, kwargs or {}))
        return operator(*args, **keywords)


class TracedMask(LazyMask):
    """For torch.export and torch.func, which have to see the mask being built: they work above dispatch."""

    _METADATA = (
        *(getattr(torch.Tensor, name).__get__ for name in ("shape", "ndim", "dtype", "device")),
        torch.Tensor.size,
        torch.Tensor.dim,
    )

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Options | None = None
    ) -> Any:
        if function in cls._METADATA:
            return LazyMask.__torch_function__(function, types, args, kwargs or {})
        return cls.__torch_dispatch__(function, types, args, kwargs)


# torch.compile cannot branch on a tensor's version, but it runs these two on its stand-in for the tensor, and
# can branch on a shape. A later graph has another stand-in, so it takes the mask as changed.


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _note_version(mask: torch.Tensor) -> torch.Tensor:
    mask.first_version = None if mask.is_inference() else mask._version
    return torch.empty(0)


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _changes(mask: torch.Tensor) -> torch.Tensor:
    """Is empty if there are none."""
    first = getattr(mask, "first_version", None)
    return torch.empty(int(first is None or first != mask._version))


def make_mask(
    batch_size: int,
    q_length: int,
    kv_length: int,
    q_offset: Any = 0,
    kv_offset: Any = 0,
    mask_function: Any = masking_utils.causal_mask_function,
    attention_mask: torch.Tensor | None = None,
    dtype: torch.dtype = torch.float32,
    device: torch.device | str = "cpu",
    allow_is_bidirectional_skip: bool = False,
    use_vmap: bool = False,
    **_: Any,
) -> torch.Tensor | None:
    """The mask function, in Transformers' terms."""
    # A static cache's offset is a tensor, which the first layer moves on in place.
    q_offset, kv_offset = (
        x.clone().reshape(()) if isinstance(x, torch.Tensor) else x for x in (q_offset, kv_offset)
    )
    if attention_mask is not None:  # it is read later, by when the caller may have reused it
        attention_mask = attention_mask.to(torch.bool, copy=True)
    description = (batch_size, q_length, kv_length, q_offset, kv_offset, mask_function, attention_mask)
    build = partial(masking_utils.eager_mask, *description, dtype=dtype, use_vmap=use_vmap, device=device)
    real = masking_utils.prepare_padding_mask(attention_mask, kv_length, kv_offset)

    def function(b: Any, h: Any, i: Any, j: Any) -> Any:
        visible = mask_function(b, 0 * b, i + q_offset, j + kv_offset)
        return visible if real is None else visible & real[b, j + kv_offset]

    masking = Masking(function, (batch_size, 1, q_length, kv_length))
    if not all(masking.shape):
        return build()
    try:
        is_empty = not masking.options(packs=True)
    except UnsupportedError as error:
        if not torch.compiler.is_dynamo_compiling():  # a graph cannot log
            warn_once(f"clattn is building a dense mask, since the model's {error}")
        return masking_utils.sdpa_mask(
            *description, allow_is_causal_skip=False, use_vmap=use_vmap, device=device
        )
    # A graph does not know the options yet.
    is_empty |= real is None and mask_function is masking_utils.bidirectional_mask_function
    if is_empty and allow_is_bidirectional_skip:
        return None
    if not torch.compiler.is_dynamo_compiling():
        return (TracedMask if _hides_values() else LazyMask)(masking, build, dtype=dtype, device=device)
    # A graph cannot hold a LazyMask, but its compiler drops the steps that build an unread mask.
    mask = build()
    mask.masking = masking
    _note_version(mask)
    return mask


def masking_of(mask: torch.Tensor | None, shape: tuple[int, int, int, int]) -> Masking | None:
    """The function that a mask of this shape stands for, unless only its elements can tell."""
    if mask is None:
        return Masking(masking_utils.bidirectional_mask_function, shape)
    masking: Masking | None = getattr(mask, "masking", None)
    if masking is None or mask.shape != shape:
        return None
    is_intact = mask.built is None if isinstance(mask, LazyMask) else not len(_changes(mask))
    return masking if is_intact else None


def mask_options(
    mask: torch.Tensor | None, shape: tuple[int, int, int, int], offsets: tuple[Any, Any], packs: bool
) -> Options:
    """The options for whatever mask reached a layer: ours, the user's or one that the model made."""
    is_packed = offsets[0] is not None and offsets[1] is not None
    if mask is None and not is_packed:
        return {}
    masking = masking_of(mask, shape)
    if masking is not None:
        return (masking.within(*offsets) if is_packed else masking).options(packs)
    dense: Any = mask.dense() if isinstance(mask, LazyMask) else mask
    return {"mask" if dense.dtype == torch.bool else "bias": dense}
