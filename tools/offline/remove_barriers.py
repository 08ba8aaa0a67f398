#!/usr/bin/env python3
"""Removes each barrier from the kernels in turn, and fails unless the runs of races.py then report a race.
That they report none with all the barriers is for races.py to show. See docs/gpu-checks.md."""

import re
import time
from contextlib import closing
from pathlib import Path

from barrier_sites import Site, find_barriers, replace_barriers
from script import REPOSITORY, exit_with, make_parser
from simulator import is_race, simulate, simulate_with_gpu_barriers, source_of
from small_cases import CASES, Case

KERNEL_FOLDER = REPOSITORY / "cl"

# A pattern for the cases to try first, for a file that many include and of whose barriers few need all.
LIKELIEST = {
    "cl/gpu/epilogue.h": "4112 keys",
    "cl/gpu/kept_keys.h": "k_local=1",
    "cl/gpu/mma.cl": "team=2|decode:mma:dpas8",
    "cl/gpu/subgroup.h": "mma:rdna3",
    "cl/gpu/mma/emulated.h": "mma:cdna",
    "cl/gpu/mma/nvidia.h": "^mma:nvidia",
}


def case_that_catches(build: Path, site: Site) -> Case | None:
    """A run ends at its first race, so only those that find none take long."""
    usual = [case for case in CASES if case.is_usual]
    for case in sorted(usual, key=lambda case: not re.search(LIKELIEST.get(site.file, ""), str(case))):
        source = source_of(build, case)
        if site not in find_barriers(source):
            continue
        run = simulate_with_gpu_barriers if case.is_twin and not site.in_exchange else simulate
        with closing(run(build, case, replace_barriers(source, [site], ";"))) as reports:
            if any(map(is_race, reports)):
                return case
    return None


def all_barriers() -> list[Site]:
    """From the files, so that a kernel without a case in small_cases.py fails."""
    paths = sorted(path for pattern in ("*.cl", "*.h") for path in KERNEL_FOLDER.rglob(pattern))
    paths.remove(KERNEL_FOLDER / "plain/merge.cl")  # `clattn run` merges nothing
    sources = (f'#line 1 "{path.relative_to(REPOSITORY)}"\n{path.read_text()}' for path in paths)
    return [site for source in sources for site in find_barriers(source)]


def main() -> int:
    parser = make_parser(__doc__, only="on places, such as mma.cl:45")
    args = parser.parse_args()
    sites = [site for site in all_barriers() if re.search(args.only, str(site))]
    if not sites:
        parser.error(f"no barrier matches '{args.only}'")

    missed = 0
    for site in sites:
        start = time.monotonic()
        case = case_that_catches(args.build, site)
        verdict = f"ok    {site}: a race in {case}" if case else f"FAIL  {site}: no case needs it"
        print(f"{verdict}, in {time.monotonic() - start:.0f} s", flush=True)
        missed += not case
    print(f"{len(sites) - missed} removals caught, {missed} missed")
    return int(missed > 0)


if __name__ == "__main__":
    exit_with(main)
