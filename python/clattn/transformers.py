"""Hugging Face Transformers: after importing this module, `attn_implementation="clattn"` works."""

from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface

from ._library import UnsupportedError
from ._problem import MOST_DECODE_QUERIES
from ._transformers_cache import DeviceCache, Resident, refuse
from ._transformers_mask import make_mask, mask_options, masking_of
from .torch import attention
from .torch._sdpa import autocast

__all__ = ["DeviceCache", "warm_up"]

# Models forward all sorts of keywords to their attention. These are the ones that would change its result.
_REFUSED = {"sinks": "a sink for each query", "block_indices": "blocks of keys chosen for each query"}


def _attend_packed(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, **options: Any) -> Any:
    """With the batch's tokens end to end."""
    out = attention(*(x.transpose(1, 2).flatten(0, 1) for x in (q, k, v)), **options)
    return out.unflatten(0, (len(q), -1)).transpose(1, 2)


def _attend_in_place(
    q: torch.Tensor, k: Resident, v: Resident, mask: torch.Tensor | None, score: dict[str, Any]
) -> Any:
    """A first prompt may have any mask, since all its keys are at hand. It is stored afterwards."""
    layer, shape = k.layer, (len(q), 1, q.shape[2], k.shape[2])
    masking = masking_of(mask, shape)
    if masking is None:
        refuse("a dense mask")
    keys, values = autocast(k.fresh), autocast(v.fresh)
    cache, step = layer.prepare(q, keys, values, masking, score)
    if shape[2] == shape[3]:
        out = attention(q, keys, values, **score, **masking.options(packs=False))
        cache.append(keys, values, **step.rows)
    elif step.is_causal:
        out = cache.attend(q, keys, values, **step.rows)
    else:
        refuse("a mask that is not causal, after the first prompt")
    layer.is_stored = True
    return out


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

    query, score = autocast(query), {"scale": scaling, "softcap": softcap, "sinks": s_aux}
    drops, is_plain = module.training and dropout, position_bias is None and not output_attentions
    offsets = others.get("cu_seq_lens_q"), others.get("cu_seq_lens_k")
    if isinstance(key, Resident) and isinstance(value, Resident):
        if drops or not is_plain or offsets[0] is not None:
            refuse("dropout, a position bias, packed sequences or output_attentions")
        return _attend_in_place(query, key, value, attention_mask, score).transpose(1, 2).contiguous(), None

    shape = len(query), 1, query.shape[2], key.shape[2]
    options = mask_options(attention_mask, shape, offsets, packs=is_plain)
    if position_bias is not None:
        options["bias"] = options["bias"] + position_bias if "bias" in options else position_bias
    if drops:
        options["dropout"] = dropout
    function: Any = _attend_packed if "cu_q" in options else attention
    result = function(
        query, autocast(key), autocast(value), return_weights=bool(output_attentions), **score, **options
    )
    out, weights = result if output_attentions else (result, None)
    return out.transpose(1, 2).contiguous(), weights


def warm_up(model: Any, *, training: bool = False, device_cache: bool = False, **inputs: Any) -> None:
    """Compiles the kernels that a model needs for a prompt and for decoding, by running it on a few tokens.

    `training` adds those of a training step, and `device_cache` those of a `DeviceCache`. Inputs of your own,
    such as an image, take the place of those tokens. The model's weights, gradients and mode, and PyTorch's
    random numbers, stay as they were.
    """
    if not inputs:
        tokens = torch.zeros(1, MOST_DECODE_QUERIES + 1, dtype=torch.long)
        names = ["input_ids", *["decoder_input_ids"] * model.config.is_encoder_decoder]
        runs = [dict.fromkeys(names, tokens), dict.fromkeys(names, tokens[:, :1])]
    else:
        runs = [inputs]
    modes = {module: module.training for module in model.modules()}
    try:
        with torch.random.fork_rng([]), torch.no_grad():
            cache = {"cache": DeviceCache(model.config)} if device_cache else {}
            for run in runs:
                model.eval()(**run, **cache)
            if training:
                with torch.enable_grad():
                    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
                    # A batch norm learns from every call in training, so it gets copies.
                    buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
                    outputs = torch.func.functional_call(model.train(), buffers, (), runs[0])
                    torch.autograd.grad(outputs[0].sum(), trained, allow_unused=True)
    finally:
        for module, mode in modes.items():
            module.training = mode


AttentionInterface.register("clattn", _attend)
AttentionMaskInterface.register("clattn", make_mask)
