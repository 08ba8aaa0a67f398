#!/usr/bin/env python3
"""Removes each barrier from the kernels in turn, and fails unless the runs of races.py then report a race.
See docs/gpu-checks.md."""

import argparse
import functools
import re
import sys
from pathlib import Path

from barrier_sites import Site, find_barriers, replace_barriers
from recipe import DEFAULT_BUILD, ToolError
from simulator import simulate, simulate_with_gpu_barriers, source_of
from small_cases import CASES, Case

KERNEL_FOLDER = Path(__file__).resolve().parents[2] / "cl"


@functools.cache
def has_race(build: Path, case: Case, source: str, gpu_barriers: bool) -> bool:
    return bool((simulate_with_gpu_barriers if gpu_barriers else simulate)(build, case, source).races)


def case_that_catches(build: Path, site: Site) -> Case | None:
    for case in CASES:
        source = source_of(build, case)
        gpu_barriers = case.is_twin and not site.in_exchange
        if site not in find_barriers(source):
            continue
        if has_race(build, case, replace_barriers(source, [site], ";"), gpu_barriers):
            if has_race(build, case, source, gpu_barriers):
                raise ToolError(f"{case} has a race with all its barriers; races.py shows it")
            return case
    return None


def all_barriers() -> list[Site]:
    """From the files, so that a kernel without a case in small_cases.py fails."""
    paths = sorted(path for pattern in ("*.cl", "*.h") for path in KERNEL_FOLDER.rglob(pattern))
    return [site for path in paths for site in find_barriers(f'#line 1 "{path.name}"\n{path.read_text()}')]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="on places, such as mma.cl:45")
    parser.add_argument("--build", type=Path, default=DEFAULT_BUILD, metavar="DIR", help="CMake's folder")
    args = parser.parse_args()
    sites = [site for site in all_barriers() if re.search(args.only, str(site))]
    if not sites:
        parser.error(f"no barrier matches '{args.only}'")

    missed = 0
    for site in sites:
        case = case_that_catches(args.build, site)
        print(f"ok    {site}: a race in {case}" if case else f"FAIL  {site}: no case needs it", flush=True)
        missed += not case
    print(f"{len(sites) - missed} removals caught, {missed} missed")
    return int(missed > 0)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ToolError as error:
        sys.exit(str(error))
