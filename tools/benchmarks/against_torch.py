"""Times PyTorch, any other peers and clattn in turn on one case, and compares their results."""

from __future__ import annotations

import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from .cases import Case
from .executable import Clattn
from .peers import TITLES, Call, forms_of
from .tensors import count_flops, count_key_bytes, random_inputs, torch_mask

# Twice what clattn allows itself, as a share of the largest magnitude, since either side may be that far off.
TOLERANCE = {"f32": 4e-5, "f16": 4e-3, "bf16": 3.2e-2}
GRADIENT_ALLOWANCE = 3
# Some peers round their sums to 16 bits. This only catches one that computes something else.
PEER_TOLERANCE = 0.05

# A short call is repeated until a turn has lasted this long.
TURN_SECONDS = 0.15

# By PyTorch's type of device, where ROCm counts as cuda. None leaves the choice to PyTorch.
BACKENDS: dict[str, dict[str, SDPBackend | None]] = {
    "cpu": {"default": None},
    "xpu": {"flash": SDPBackend.FLASH_ATTENTION, "default": None},
    "cuda": {
        "flash": SDPBackend.FLASH_ATTENTION,
        "cudnn": SDPBackend.CUDNN_ATTENTION,
        "efficient": SDPBackend.EFFICIENT_ATTENTION,
    },
}


@dataclass
class Comparison:
    group: str
    case: str
    kernel: str = ""
    clattn_ms: float = float("inf")
    torch_ms: dict[str, float] = field(default_factory=dict)  # by backend
    peer_ms: dict[str, float] = field(default_factory=dict)
    rival: str = ""
    ratio: float = 0
    gflops: float = 0
    gb_per_s: float | None = None  # of K and V, when decoding
    read_gb_per_s: float | None = None  # the device's, just before or after this row
    difference: float = 0  # the largest between the results, as a share of the largest magnitude
    agrees: bool = False


@dataclass(frozen=True)
class Turn:
    results: list[torch.Tensor]  # the output, then any gradients
    ms: float  # of the fastest call
    calls: int


def fold_shared_heads(case: Case, q: torch.Tensor) -> torch.Tensor:
    """Makes the heads that share keys queries of one head, so that PyTorch too reads each key only once."""
    return q.reshape(case.batch, case.heads // case.group, -1, case.dim)


def call_torch(inputs: list[torch.Tensor], mask: dict[str, Any]) -> list[torch.Tensor]:
    q, k, v, *dout = inputs
    out = scaled_dot_product_attention(q, k, v, **mask)
    gradients = torch.autograd.grad(out, (q, k, v), dout) if dout else ()
    return [out.detach(), *gradients]


def take_turn(call: Callable[[], list[torch.Tensor]], least_calls: int) -> Turn:
    results = call()  # which also warms up
    wait = partial(torch.get_device_module(results[0].device).synchronize, results[0].device)
    wait()
    times: list[float] = []
    end = time.perf_counter() + TURN_SECONDS
    while len(times) < least_calls or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        wait()
        times.append(time.perf_counter() - start)
    return Turn(results, 1e3 * min(times), len(times))


def time_backends(
    inputs: list[torch.Tensor], mask: dict[str, Any], least_calls: int
) -> Iterator[tuple[str, Turn]]:
    for name, backend in BACKENDS[inputs[0].device.type].items():
        try:
            with warnings.catch_warnings(), nullcontext() if backend is None else sdpa_kernel(backend):
                warnings.simplefilter("ignore")  # a backend that declines a case explains itself at length
                turn = take_turn(partial(call_torch, inputs, mask), least_calls)
        except RuntimeError as error:
            if backend is None:
                raise
            print(f"  no time from PyTorch's {name} backend: {error!s:.200}", file=sys.stderr)
        else:
            yield name, turn


def difference(ours: torch.Tensor, theirs: torch.Tensor) -> float:
    want = theirs.float().reshape(ours.shape)
    return float((ours.to(want.device).float() - want).abs().max() / want.abs().max().clamp(min=1))


def time_peer(peer: str, call: Call, expected: torch.Tensor, least_calls: int) -> float:
    turn = take_turn(lambda: [call()], least_calls)
    if not difference(turn.results[0], expected) <= PEER_TOLERANCE:
        sys.exit(f"{TITLES[peer]} and PyTorch give different results")
    return turn.ms


def compare(
    group: str,
    case: Case,
    clattn: Clattn,
    device: torch.device,
    rounds: int,
    least_calls: int,
    peers: Sequence[str] = (),
) -> Comparison:
    inputs, mask = random_inputs(case, device), torch_mask(case, device)
    flags = clattn.store(case, inputs)
    names = ["out", "dq", "dk", "dv"] if case.backward else ["out"]
    inputs[0] = fold_shared_heads(case, inputs[0])
    for tensor in inputs[:3]:
        tensor.requires_grad_(case.backward)

    forms = [(peer, call) for peer in peers for call in forms_of(peer, case, inputs)]
    row, turns = Comparison(group, case.name), {}
    for number in range(rounds):
        for backend, turn in time_backends(inputs, mask, least_calls):
            turns[backend] = turn
            row.torch_ms[backend] = min(turn.ms, row.torch_ms.get(backend, turn.ms))
        if not turns:
            sys.exit(f"no backend of PyTorch takes {case.name}")
        for peer, call in forms:
            ms = time_peer(peer, call, next(iter(turns.values())).results[0], least_calls)
            row.peer_ms[peer] = min(ms, row.peer_ms.get(peer, ms))
        if device.type != "cpu":
            torch.get_device_module(device).empty_cache()  # clattn needs that memory now
        calls = max(turn.calls for turn in turns.values())
        row.kernel, ms = clattn.time(flags, calls, saved=[] if number else names)
        row.clattn_ms = min(ms, row.clattn_ms)

    backend = case.rival if case.rival in turns else min(turns, key=row.torch_ms.__getitem__)
    rivals = {backend: row.torch_ms[backend], **row.peer_ms}
    row.rival = min(rivals, key=rivals.__getitem__)
    row.ratio = rivals[row.rival] / row.clattn_ms
    row.gflops = count_flops(case) / row.clattn_ms / 1e6
    row.gb_per_s = count_key_bytes(case) / row.clattn_ms / 1e6 if case.decodes else None
    of_out, *of_gradients = map(difference, map(clattn.load, names), turns[backend].results)
    row.difference = float(np.max([of_out, *of_gradients]))  # unlike Python's max, this keeps a NaN
    limit = TOLERANCE[case.dtype]
    row.agrees = of_out <= limit and row.difference <= GRADIENT_ALLOWANCE * limit
    return row


def compare_group(
    group: str,
    cases: list[Case],
    clattn: Clattn,
    device: torch.device,
    rounds: int,
    least_calls: int,
    peers: Sequence[str],
) -> Iterator[Comparison]:
    """Other work shares the device from moment to moment, so the yardsticks are measured among the rows."""
    before = clattn.measure_yardsticks()
    for case in cases:
        print(f"{group}: {case.name}", file=sys.stderr)
        row = compare(group, case, clattn, device, rounds, least_calls, peers)
        if case.decodes:
            after = clattn.measure_yardsticks()
            row.read_gb_per_s, before = max(before, after), after
        yield row


def comparison_cells(row: Comparison, clattn: Clattn, device: torch.device) -> dict[str, str]:
    backends = BACKENDS[device.type]
    several = len(backends) > 1
    torch_cells = {
        f"{name if several else 'PyTorch'} ms": f"{row.torch_ms[name]:.3f}" if name in row.torch_ms else "-"
        for name in backends
    }
    rates = {"GFLOP/s": f"{row.gflops:,.0f}", "Of peak": f"{row.gflops / clattn.peak_gflops:.0%}"}
    if row.gb_per_s and row.read_gb_per_s:
        share = f"{row.gb_per_s / row.read_gb_per_s:.0%} of {row.read_gb_per_s:,.1f}"
        rates |= {"GB/s": f"{row.gb_per_s:,.1f}", "Of bandwidth": share}
    return {
        "Type, batch x heads x tokens x size, mask": row.case,
        **torch_cells,
        **{
            f"{title} ms": f"{row.peer_ms[peer]:.3f}" if peer in row.peer_ms else "-"
            for peer, title in TITLES.items()
        },
        "clattn ms": f"{row.clattn_ms:.3f}",
        "Speed": f"{row.ratio:.2f}x" + (f" {row.rival}" if several else ""),
        **rates,
        "Kernel": row.kernel,
        "Difference": f"{row.difference:.0e}" + ("" if row.agrees else " TOO LARGE"),
    }
