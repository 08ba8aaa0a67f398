#!/usr/bin/env python3
"""Times what Python adds to a call, and what PyTorch's spinning workers cost a long one."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from ctypes import byref
from typing import Any
from unittest import mock

import torch
from torch import Tensor

import clattn
import clattn.torch
from clattn import _abi, _repeats
from clattn._library import library


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def c_call(*arrays: Any) -> Callable[[], object]:
    """The call that the package makes for these arrays, with everything ready."""
    out = clattn.attention(*arrays, causal=True)
    (repeat,) = _repeats.known.values()
    args = _abi.Args.from_buffer_copy(repeat.args)
    args.out.host = out.ctypes.data
    return lambda: (library.clattn_forward_host(repeat.plan, byref(args), None), out)


def small_calls() -> None:
    q, k, v = (torch.randn(1, 4, rows, 64) for rows in (1, 32, 32))
    arrays = [tensor.numpy() for tensor in (q, k, v)]
    trained = q.clone().requires_grad_()
    calls: dict[str, Callable[[], object]] = {
        "the C call alone": c_call(*arrays),
        "NumPy arrays": lambda: clattn.attention(*arrays, causal=True),
        "tensors": lambda: clattn.torch.attention(q, k, v, causal=True),
        "scaled_dot_product_attention": lambda: clattn.torch.scaled_dot_product_attention(q, k, v),
        "tensors that require a gradient": lambda: clattn.torch.attention(trained, k, v, causal=True),
    }
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(20):
        for name, call in calls.items():
            times[name] += [seconds_of(call) for _ in range(200)]
    print("One query over 32 keys, 4 heads of 64: median microseconds")
    for name, seconds in times.items():
        print(f"  {name:32} {statistics.median(seconds) * 1e6:6.0f}")


def time_layer(x: Tensor, weight: Tensor) -> tuple[float, float]:
    """Returns the seconds of a projection, and of the attention that follows it."""
    start = time.perf_counter()
    q, k, v = (x @ weight).view(1, len(x), 15, 64).split([9, 3, 3], 2)
    projecting = time.perf_counter() - start
    return projecting, seconds_of(lambda: clattn.torch.attention(q, k, v, causal=True, layout="bshd"))


def long_calls(tokens: int) -> None:
    x, weight = torch.randn(tokens, 576), torch.randn(576, 15 * 64) / 24
    times: dict[str, list[tuple[float, float]]] = {"put to sleep": [], "left to spin": []}
    for _ in range(10):
        times["put to sleep"] += [time_layer(x, weight) for _ in range(5)]
        with mock.patch("clattn._threads._openmp", lambda: None):
            times["left to spin"] += [time_layer(x, weight) for _ in range(5)]
    print(f"{tokens} causal tokens, 9 heads of 64: median milliseconds of the projection, and of attention")
    for name, pairs in times.items():
        projecting, attending = (statistics.median(seconds) * 1e3 for seconds in zip(*pairs, strict=True))
        print(f"  workers {name:24} {projecting:6.2f} {attending:6.2f}")


if __name__ == "__main__":
    small_calls()
    for length in (512, 2048):
        long_calls(length)
