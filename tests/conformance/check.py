#!/usr/bin/env python3
"""Checks `clattn run` against attention in float64, from the outside. It needs NumPy. For example:

    check.py build/clattn forward inputs
    check.py build/clattn forward --only 'window|prefix' --flags='--kernel tiled'
    check.py build/clattn serving --random 100 --seed 3 --only '_f16_64$'

A random case's name ends with all that makes it need a kernel of its own, as in
forward/random_0_17_bf16_80_softcap, so --only can choose many cases that compile few kernels.
"""

import argparse
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import cases
import driver
import inputs
import numpy as np

from reference import Problem


def against_reference(problem: Problem) -> inputs.Check:
    return lambda command, folder: driver.check(command, problem, folder)


def select(group: str, count: int, seed: int, dtype: str) -> Iterator[tuple[str, inputs.Check]]:
    if group == "inputs":
        yield from inputs.checks()
    elif count:
        for n in range(count):
            problem = cases.random_problem(np.random.default_rng([seed, n]), group)
            yield f"random_{seed}_{n}_{cases.layer_name(problem)}", against_reference(problem)
    else:
        for name, problem in cases.GROUPS[group]():
            yield name, against_reference(cases.in_type(problem, dtype))


def report(checks: Iterable[tuple[str, inputs.Check]], command: list[str], keep: Path | None = None) -> int:
    passed = failed = 0
    for name, check in checks:
        with tempfile.TemporaryDirectory() as scratch:
            folder = keep / name if keep else Path(scratch)
            folder.mkdir(parents=True, exist_ok=True)
            try:
                check(command, folder)
                passed += 1
            except (driver.Mismatch, OSError, ValueError, subprocess.TimeoutExpired) as problem:
                print(f"FAIL {name}: {problem}", flush=True)
                failed += 1
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0 or passed == 0)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clattn", help="the executable, with any wrapper in front: 'oclgrind build/clattn'")
    parser.add_argument("groups", nargs="+", choices=[*cases.GROUPS, "inputs"])
    parser.add_argument("--only", default="", help="a regular expression on case names")
    parser.add_argument("--flags", default="", help="added to every `clattn run`")
    parser.add_argument(
        "--random", type=int, default=0, help="this many random cases in place of the named ones"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--dtype",
        choices=driver.TOLERANCE,
        default="f32",
        help="for the named cases that have no type of their own",
    )
    parser.add_argument("--keep", type=Path, help="leave each case's files under this folder")
    args = parser.parse_args()
    named = (
        (f"{g}/{name}", check)
        for g in args.groups
        for name, check in select(g, args.random, args.seed, args.dtype)
    )
    command = [*shlex.split(args.clattn), "run", *shlex.split(args.flags)]
    return report(((name, check) for name, check in named if re.search(args.only, name)), command, args.keep)


if __name__ == "__main__":
    sys.exit(main())
