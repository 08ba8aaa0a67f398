#!/usr/bin/env python3
"""Fails unless each file in cl/ compiles alone and with no build options, no name is defined in two of them,
and config.h lists every macro that the host defines."""

import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from script import REPOSITORY, exit_with, require

KERNELS = REPOSITORY / "cl"
COMPILER = "clang-19"

DEFINITION = re.compile(
    r"^(?:INLINE|BRANCHING|OUT_OF_LINE) [^(]*?(\w+)\([^;{]*\{|^#define (\w+)|^\} (\w+);", re.MULTILINE
)
# Each schedule has a struct of these names, for the same purpose.
PER_KERNEL = {"scratch", "shared_memory", "OWN_TENSORS"}


def compile_alone(path: Path) -> Iterator[str]:
    """A header goes in twice, which needs its guard."""
    source = f'#include "{path}"\n' * (2 if path.suffix == ".h" else 1)
    flags = (KERNELS / "compile_flags.txt").read_text().split()
    command = [COMPILER, *flags, "-fsyntax-only", "-Werror", "-"]
    result = subprocess.run(command, input=source, cwd=KERNELS, capture_output=True, text=True, check=False)
    if result.returncode:
        yield f"{path.relative_to(REPOSITORY)} does not compile alone:\n{result.stderr}"


def owner_of(path: Path) -> str:
    """Files that implement one interface, or one side of a conditional, count as one."""
    if path.parent.name == "mma" or path.name == "fma_layout.h":
        return "the layouts"
    if path.name in ("kept_keys.h", "streamed_keys.h"):
        return "the products of tiled"
    if path.name in ("config.h", "example_config.h"):
        return "the configuration"
    if path.name in ("arch.h", "dialect.h"):
        return "the dialect"
    return str(path.relative_to(REPOSITORY))


def names_defined_twice(paths: list[Path]) -> Iterator[str]:
    owners = defaultdict(set)
    for path in paths:
        for groups in DEFINITION.findall(path.read_text()):
            owners["".join(groups)].add(owner_of(path))
    for name, found in owners.items():
        if len(found) > 1 and name not in PER_KERNEL:
            yield f"{name} is defined in {' and in '.join(sorted(found))}"


def macros_not_listed() -> Iterator[str]:
    listed = (KERNELS / "common/config.h").read_text().partition("*/")[0]
    host = "".join(path.read_text() for path in (REPOSITORY / "host/families").iterdir())
    tiles = re.findall(r'\[(TILE_\w+)\] = \{"', host)
    for name in sorted({*re.findall(r" -D(\w+)\b(?!%)", host), *tiles}):
        if not re.search(rf"\b{name}\b", listed):
            yield f"the host defines {name}, which config.h does not list"


def main() -> int:
    require(COMPILER)
    paths = sorted(path for path in KERNELS.rglob("*") if path.suffix in (".h", ".cl"))
    faults = [fault for path in paths for fault in compile_alone(path)]
    faults += [*names_defined_twice(paths), *macros_not_listed()]
    print(*faults, f"{len(paths)} files, {len(faults)} faults", sep="\n", file=sys.stderr)
    return int(bool(faults))


if __name__ == "__main__":
    exit_with(main)
