"""Times PyTorch and clattn in turn on one case, and compares their outputs."""

from __future__ import annotations

import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from .cases import Case
from .executable import Clattn

# Twice what clattn allows itself, as a share of the largest magnitude, since either side may be that far off.
TOLERANCE = {"f32": 4e-5, "f16": 4e-3, "bf16": 3.2e-2}

# None leaves the choice to PyTorch.
BACKENDS: dict[str, dict[str, SDPBackend | None]] = {
    "cpu": {"default": None},
    "gpu": {
        "flash": SDPBackend.FLASH_ATTENTION,
        "cudnn": SDPBackend.CUDNN_ATTENTION,
        "efficient": SDPBackend.EFFICIENT_ATTENTION,
    },
}


@dataclass
class Comparison:
    case: str
    kernel: str = ""
    clattn_ms: float = float("inf")
    torch_ms: dict[str, float] = field(default_factory=dict)  # by backend
    rival: str = ""
    ratio: float = 0
    gflops: float = 0
    gb_per_s: float | None = None  # of K and V, when decoding
    difference: float = 0  # the largest between the outputs, as a share of the largest magnitude
    agrees: bool = False


def fold_shared_heads(case: Case, q: torch.Tensor) -> torch.Tensor:
    """Makes the heads that share keys queries of one head, so that PyTorch too reads each key only once."""
    return q.reshape(case.batch, case.heads // case.group, -1, case.dim)


def time_torch(
    inputs: list[torch.Tensor], mask: dict[str, Any], backend: SDPBackend | None, calls: int
) -> tuple[torch.Tensor, float]:
    """Returns the output and the best time in milliseconds. One more call comes first, to warm up."""
    q, k, v = inputs
    times = []
    with nullcontext() if backend is None else sdpa_kernel(backend):
        for _ in range(calls + 1):
            start = time.perf_counter()
            out = scaled_dot_product_attention(q, k, v, **mask)
            if q.is_cuda:
                torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
    return out, 1e3 * min(times[1:])


def time_backends(
    inputs: list[torch.Tensor], mask: dict[str, Any], device: str, calls: int
) -> Iterator[tuple[str, torch.Tensor, float]]:
    for name, backend in BACKENDS[device].items():
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # a backend that declines a case explains itself at length
                out, ms = time_torch(inputs, mask, backend, calls)
        except RuntimeError:
            if backend is None:
                raise
        else:
            yield name, out, ms


def compare(case: Case, clattn: Clattn, rounds: int, calls: int) -> Comparison:
    torch_device = "cuda" if clattn.device == "gpu" else "cpu"
    inputs, mask = case.random_inputs(torch_device), case.torch_mask(torch_device)
    flags, out_path = clattn.store(case, inputs), clattn.folder / "out.npy"
    inputs[0] = fold_shared_heads(case, inputs[0])
    row, outputs = Comparison(case.name), {}
    for turn in range(rounds):
        for backend, out, ms in time_backends(inputs, mask, clattn.device, calls):
            outputs[backend] = out.reshape(case.query_shape)
            row.torch_ms[backend] = min(ms, row.torch_ms.get(backend, ms))
        row.kernel, ms = clattn.time(flags, calls, Path(os.devnull) if turn else out_path)
        row.clattn_ms = min(ms, row.clattn_ms)
    if not outputs:
        sys.exit(f"no backend of PyTorch takes {case.name}")

    row.rival = case.rival if case.rival in outputs else min(outputs, key=row.torch_ms.__getitem__)
    row.ratio = row.torch_ms[row.rival] / row.clattn_ms
    row.gflops = case.flops / row.clattn_ms / 1e6
    row.gb_per_s = case.key_bytes / row.clattn_ms / 1e6 if case.decodes else None
    want, got = outputs[row.rival].float(), torch.from_numpy(np.load(out_path)).to(torch_device).float()
    row.difference = float((got - want).abs().max() / want.abs().max().clamp(min=1))
    row.agrees = row.difference <= TOLERANCE[case.dtype]
    return row


def comparison_cells(row: Comparison, clattn: Clattn) -> dict[str, str]:
    backends = BACKENDS[clattn.device]
    several = len(backends) > 1
    torch_cells = {
        f"{name if several else 'PyTorch'} ms": f"{row.torch_ms[name]:.3f}" if name in row.torch_ms else "-"
        for name in backends
    }
    if row.gb_per_s is None:
        rate = {"GFLOP/s": f"{row.gflops:,.0f}", "Of peak": f"{row.gflops / clattn.peak_gflops:.0%}"}
    else:
        rate = {"GB/s": f"{row.gb_per_s:,.1f}", "Of bandwidth": f"{row.gb_per_s / clattn.read_gb_per_s:.0%}"}
    return {
        "Type, batch x heads x tokens x size, mask": row.case,
        **torch_cells,
        "clattn ms": f"{row.clattn_ms:.3f}",
        "Speed": f"{row.ratio:.2f}x" + (f" {row.rival}" if several else ""),
        **rate,
        "Kernel": row.kernel,
        "Difference": f"{row.difference:.0e}" + ("" if row.agrees else " TOO LARGE"),
    }
