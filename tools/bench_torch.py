#!/usr/bin/env python3
"""Times PyTorch's scaled_dot_product_attention and `clattn run` in turn, and compares their results.

    tools/bench_torch.py build/clattn
    tools/bench_torch.py build/clattn --peers flex openvino onnxruntime ggml
    tools/bench_torch.py build/clattn --device gpu --json
    tools/bench_torch.py build/clattn --only 'training|short'
    tools/bench_torch.py build/clattn --only 'window|prefix' --flags='--kernel tiled'

All sides get the same inputs and cores, and are timed on the wall clock from the call until the device is
finished. They alternate over several rounds and each one's best time counts, since other work on a machine
only ever slows a call down. A row's speed is against the fastest of the others. The last tables compare
clattn with itself, with and without a feature. Needs NumPy and PyTorch.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

import torch
from benchmarks.against_torch import compare_group, comparison_cells
from benchmarks.cases import SUITES, Case
from benchmarks.contrasts import PAIRS, Pair, contrast_cells, measure_contrasts
from benchmarks.executable import Clattn
from benchmarks.markdown import print_table
from benchmarks.peers import TITLES
from benchmarks.same_device import use_same_device
from benchmarks.scaling import growth_cells, measure_growth

# Rounds, and the least timed calls in each. A GPU's calls are short, and starting a process on it is slow.
EFFORT = {"cpu": (3, 4), "gpu": (2, 30)}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    built = Path(__file__).resolve().parents[1] / "build" / "clattn"
    parser.add_argument("clattn", nargs="?", default=str(built), help="the executable; default build/clattn")
    parser.add_argument("--device", choices=list(SUITES), default="cpu")
    groups = {**SUITES["cpu"], **PAIRS["cpu"], "scaling": []}
    parser.add_argument("--only", default="", metavar="REGEX", help=f"on 'GROUP: ROW'; {', '.join(groups)}")
    parser.add_argument("--rounds", type=int, help="turns for each side; default 3, or 2 on a GPU")
    parser.add_argument("--flags", default="", help="for clattn: --kernel, --tiles or --device")
    parser.add_argument("--peers", nargs="+", choices=list(TITLES), default=[], help="to time beside PyTorch")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draws the speeds too; needs Matplotlib")
    parser.add_argument("--json", action="store_true", help="in place of the Markdown")
    args = parser.parse_args()
    if args.rounds is not None and args.rounds < 1:
        parser.error("--rounds must be at least 1")
    try:
        re.compile(args.only)
    except re.error as error:
        parser.error(f"--only: {error}")
    if not os.access(args.clattn, os.X_OK):
        parser.error(f"{args.clattn} is not an executable; build it, or give its path")
    return args


Row = TypeVar("Row", Case, Pair)


def select(groups: dict[str, list[Row]], pattern: str) -> dict[str, list[Row]]:
    chosen = {
        group: [row for row in rows if re.search(pattern, f"{group}: {row.name}")]
        for group, rows in groups.items()
    }
    return {group: rows for group, rows in chosen.items() if rows}


def main() -> int:
    args = parse_arguments()
    rounds, calls = EFFORT[args.device]
    rounds = args.rounds or rounds
    cases, pairs = select(SUITES[args.device], args.only), select(PAIRS[args.device], args.only)
    scaling = args.device == "cpu" and re.search(args.only, "scaling: ")
    if not cases and not pairs and not scaling:
        sys.exit(f"--only: no row matches {args.only!r}")

    with tempfile.TemporaryDirectory() as folder:
        clattn = Clattn(args.clattn, args.device, shlex.split(args.flags), Path(folder))
        device = clattn.bench("--peak")["device"]
        twin = use_same_device(device)
        rows = [
            row
            for group in cases
            for row in compare_group(group, cases[group], clattn, twin, rounds, calls, args.peers)
        ]
        growth = measure_growth(clattn, rounds) if scaling else []
        contrasts = [row for group in pairs for row in measure_contrasts(group, pairs[group], clattn, rounds)]

    if args.json:
        report = {
            "device": device,
            "torch": torch.__version__,
            "peak_gflops": clattn.peak_gflops,
            "results": [asdict(row) for row in rows],
            "scaling": [asdict(row) for row in growth],
            "contrasts": [asdict(row) for row in contrasts],
        }
        print(json.dumps(report, indent=1))
    else:
        print(f"{device['name']}, {device['compute_units']} compute units, PyTorch {torch.__version__}.")
        print(f"Measured peak of f32 multiply-adds: {clattn.peak_gflops:,.0f} GFLOP/s.")
        for group in cases:
            print_table(group, [comparison_cells(row, clattn, twin) for row in rows if row.group == group])
        print_table("scaling", [growth_cells(row, growth[0]) for row in growth])
        for group in pairs:
            print_table(group, [contrast_cells(row) for row in contrasts if row.group == group])
    if args.chart and rows:
        from benchmarks.chart import draw_chart

        draw_chart(rows, args.chart)
    return 0 if all(row.agrees for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
