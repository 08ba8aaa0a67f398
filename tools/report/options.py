"""The command line."""

from __future__ import annotations

import argparse
import math
import os
import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

DESCRIPTION = """Builds clattn, runs its self-test on this machine's GPU, times the benchmark's main rows
beside PyTorch, tunes the worst, and writes one file. Run it again to continue where it stopped. It needs a C
compiler, CMake and the GPU's driver, and no network. docs/hardware-report.md has the details."""


@dataclass
class Options:
    out: Path
    minutes: float
    device: str
    only: re.Pattern[str]
    retry: bool
    hang_seconds: float
    jobs: int
    candidates: int | None
    build_dir: Path
    clattn: Path | None


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number")
    return float(text)


def count(text: str) -> int:
    return int(positive(str(int(text))))


def regex(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def path(text: str) -> Path:
    return Path(text).resolve()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parse_options() -> Options:
    parser = argparse.ArgumentParser(prog="hardware_report", description=DESCRIPTION)
    add = parser.add_argument
    add("--out", type=path, default="hardware-report.md", metavar="FILE", help="default %(default)s")
    add("--minutes", type=positive, default=8, metavar="N", help="the time limit; default %(default)s")
    add("--device", default="gpu", metavar="D", help="as for clattn; default gpu, and cpu rehearses")
    add(
        "--only",
        type=regex,
        default="^(selftest|prefill|decoding|training):",
        metavar="REGEX",
        help="on 'selftest: KERNEL LAYER' and the benchmark's 'GROUP: ROW'; default %(default)s",
    )
    add("--retry", action="store_true", help="run again what failed, crashed or hung")
    add(
        "--hang-seconds",
        type=positive,
        default=45,
        metavar="N",
        help="the longest silence of a step; default 45",
    )
    jobs = min(8, max(1, cores() // 2))
    add(
        "--jobs", type=count, default=jobs, metavar="N", help="self-tests at a time; default %(default)s here"
    )
    add("--candidates", type=count, metavar="N", help="the most tile sizes to try for a kernel")
    add("--build-dir", type=path, default=ROOT / "build-report", metavar="DIR", help="default build-report")
    add("--clattn", type=path, metavar="FILE", help="use this executable, and build nothing")
    options = Options(**vars(parser.parse_args()))
    if options.clattn and not (options.clattn.is_file() and os.access(options.clattn, os.X_OK)):
        parser.error(f"--clattn: {options.clattn} is not an executable")
    return options
