#!/usr/bin/env python3
"""Prints a Markdown table of what the usual calls would load, launch and execute on GPUs that are not here.
Fails if a figure misses its bound and is no known shortfall. See docs/gpu-checks.md."""

import argparse
import math
import re
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from assembly import Compiled, count_scalar_products
from recipe import Recipe
from rehearsal import rehearse
from roofline_cases import CASES, Case
from script import ToolError, add_keep_flag, exit_with, make_parser
from shortfalls import LIST, Shortfalls, find_faults, find_misses, format_shortfalls, parse_shortfalls
from steady import count_per_matrix_instruction, steady_recipe
from targets import ONE_PER_VENDOR, compile_for
from traffic import loads_over_least

COLUMNS = (
    "Case | Kernel | Tiles | Bytes over least | Work-groups over cores | Workspace MB"
    " | Instructions per matrix instruction | Registers | Spills | Misses"
)


@dataclass(frozen=True)
class Bench:
    build: Path
    scratch: Path
    keep: Path
    compiled: dict[str, dict[str, Compiled]] = field(default_factory=dict)  # many cases share a kernel

    def compile(self, target: str, recipe: Recipe, name: str) -> dict[str, Compiled]:
        key = repr((target, recipe))
        if key not in self.compiled:
            self.compiled[key] = compile_for(target, recipe, self.keep / name)
        return self.compiled[key]

    def count_instructions(self, case: Case) -> list[float]:
        """For each matrix instruction of each main kernel."""
        planned = rehearse(self.build, case.target, case.row.call)
        if "mma" not in planned.recipe.family:
            return [math.inf]
        kernels = self.compile(case.target, steady_recipe(planned.recipe), f"{case}-steady")
        return [count_per_matrix_instruction(kernels[name].code) for name in planned.launches]


def measure(case: Case, bench: Bench, only_bounded: bool) -> tuple[str, Shortfalls]:
    """Returns the table's row, and the bounds that the case misses."""
    planned = rehearse(bench.build, case.target, case.row.call)
    kernels = bench.compile(case.target, planned.recipe, str(case))
    main = [kernels[name] for name in planned.launches]
    groups = min(launch.groups for launch in planned.launches.values())
    figures = {
        "groups": groups / planned.cores,
        "workspace": planned.workspace / 1e6,
        "scalar_products": sum(count_scalar_products(kernel.code) for kernel in main),
        "spills": max(max(kernel.spills.values()) for kernel in kernels.values()),
    }
    loads = counts = ""
    if "bytes" in case.bounds or not only_bounded:
        figures["bytes"] = loads_over_least(bench.build, case.target, case.row.call, planned, bench.scratch)
        loads = f"{figures['bytes']:.2f}"
    if "instructions" in case.bounds or not only_bounded:
        instructions = bench.count_instructions(case)
        counts = ", ".join("-" if math.isinf(count) else f"{count:.1f}" for count in instructions)
    if "instructions" in case.bounds:
        plain = max(bench.count_instructions(Case(case.target, case.row.plain)))
        figures["instructions"] = math.inf if math.isinf(plain) else max(instructions) / plain
        counts += f" ({figures['instructions']:.2f} times plain)"
    misses = find_misses(case, figures)
    cells = (
        *(case, planned.recipe.family, planned.recipe.tiles, loads, f"{groups} / {planned.cores}"),
        *(f"{figures['workspace']:.1f}", counts, ", ".join(str(kernel.registers) for kernel in main)),
        *(figures["spills"], ", ".join(name for _, name in misses)),
    )
    return f"| {' | '.join(map(str, cells))} |", misses


def parse_arguments() -> argparse.Namespace:
    parser = make_parser(__doc__, only="any cases, by names like gfx942-decode-4-pages")
    parser.add_argument("--bounded", action="store_true", help="skip the slow figures that have no bound")
    parser.add_argument("--record", action="store_true", help=f"write these cases' misses to {LIST.name}")
    add_keep_flag(parser)
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    pattern = args.only or f"^{ONE_PER_VENDOR}-"
    cases = [case for case in CASES if re.search(pattern, str(case))]
    if not cases:
        raise ToolError(f"no case matches '{pattern}'")
    known = parse_shortfalls(LIST.read_text())
    print(f"| {COLUMNS} |\n|{'---|' * len(COLUMNS.split('|'))}")
    failures, within = [], 0
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args.build, Path(folder), args.keep or Path(folder))
        for case in cases:
            try:
                row, misses = measure(case, bench, args.bounded)
            except ToolError as error:
                failures.append(f"FAIL {case}: {error}")
                continue
            print(row, flush=True)
            within += not misses
            if args.record:
                known = {key: figure for key, figure in known.items() if key[0] != str(case)} | misses
                LIST.write_text(format_shortfalls(known))
            failures += [f"FAIL {case}: {fault}" for fault in find_faults(case, misses, known)]
    summary = f"{within} of {len(cases)} cases are within their bounds; {len(failures)} failures"
    print("", *failures, summary, sep="\n", file=sys.stderr)
    return int(bool(failures))


if __name__ == "__main__":
    exit_with(main)
