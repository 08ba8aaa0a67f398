"""Hugging Face Transformers: after importing this module, `attn_implementation="clattn"` works."""

from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface

from ._library import UnsupportedError
from ._transformers_mask import make_mask, mask_options
from .torch import attention
from .torch._sdpa import autocast

__all__: list[str] = []

# Models forward all sorts of keywords to their attention. These are the ones that would change its result.
_REFUSED = {"sinks": "a sink for each query", "block_indices": "blocks of keys chosen for each query"}


def _attend(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    scaling: float | None = None,
    dropout: float = 0.0,
    softcap: float | None = None,
    s_aux: torch.Tensor | None = None,
    position_bias: torch.Tensor | None = None,
    output_attentions: bool | None = False,
    **others: Any,
) -> tuple[torch.Tensor, torch.Tensor | None]:
    """As in eager attention, the mask alone says what is visible: `sliding_window` only repeats it."""
    for name, meaning in _REFUSED.items():
        if others.get(name) is not None:
            raise UnsupportedError(
                f"{type(module).__name__} passes {name}, {meaning}, which clattn does not compute: "
                'load this model with attn_implementation="eager"'
            )

    options = mask_options(attention_mask, query, key)
    if position_bias is not None:
        options["bias"] = options["bias"] + position_bias if "bias" in options else position_bias
    if module.training and dropout:
        options["dropout"] = dropout
    result = attention(
        *map(autocast, (query, key, value)),
        scale=scaling,
        softcap=softcap,
        sinks=s_aux,
        return_weights=bool(output_attentions),
        **options,
    )
    out, weights = result if output_attentions else (result, None)
    return out.transpose(1, 2).contiguous(), weights


AttentionInterface.register("clattn", _attend)
AttentionMaskInterface.register("clattn", make_mask)
