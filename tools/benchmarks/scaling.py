"""How a window's time and memory grow with ten times the tokens."""

from __future__ import annotations

from dataclasses import dataclass, replace

import torch

from .cases import Case
from .executable import Clattn
from .tensors import random_inputs

SCALING = [Case("f32", 4096, "window", 512), Case("f32", 40960, "window", 512)]


@dataclass
class Growth:
    case: str
    clattn_ms: float = float("inf")
    peak_bytes: int = 0  # the resident memory of one whole `clattn run`


def measure_growth(clattn: Clattn, rounds: int) -> list[Growth]:
    rows = [
        (Growth(case.name), clattn.store(case, random_inputs(case, torch.device("cpu")))) for case in SCALING
    ]
    for _ in range(rounds):
        for row, flags in rows:
            row.clattn_ms = min(row.clattn_ms, clattn.time(flags, 2)[1])
    return [replace(row, peak_bytes=clattn.peak_bytes(flags)) for row, flags in rows]


def growth_cells(row: Growth, first: Growth) -> dict[str, str]:
    return {
        "Scaling": row.case,
        "clattn ms": f"{row.clattn_ms:.1f} ({row.clattn_ms / first.clattn_ms:.1f}x)",
        "Peak MiB": f"{row.peak_bytes / 2**20:.0f} ({row.peak_bytes / first.peak_bytes:.1f}x)",
    }
