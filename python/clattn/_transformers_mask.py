"""Turns Transformers' description of a mask into clattn's options, without building the mask."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.utils._pytree import tree_map_only
from transformers import masking_utils

Options = dict[str, Any]

# Transformers composes a mask from closures. All that one factory makes share their code.
_INTERSECTION = masking_utils.and_masks().__code__
_WINDOW = masking_utils.sliding_window_overlay(1).__code__
_TWO_SIDED_WINDOW = masking_utils.sliding_window_bidirectional_overlay(1).__code__


class LazyMask(torch.Tensor):  # type: ignore[misc]
    """Eager attention's additive mask, which is built only if a model computes with it.

    Most models just hand their mask on, and the kernel then gets `options`. Some slice it, change it or add
    it to scores of their own, and from then on it is the tensor that they expect.
    """

    options: Options
    build: Callable[[], torch.Tensor]
    built: torch.Tensor | None

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(
        cls, options: Options, build: Callable[[], torch.Tensor], shape: tuple[int, ...], **kind: Any
    ) -> "LazyMask":
        mask: LazyMask = torch.Tensor._make_wrapper_subclass(cls, shape, **kind)
        mask.options, mask.build, mask.built = options, build, None
        return mask

    def dense(self) -> torch.Tensor:
        if self.built is None:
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


def _position_rules(function: Any) -> Options | None:
    """The structured rules that a mask function stands for, or None if it is of another kind."""
    if function is masking_utils.causal_mask_function:
        return {"causal": True}
    if function is masking_utils.bidirectional_mask_function:
        return {}
    code = getattr(function, "__code__", None)
    if code not in (_INTERSECTION, _WINDOW, _TWO_SIDED_WINDOW):
        return None

    (captured,) = (cell.cell_contents for cell in function.__closure__)
    if code is _INTERSECTION:
        rules: Options = {}
        for part in map(_position_rules, captured):
            if part is None or part.keys() & rules.keys():
                return None
            rules |= part
        return rules
    if not isinstance(captured, int) or captured < 1:
        return None
    if code is _WINDOW:
        return {"window_left": captured - 1}
    return {"window_left": captured, "window_right": captured}


def _placed(rules: Options, q_length: int, first_slot: int, real: torch.Tensor | None) -> Options:
    """Adds where the queries stand, the first at `first_slot` of the keys, and which slots are `real`."""
    from_start = {**rules, "align": "start", "q_offset": first_slot} if rules else {}
    if real is None or real.all():
        return from_start

    lengths = real.sum(dim=1)
    left_pad = real.byte().argmax(dim=1)
    ends = left_pad + lengths
    slots = torch.arange(real.shape[1], device=real.device)
    if torch.equal(real, (slots >= left_pad[:, None]) & (slots < ends[:, None])):
        runs = {"left_pad": left_pad.int(), "kv_lens": lengths.int()}
        # Positions do not count padding, and q_offset is one for all: it has to count from a common end.
        if not rules:
            return runs
        if (ends == ends[0]).all():
            return {**rules, **runs, "q_offset": first_slot + q_length - int(ends[0])}
        if (left_pad == left_pad[0]).all():
            return {**from_start, **runs, "q_offset": first_slot - int(left_pad[0])}
    return {**from_start, "mask": real[:, None, None, :]}


@torch.compiler.disable  # type: ignore[untyped-decorator]
def make_mask(
    batch_size: int,
    q_length: int,
    kv_length: int,
    q_offset: int = 0,
    kv_offset: int = 0,
    mask_function: Any = masking_utils.causal_mask_function,
    attention_mask: torch.Tensor | None = None,
    dtype: torch.dtype = torch.float32,
    device: torch.device | str = "cpu",
    allow_is_bidirectional_skip: bool = False,
    use_vmap: bool = False,
    **_: Any,
) -> torch.Tensor | None:
    """The mask function, in Transformers' terms. It reads the padding, which a compiled graph cannot."""
    # A static cache's offset is a tensor, which the first layer moves on in place.
    q_offset, kv_offset = int(q_offset), int(kv_offset)
    description = (batch_size, q_length, kv_length, q_offset, kv_offset, mask_function, attention_mask)
    keywords = {"use_vmap": use_vmap, "device": device}

    rules = _position_rules(mask_function)
    if rules is None:
        options = {"mask": masking_utils.sdpa_mask(*description, allow_is_causal_skip=False, **keywords)}
    else:
        padding = masking_utils.prepare_padding_mask(attention_mask, kv_length, kv_offset)
        real = None if padding is None else padding[:, kv_offset : kv_offset + kv_length].bool()
        options = _placed(rules, q_length, q_offset - kv_offset, real)
    if not options and allow_is_bidirectional_skip:
        return None
    build = partial(masking_utils.eager_mask, *description, dtype=dtype, **keywords)
    return LazyMask(options, build, (batch_size, 1, q_length, kv_length), dtype=dtype, device=device)


def mask_options(mask: torch.Tensor | None, query: torch.Tensor, key: torch.Tensor) -> Options:
    """The options for whatever mask reached a layer: ours, the user's or one that the model made."""
    if mask is None:
        return {}
    if isinstance(mask, LazyMask):
        if mask.built is None and mask.shape == (query.shape[0], 1, query.shape[2], key.shape[2]):
            return dict(mask.options)
        mask = mask.dense()
    return {"mask" if mask.dtype == torch.bool else "bias": mask}
