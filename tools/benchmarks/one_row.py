"""Prints one row's comparison with PyTorch as JSON, or without a row only PyTorch's version.

hardware_report runs it, as `python -m benchmarks.one_row CLATTN DEVICE SUITE [GROUP CASE [FLAG...]]`, where
DEVICE is an entry of `clattn devices --json`.
"""

from __future__ import annotations

import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import torch

from .against_torch import compare
from .cases import SUITES
from .executable import Clattn
from .same_device import use_same_device

LEAST_CALLS = 5


def main(executable: str, description: str, suite: str, *row: str) -> None:
    print(f"PyTorch {torch.__version__} is loaded", file=sys.stderr)
    device = json.loads(description)
    twin = use_same_device(device)
    answer = {"torch": torch.__version__, "device": str(twin)}
    if row:
        group, name, *flags = row
        case = next(case for case in SUITES[suite][group] if case.name == name)
        with tempfile.TemporaryDirectory() as folder:
            clattn = Clattn(executable, str(device["index"]), flags, Path(folder))
            answer |= asdict(compare(group, case, clattn, twin, 1, LEAST_CALLS))
    print(json.dumps(answer))


if __name__ == "__main__":
    main(*sys.argv[1:])
