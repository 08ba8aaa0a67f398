#!/usr/bin/env python3
"""Times PyTorch's scaled_dot_product_attention and `clattn run` in turn, and compares their outputs.

    tools/bench_torch.py build/clattn
    tools/bench_torch.py build/clattn --device gpu --json
    tools/bench_torch.py build/clattn --only 'window|prefix' --flags='--kernel tiled'

Both sides get the same inputs and cores, and are timed on the wall clock from the call until the device is
finished. They alternate over several rounds and each one's best time counts, since other work on a machine
only ever slows a call down. Needs NumPy and PyTorch.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}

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


@dataclass(frozen=True)
class Case:
    dtype: str
    tokens: int
    mask: str  # "full", "causal", "window" or "prefix"
    keys: int = 0  # in the window or the prefix
    dim: int = 128
    heads: int = 8
    batch: int = 1
    rival: str = ""  # the backend that the ratio is against; default the fastest that takes the case

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.batch, self.heads, self.tokens, self.dim

    @property
    def name(self) -> str:
        return f"{self.dtype} {'x'.join(map(str, self.shape))} {self.mask} {self.keys or ''}".strip()

    @property
    def flags(self) -> list[str]:
        mask = [] if self.mask == "full" else [f"--{self.mask}"]
        return ["--dtype", self.dtype, *mask, *([str(self.keys)] if self.keys else [])]

    def visible(self, device: str) -> tuple[torch.Tensor, torch.Tensor]:
        """Returns the first key that each query sees, and one past the last."""
        after = torch.arange(1, self.tokens + 1, device=device)
        begin = (after - self.keys).clamp(min=0) if self.mask == "window" else torch.zeros_like(after)
        least_end = {"full": self.tokens, "prefix": self.keys}.get(self.mask, 0)
        return begin, after.clamp(min=least_end)

    @property
    def flops(self) -> int:
        begin, end = self.visible("cpu")
        return 4 * self.dim * self.batch * self.heads * int((end - begin).sum())


SUITES = {
    "cpu": [
        Case("f32", 2048, "causal", dim=64),
        Case("f32", 2048, "full"),
        Case("f32", 2048, "causal"),
        Case("f16", 2048, "causal"),
        Case("bf16", 2048, "causal"),
        Case("f32", 4096, "window", 512),
        Case("f32", 4096, "prefix", 1024),
    ],
    "gpu": [
        Case("f16", 4096, "causal", heads=16, batch=4, rival="flash"),
        Case("f16", 8192, "causal", heads=16, batch=2, rival="flash"),
        Case("f16", 16384, "causal", heads=16, rival="flash"),
        Case("bf16", 8192, "causal", heads=16, rival="flash"),
        Case("f16", 8192, "causal", heads=32, dim=64, rival="flash"),
        Case("f16", 8192, "full", heads=16, rival="flash"),
        Case("f32", 4096, "causal", heads=16),
        Case("f16", 8192, "window", 1024, heads=16),
        Case("f16", 8192, "prefix", 2048, heads=16),
    ],
}
SCALING = [Case("f32", 4096, "window", 512), Case("f32", 40960, "window", 512)]

# Rounds, and timed calls in each. A GPU's calls are short, and starting a process on it is slow.
EFFORT = {"cpu": (3, 4), "gpu": (2, 30)}


@dataclass
class Comparison:
    case: str
    kernel: str = ""
    clattn_ms: float = float("inf")
    torch_ms: dict[str, float] = field(default_factory=dict)  # by backend
    rival: str = ""
    ratio: float = 0
    gflops: float = 0
    difference: float = 0  # the largest between the outputs, as a share of the largest magnitude
    agrees: bool = False


@dataclass
class Growth:
    case: str
    clattn_ms: float = float("inf")
    peak_bytes: int = 0  # the resident memory of one whole `clattn run`


class Clattn:
    """The executable, and a folder for the tensors that it reads and writes."""

    def __init__(self, executable: str, device: str, flags: list[str], folder: Path) -> None:
        self.executable, self.device, self.flags, self.folder = executable, device, flags, folder

    def ask(self, command: str, *flags: str, wrapper: tuple[str, ...] = ()) -> Any:
        """Returns the JSON that the command prints. Flags that come later win, so the user's come last."""
        argv = [*wrapper, self.executable, command, "--device", self.device, *flags, *self.flags]
        done = subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=False)
        if done.returncode:
            sys.exit(f"{shlex.join(argv)} ended with status {done.returncode}")
        return json.loads(done.stdout)

    def store(self, case: Case, inputs: list[torch.Tensor]) -> list[str]:
        """Returns the flags that run the case on these tensors."""
        flags = case.flags
        for name, tensor in zip("qkv", inputs, strict=True):
            path = self.folder / f"{name}{case.tokens}.npy"
            np.save(path, (tensor.float() if case.dtype == "bf16" else tensor).cpu().numpy())
            flags += [f"--{name}", str(path)]
        return flags

    def time(self, flags: list[str], calls: int, out: Path = Path(os.devnull)) -> tuple[str, float]:
        times = self.ask("run", *flags, "--out", str(out), "--repeat", str(calls))
        return times["kernel"], times["min_ms"]

    def peak_bytes(self, flags: list[str]) -> int:
        # A child inherits its parent's high-water mark, so a fresh, small interpreter has to start it.
        script = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        peak = self.ask("run", *flags, "--out", os.devnull, wrapper=(sys.executable, "-c", script))
        return int(peak) * (1 if sys.platform == "darwin" else 1024)


def random_inputs(case: Case, device: str) -> list[torch.Tensor]:
    torch.manual_seed(0)
    return [torch.randn(case.shape, device=device).to(TYPES[case.dtype]) for _ in "qkv"]


def torch_mask(case: Case, device: str) -> dict[str, Any]:
    if case.mask in ("full", "causal"):
        return {"is_causal": case.mask == "causal"}
    begin, end = case.visible(device)
    keys = torch.arange(case.tokens, device=device)
    return {"attn_mask": (begin[:, None] <= keys) & (keys < end[:, None])}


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
    inputs, mask = random_inputs(case, torch_device), torch_mask(case, torch_device)
    flags, out_path = clattn.store(case, inputs), clattn.folder / "out.npy"
    row, outputs = Comparison(case.name), {}
    for turn in range(rounds):
        for backend, out, ms in time_backends(inputs, mask, clattn.device, calls):
            outputs[backend] = out
            row.torch_ms[backend] = min(ms, row.torch_ms.get(backend, ms))
        row.kernel, ms = clattn.time(flags, calls, Path(os.devnull) if turn else out_path)
        row.clattn_ms = min(ms, row.clattn_ms)
    if not outputs:
        sys.exit(f"no backend of PyTorch takes {case.name}")

    row.rival = case.rival if case.rival in outputs else min(outputs, key=row.torch_ms.__getitem__)
    row.ratio = row.torch_ms[row.rival] / row.clattn_ms
    row.gflops = case.flops / row.clattn_ms / 1e6
    want, got = outputs[row.rival].float(), torch.from_numpy(np.load(out_path)).to(torch_device).float()
    row.difference = float((got - want).abs().max() / want.abs().max().clamp(min=1))
    row.agrees = row.difference <= TOLERANCE[case.dtype]
    return row


def measure_growth(clattn: Clattn, rounds: int) -> list[Growth]:
    rows = [(Growth(case.name), clattn.store(case, random_inputs(case, "cpu"))) for case in SCALING]
    for _ in range(rounds):
        for row, flags in rows:
            row.clattn_ms = min(row.clattn_ms, clattn.time(flags, 2)[1])
    return [replace(row, peak_bytes=clattn.peak_bytes(flags)) for row, flags in rows]


def print_table(rows: list[dict[str, str]]) -> None:
    widths = {title: max(len(title), *(len(row[title]) for row in rows)) for title in rows[0]}
    rule = {title: "-" * width for title, width in widths.items()}
    print()
    for row in ({title: title for title in widths}, rule, *rows):
        print("| " + " | ".join(row[title].ljust(width) for title, width in widths.items()) + " |")


def comparison_cells(row: Comparison, backends: list[str], peak_gflops: float) -> dict[str, str]:
    several = len(backends) > 1
    torch_cells = {
        f"{name if several else 'PyTorch'} ms": f"{row.torch_ms[name]:.2f}" if name in row.torch_ms else "-"
        for name in backends
    }
    return {
        "Type, batch x heads x tokens x size, mask": row.case,
        **torch_cells,
        "clattn ms": f"{row.clattn_ms:.2f}",
        "Speed": f"{row.ratio:.2f}x" + (f" {row.rival}" if several else ""),
        "GFLOP/s": f"{row.gflops:,.0f}",
        "Of peak": f"{row.gflops / peak_gflops:.0%}",
        "Kernel": row.kernel,
        "Difference": f"{row.difference:.0e}" + ("" if row.agrees else " TOO LARGE"),
    }


def growth_cells(row: Growth, first: Growth) -> dict[str, str]:
    return {
        "Scaling": row.case,
        "clattn ms": f"{row.clattn_ms:.1f} ({row.clattn_ms / first.clattn_ms:.1f}x)",
        "Peak MiB": f"{row.peak_bytes / 2**20:.0f} ({row.peak_bytes / first.peak_bytes:.1f}x)",
    }


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    built = Path(__file__).resolve().parents[1] / "build" / "clattn"
    parser.add_argument("clattn", nargs="?", default=str(built), help="the executable; default build/clattn")
    parser.add_argument("--device", choices=list(SUITES), default="cpu")
    parser.add_argument("--only", default="", metavar="REGEX", help="on the cases' names, and 'scaling'")
    parser.add_argument("--rounds", type=int, help="turns for each side; default 3, or 2 on a GPU")
    parser.add_argument("--flags", default="", help="for clattn: --kernel, --tiles or --device")
    parser.add_argument("--json", action="store_true", help="in place of the Markdown")
    args = parser.parse_args()
    if args.rounds is not None and args.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not os.access(args.clattn, os.X_OK):
        parser.error(f"{args.clattn} is not an executable; build it, or give its path")
    if args.device == "gpu" and not torch.cuda.is_available():
        parser.error("--device gpu: PyTorch finds no GPU")
    return args


def main() -> int:
    args = parse_arguments()
    rounds, calls = EFFORT[args.device]
    rounds = args.rounds or rounds
    cases = [case for case in SUITES[args.device] if re.search(args.only, case.name)]
    scaling = args.device == "cpu" and re.search(args.only, "scaling")
    if not cases and not scaling:
        sys.exit(f"--only: no case matches {args.only!r}")

    with tempfile.TemporaryDirectory() as folder:
        clattn = Clattn(args.clattn, args.device, shlex.split(args.flags), Path(folder))
        probe = clattn.ask("bench", "--peak", "--json")
        device, peak_gflops = probe["device"], probe["peak_gflops"]
        if args.device == "cpu":
            torch.set_num_threads(device["compute_units"])
        rows = []
        for case in cases:
            print(case.name, file=sys.stderr)
            rows.append(compare(case, clattn, rounds, calls))
            if args.device == "cpu":  # a peak that was measured in a busy moment would flatter every row
                peak_gflops = max(peak_gflops, clattn.ask("bench", "--peak", "--json")["peak_gflops"])
        growth = measure_growth(clattn, rounds) if scaling else []

    if args.json:
        setup = {"device": device, "torch": torch.__version__, "peak_gflops": peak_gflops}
        results = {"results": [asdict(row) for row in rows], "scaling": [asdict(row) for row in growth]}
        print(json.dumps(setup | results, indent=1))
    else:
        print(f"{device['name']}, {device['compute_units']} compute units, PyTorch {torch.__version__}.")
        print(f"Measured peak of f32 multiply-adds: {peak_gflops:,.0f} GFLOP/s.")
        if rows:
            print_table([comparison_cells(row, list(BACKENDS[args.device]), peak_gflops) for row in rows])
        if growth:
            print_table([growth_cells(row, growth[0]) for row in growth])
    return 0 if all(row.agrees for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
