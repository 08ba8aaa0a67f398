#!/usr/bin/env python3
"""Compiles the GPU kernels for GPUs that are not here, and prints a Markdown table of what they take.
Fails if one spills, lacks its matrix instruction or does not build. See docs/gpu-checks.md."""

import argparse
import itertools
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import amd
import intel
import nvidia
from assembly import Compiled, products_per_load
from recipe import DEFAULT_BUILD, Recipe, ToolError, read_recipe


@dataclass(frozen=True)
class Target:
    build: Callable[[str, Recipe, Path], Compiled]
    has_matrix_unit: bool = True  # stated here, so that a library that overlooks one fails


TARGETS = {
    "sm_80": Target(nvidia.build),
    "sm_89": Target(nvidia.build),
    "sm_90": Target(nvidia.build),
    "gfx90a": Target(amd.build),
    "gfx942": Target(amd.build),
    "gfx1030": Target(amd.build, has_matrix_unit=False),
    "gfx1100": Target(amd.build),
    "gfx1201": Target(amd.build),
    "tgllp": Target(intel.build, has_matrix_unit=False),
    "dg2": Target(intel.build),
    "pvc": Target(intel.build),
}
# Each type's kernel, without a matrix unit and with one.
KERNELS = {"f16": ("tiled", "mma"), "bf16": ("tiled", "mma"), "f32": ("tiled", "tiled")}
HEAD_DIMS = [64, 128]
ALL_FEATURES = 0b111111

COLUMNS = "Target | Kernel | Type | Head | Tiles | Registers | Local KiB | Occupancy | Multiply-adds per load"


@dataclass(frozen=True)
class Case:
    target: str
    kernel: str
    dtype: str
    head_dim: int
    features: int = 0  # with any, it only has to compile

    def __str__(self) -> str:
        name = f"{self.target}-{self.kernel}-{self.dtype}-{self.head_dim}"
        return name + "-features" * bool(self.features)


@dataclass(frozen=True)
class Outcome:
    faults: list[str]
    row: str = ""


def list_cases(targets: list[str], dtypes: list[str], head_dims: list[int]) -> Iterator[Case]:
    for target in targets:
        kernels = {dtype: KERNELS[dtype][TARGETS[target].has_matrix_unit] for dtype in dtypes}
        for dtype, head_dim in itertools.product(dtypes, head_dims):
            yield Case(target, kernels[dtype], dtype, head_dim)
        for kernel, dtype in {kernel: dtype for dtype, kernel in kernels.items()}.items():
            yield Case(target, kernel, dtype, max(head_dims), ALL_FEATURES)


def judge(case: Case, recipe: Recipe, compiled: Compiled) -> Outcome:
    faults = [f"{amount} {kind}" for kind, amount in compiled.spills.items() if amount]
    if case.kernel == "mma" and not any(instruction.matrix_products for instruction in compiled.code):
        faults.append("no matrix instruction")
    ratios = products_per_load(compiled.code)
    if not ratios:
        faults.append("no loop that multiplies and loads from local memory")
    cells = (
        *(case.target, recipe.kernel, case.dtype, case.head_dim, recipe.tiles),
        *(compiled.registers, f"{compiled.local_bytes / 1024:.1f}", compiled.occupancy),
        ", ".join(f"{ratio:.1f}" for ratio in ratios),
    )
    return Outcome(faults, f"| {' | '.join(map(str, cells))} |")


def check(case: Case, build: Path, tiles: str, folder: Path) -> Outcome:
    try:
        recipe = read_recipe(build, case.target, case.dtype, case.head_dim, case.features, case.kernel, tiles)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "kernel.cl").write_text(recipe.source)
        compiled = TARGETS[case.target].build(case.target, recipe, folder)
    except ToolError as error:
        return Outcome([str(error)])
    return Outcome([]) if case.features else judge(case, recipe, compiled)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--type", nargs="+", choices=KERNELS, default=list(KERNELS))
    parser.add_argument("--dim", nargs="+", type=int, default=HEAD_DIMS, help="head sizes")
    parser.add_argument("--tiles", default="", help="in place of the built-in ones: 'rows=64 keys=32'")
    parser.add_argument("--no-features", action="store_true", help="leave out the builds with all features")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the assembly in DIR/CASE/kernel.s")
    parser.add_argument("--jobs", type=int, default=1, help="builds at a time")
    parser.add_argument("--build", type=Path, default=DEFAULT_BUILD, metavar="DIR", help="CMake's folder")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    cases = [c for c in list_cases(args.target, args.type, args.dim) if not (c.features and args.no_features)]
    print(f"| {COLUMNS} |\n|{'---|' * len(COLUMNS.split('|'))}")
    failures = []
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.jobs) as pool:
        root = args.keep or Path(scratch)
        outcomes = pool.map(lambda case: check(case, args.build, args.tiles, root / str(case)), cases)
        for case, outcome in zip(cases, outcomes, strict=True):
            if outcome.row:
                print(outcome.row, flush=True)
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
