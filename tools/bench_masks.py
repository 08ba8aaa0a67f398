#!/usr/bin/env python3
"""Times masks that are Python functions: against compiled FlexAttention, and against the rules given by hand.

Needs the clattn package, PyTorch, Transformers and a C++ compiler. Each side's best call counts.
FlexAttention's block mask is made beforehand, while clattn translates the function inside the timed call.
"""

from __future__ import annotations

import argparse
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from benchmarks.markdown import print_table
from benchmarks.peers import flex
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface, masking_utils

import clattn
import clattn.transformers

Function = Callable[..., Any]


def best_ms(calls: list[Callable[[], Tensor]], rounds: int) -> list[float]:
    """The calls take turns, and have to agree."""
    torch.testing.assert_close(*(call() for call in calls), rtol=0, atol=1e-4)
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, own in zip(calls, times, strict=True):
            start = time.perf_counter()
            call()
            own.append(1e3 * (time.perf_counter() - start))
    return list(map(min, times))


def against_flex(tokens: int, rounds: int) -> list[dict[str, str]]:
    documents = torch.rand(2, tokens).lt(8 / tokens).cumsum(1)
    prefixes = torch.tensor([tokens // 8, tokens // 3])
    masks: dict[str, Function] = {
        "About 8 causal documents": lambda b, h, i, j: (j <= i) & (documents[b, i] == documents[b, j]),
        "Every second key of 1,024": lambda b, h, i, j: (j <= i) & (i - j < 1024) & ((i - j) % 2 == 0),
        "A prefix for each sequence": lambda b, h, i, j: (j <= i) | (j < prefixes[b]),
    }
    q, k, v = torch.randn(3, 2, 4, tokens, 128)
    rows = []
    for name, function in masks.items():
        calls: list[Callable[[], Tensor]] = [
            flex.compiled(q, k, v, function, len(q)),
            partial(clattn.attention, q, k, v, mask_mod=function),
        ]
        theirs, ours = best_ms(calls, rounds)
        cells = {
            "FlexAttention ms": f"{theirs:.1f}",
            "clattn ms": f"{ours:.1f}",
            "Speed": f"{theirs / ours:.2f}x",
        }
        rows.append({"Mask": name, **cells})
    return rows


def model_masks(tokens: int) -> dict[str, tuple[Function, dict[str, Any]]]:
    """Transformers' own mask function for each model, and the same in clattn's options."""
    slots, window = torch.arange(tokens), masking_utils.sliding_window_causal_mask_function(1024)
    causal, either, both = masking_utils.causal_mask_function, masking_utils.or_masks, masking_utils.and_masks
    prefix = masking_utils.blockwise_overlay(torch.where(slots < 1024, 0, -1)[None])
    images = torch.where(slots % 2048 < 256, slots // 2048, -1)
    near_or_same_image = "(j <= i && i - j < 1024) || (aux[i] >= 0 && aux[i] == aux[j])"
    packed = masking_utils.packed_sequence_mask_function(slots[None] // 2048)
    offsets = dict.fromkeys(["cu_q", "cu_kv"], range(0, tokens + 1, 2048))
    chunks = masking_utils.chunked_causal_mask_function(8192, torch.zeros(1, dtype=torch.long))
    return {
        "PaliGemma": (either(causal, prefix), {"prefix": 1024}),
        "Gemma 3 with images": (
            either(window, masking_utils.blockwise_overlay(images[None])),
            {"mask_fn": near_or_same_image, "aux": images, "window_left": 1023, "window_right": 255},
        ),
        "Llama 4": (chunks, {"causal": True, "chunk": 8192}),
        "Packed Llama": (both(causal, packed), {"causal": True, **offsets}),
        "Packed Mistral": (both(window, packed), {"window": 1024, **offsets}),
    }


def as_a_model(function: Function, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    mask = AttentionMaskInterface()["clattn"](1, q.shape[2], k.shape[2], mask_function=function)
    return AttentionInterface()["clattn"](torch.nn.Identity(), q, k, v, mask)[0][0]


def by_hand(options: dict[str, Any], *tensors: Tensor) -> Tensor:
    if "cu_q" in options:
        return clattn.attention(*(tensor[0].transpose(0, 1) for tensor in tensors), **options)
    return clattn.attention(*tensors, **options)[0].transpose(0, 1)


def layer(tokens: int) -> Tensor:
    return torch.randn(3, 1, tokens, 4, 64).transpose(2, 3)


def allocated_bytes(name: str, tokens: int) -> int:
    """All that PyTorch allocates for the mask and the call, and the peak of NumPy and Python."""
    function, tensors = model_masks(tokens)[name][0], layer(tokens)
    with torch.profiler.profile(profile_memory=True) as profile:
        tracemalloc.start()
        as_a_model(function, *tensors)
        held = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return held + sum(max(0, int(event.self_cpu_memory_usage)) for event in profile.events())


def against_rules(tokens: int, rounds: int) -> list[dict[str, str]]:
    rows, tensors = [], layer(tokens)
    for name, (function, options) in model_masks(tokens).items():
        hand, model = best_ms(
            [partial(by_hand, options, *tensors), partial(as_a_model, function, *tensors)], rounds
        )
        short, long = allocated_bytes(name, 2048), allocated_bytes(name, 20480)
        times = {
            "By hand, ms": f"{hand:.1f}",
            "From the model, ms": f"{model:.1f}",
            "Time": f"{model / hand:.2f}x",
        }
        rows.append({"Mask": name, **times, "MB at 2,048 and 20,480": f"{short / 1e6:.1f}, {long / 1e6:.1f}"})
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, choices=range(1, 100), metavar="N")
    rounds = parser.parse_args().rounds
    torch.manual_seed(0)
    print_table("f32 2x4x4096x128", against_flex(4096, rounds))
    print_table("f32 1x4x16384x64", against_rules(16384, rounds))
