#!/usr/bin/env python3
"""Runs the kernels and sizes that a plan picks unasked under Oclgrind, within the limits of small GPUs.
Fails unless they launch and pass the plan's own check. See docs/gpu-checks.md."""

import re
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from script import ToolError, exit_with, make_parser, run
from simulator import PLAIN_BUILD, device_flags
from small_cases import SMALL, Limits

KERNELS = ["tiled", "decode:gpu", "decode:tiled", "backward:gpu"]


@dataclass(frozen=True)
class Gpu:
    name: str
    limits: Limits
    head_dim: int = 8


# The first is the cheapest to simulate, and has the tightest limits.
GPUS = [
    Gpu("mali-64", SMALL),
    Gpu("mali-128", Limits(128, 32), head_dim=64),
    Gpu("apple", Limits(256, 32)),
    Gpu("adreno", Limits(288, 32)),
]


def check(build: Path, gpu: Gpu, cache: str) -> list[str]:
    """Returns the kernels that the plan picked, with their sizes."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        np.save(folder / "x.npy", np.random.default_rng(0).standard_normal((1, gpu.head_dim)))
        simulator = ["env", f"XDG_CACHE_HOME={cache}", "oclgrind", *PLAIN_BUILD, *device_flags(gpu.limits)]
        command = [
            *simulator,
            "--log",
            "found",
            str(build.resolve() / "clattn"),
            "run",
            "--device=Oclgrind",
            "--verbose",
        ]
        command += [
            "--dtype=f16",
            "--q=x.npy",
            "--k=x.npy",
            "--v=x.npy",
            "--out=out.npy",
            "--dout=x.npy",
            "--dq=dq.npy",
        ]
        log = run(*command, folder=folder)
        found = (folder / "found").read_text()
    picked = re.findall(r"kernel: (.*)", log)
    # A plan warns when it gives up its first choice.
    if found or "warning:" in log or [line.split()[0] for line in picked] != KERNELS:
        raise ToolError(f"FAIL  {gpu.name}\n{log}{found[:2000]}")
    return picked


def main() -> int:
    parser = make_parser(__doc__, only="on the names of GPUs, such as apple")
    args = parser.parse_args()
    gpus = [gpu for gpu in GPUS if re.search(args.only, gpu.name)]
    if not gpus:
        parser.error(f"no GPU matches '{args.only}'")
    # A plan's check takes minutes here, so GPUs that get the same sizes share it.
    with tempfile.TemporaryDirectory() as cache:
        for gpu in gpus:
            start = time.monotonic()
            picked = check(args.build, gpu, cache)
            print(
                f"ok    {gpu.name}, in {time.monotonic() - start:.0f} s", *picked, sep="\n      ", flush=True
            )
    return 0


if __name__ == "__main__":
    exit_with(main)
