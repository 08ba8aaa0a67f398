#!/usr/bin/env python3
"""Runs small cases of the GPU kernels under Oclgrind. Fails on a race, an uninitialised value, an access out
of bounds, a misuse of the API or a wrong result. See docs/gpu-checks.md."""

import re
import time
from pathlib import Path

from script import exit_with, make_parser
from simulator import simulate, simulate_with_gpu_barriers, source_of
from small_cases import CASES, Case

SHOWN_FAULTS = 3


def find_faults(build: Path, case: Case) -> list[str]:
    source = source_of(build, case)
    faults = list(simulate(build, case, source, "--uninitialized", "--check-api"))
    return [*faults, *(simulate_with_gpu_barriers(build, case, source) if case.is_twin else ())]


def main() -> int:
    parser = make_parser(__doc__, only="on the names of cases, as printed; '.' takes them all")
    args = parser.parse_args()
    cases = [case for case in CASES if (re.search(args.only, str(case)) if args.only else case.is_usual)]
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
    exit_with(main)
