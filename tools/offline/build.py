#!/usr/bin/env python3
"""Compiles the GPU kernels for GPUs that are not here, and prints a Markdown table of what they take.
Fails if one spills, lacks its matrix instruction or does not build. See docs/gpu-checks.md."""

import argparse
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from assembly import Compiled, products_per_load
from build_cases import FULL, HEADS, KNOWN_SPILLS, USUAL, Case, every_case
from recipe import MAIN_KERNELS, Recipe, read_recipe
from script import ToolError, add_keep_flag, make_parser
from targets import compile_for

COLUMNS = "Target | Kernel | Type | Head | Tiles | Registers | Local KiB | Occupancy | Multiply-adds per load"


@dataclass(frozen=True)
class Outcome:
    faults: list[str]
    rows: list[str] = field(default_factory=list)


def judge_spills(case: Case, kernels: dict[str, Compiled]) -> list[str]:
    spills = [f"{name}: {n} {kind}" for name, k in kernels.items() for kind, n in k.spills.items() if n]
    if re.fullmatch("|".join(KNOWN_SPILLS), str(case)):
        return [] if spills else ["it does not spill: take it out of KNOWN_SPILLS"]
    return spills


def find_faults(case: Case, name: str, compiled: Compiled) -> list[str]:
    faults = []
    if name in MAIN_KERNELS:
        if "mma" in case.family and not any(instruction.matrix_products for instruction in compiled.code):
            faults.append("no matrix instruction")
        if case.family != "decode:gpu" and not products_per_load(compiled.code):
            faults.append("no loop that multiplies and loads from local memory")
    return [f"{name}: {fault}" for fault in faults]


def table_row(case: Case, recipe: Recipe, name: str, compiled: Compiled) -> str:
    features = "" if case.features == "plain" else f" + {case.features}"
    kernel = (recipe.family if name == "attend" else name) + features
    cells = (
        *(case.target, kernel, case.dtype, case.head, recipe.tiles),
        *(compiled.registers, f"{compiled.local_bytes / 1024:.1f}", compiled.occupancy),
        ", ".join(f"{ratio:.1f}" for ratio in products_per_load(compiled.code)),
    )
    return f"| {' | '.join(map(str, cells))} |"


def check(case: Case, args: argparse.Namespace, folder: Path) -> Outcome:
    try:
        recipe = read_recipe(
            args.build, case.target, case.dtype, case.head, case.features, case.family, args.tiles
        )
        kernels = compile_for(case.target, recipe, folder)
    except ToolError as error:
        return Outcome([str(error)])
    if case.features == "all":
        return Outcome([])
    return Outcome(
        judge_spills(case, kernels)
        + [fault for name, compiled in kernels.items() for fault in find_faults(case, name, compiled)],
        [table_row(case, recipe, name, kernels[name]) for name in MAIN_KERNELS if name in kernels],
    )


def head_name(text: str) -> str:
    """A case's name is also that of a folder."""
    return text.replace("/", "x")


def parse_arguments() -> argparse.Namespace:
    parser = make_parser(__doc__, only="any cases, by names like gfx942-mma-f16-128-plain")
    parser.add_argument("--full", action="store_true", help="more types, and training on every target")
    parser.add_argument("--dim", nargs="+", type=head_name, default=HEADS, help="head sizes: 128, 192/128")
    parser.add_argument("--tiles", default="", help="in place of the built-in ones: 'rows=64 keys=32'")
    add_keep_flag(parser)
    parser.add_argument("--jobs", type=int, default=1, help="builds at a time")
    args = parser.parse_args()
    if args.jobs < 1:
        parser.error("--jobs must be at least 1")
    return args


def main() -> int:
    args = parse_arguments()
    pattern = args.only or "|".join(FULL if args.full else USUAL)
    cases = [case for case in every_case(args.dim) if re.search(pattern, str(case))]
    if not cases:
        sys.exit(f"no case matches '{pattern}'")
    print(f"| {COLUMNS} |\n|{'---|' * len(COLUMNS.split('|'))}")
    failures = []
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.jobs) as pool:
        root = args.keep or Path(scratch)
        outcomes = pool.map(lambda case: check(case, args, root / str(case)), cases)
        for case, outcome in zip(cases, outcomes, strict=True):
            for row in outcome.rows:
                print(row, flush=True)
            if outcome.faults:
                failures.append(f"FAIL {case}: {'; '.join(outcome.faults)}")
    print(
        "",
        *failures,
        f"{len(cases) - len(failures)} passed, {len(failures)} failed",
        sep="\n",
        file=sys.stderr,
    )
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
