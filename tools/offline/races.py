#!/usr/bin/env python3
"""Runs small cases of the GPU kernels under Oclgrind. Fails on a race, an uninitialised value, an access out
of bounds, a misuse of the API or a wrong result. See docs/gpu-checks.md."""

import argparse
import re
import sys
import time
from pathlib import Path

from recipe import DEFAULT_BUILD, ToolError
from simulator import simulate, simulate_with_gpu_barriers, source_of
from small_cases import CASES, Case

SHOWN_FAULTS = 3


def find_faults(build: Path, case: Case) -> list[str]:
    source = source_of(build, case)
    faults = list(simulate(build, case, source, "--uninitialized", "--check-api"))
    return [*faults, *(simulate_with_gpu_barriers(build, case, source) if case.is_twin else ())]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="on the names of cases, as printed")
    parser.add_argument("--build", type=Path, default=DEFAULT_BUILD, metavar="DIR", help="CMake's folder")
    args = parser.parse_args()
    cases = [case for case in CASES if re.search(args.only, str(case))]
    if not cases:
        parser.error(f"no case matches '{args.only}'")

    failed = 0
    for case in cases:
        start = time.monotonic()
        faults = find_faults(args.build, case)
        verdict = f"{'FAIL' if faults else 'ok':4}  {case}, in {time.monotonic() - start:.0f} s"
        print(verdict, *faults[:SHOWN_FAULTS], sep="\n", flush=True)
        failed += bool(faults)
    print(f"{len(cases) - failed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ToolError as error:
        sys.exit(str(error))
