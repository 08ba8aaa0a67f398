"""Runs clattn and reads its answers."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .cases import Case


class Clattn:
    """The executable, and a folder for the tensors that it reads and writes."""

    def __init__(self, executable: str, device: str, flags: list[str], folder: Path) -> None:
        self.executable, self.device, self.flags, self.folder = executable, device, flags, folder
        self.peak_gflops = 0.0

    def ask(self, command: str, *flags: str, wrapper: tuple[str, ...] = ()) -> Any:
        """Returns the JSON that the command prints. Flags that come later win, so the user's come last."""
        argv = [*wrapper, self.executable, command, "--device", self.device, *flags, *self.flags]
        done = subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=False)
        if done.returncode:
            sys.exit(f"{shlex.join(argv)} ended with status {done.returncode}")
        return json.loads(done.stdout)

    def bench(self, *flags: str) -> Any:
        """Also keeps the best peak so far: one from a busy moment would flatter every row."""
        answer = self.ask("bench", "--json", *flags)
        self.peak_gflops = max(self.peak_gflops, answer["peak_gflops"])
        return answer

    def measure_yardsticks(self) -> float:
        """Returns the read bandwidth in GB/s."""
        return float(self.bench("--peak")["read_gb_per_s"])

    def store(self, case: Case, inputs: list[torch.Tensor]) -> list[str]:
        """Returns the flags that run the case on these tensors."""
        flags = case.flags
        for name, tensor in zip(("q", "k", "v", "dout"), inputs, strict=False):
            path = self.folder / f"{name}{case.tokens}.npy"
            np.save(path, (tensor.float() if case.dtype == "bf16" else tensor).cpu().numpy())
            flags += [f"--{name}", str(path)]
        return flags

    def time(self, flags: list[str], calls: int, saved: Sequence[str] = ()) -> tuple[str, float]:
        """Returns the kernel and its best time in milliseconds. `saved` names results for `load`."""
        files = [f"--{name}={self.folder / name}.npy" for name in saved]
        times = self.ask("run", *flags, "--out", os.devnull, *files, "--repeat", str(calls))
        return times["kernel"], times["min_ms"]

    def load(self, name: str) -> torch.Tensor:
        return torch.from_numpy(np.load(self.folder / f"{name}.npy"))

    def peak_bytes(self, flags: list[str]) -> int:
        # A child inherits its parent's high-water mark, so a fresh, small interpreter has to start it.
        script = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        peak = self.ask("run", *flags, "--out", os.devnull, wrapper=(sys.executable, "-c", script))
        return int(peak) * (1 if sys.platform == "darwin" else 1024)
