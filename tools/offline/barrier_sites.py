"""Finds and rewrites the barriers in a kernel's source, whose includes are pasted in under #line."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

CALL = re.compile(r"group_barrier\(\);|barrier\(CLK_GLOBAL_MEM_FENCE\);")

# Their barriers and local memory stand in for exchanges that a GPU makes between registers.
EXCHANGE_FILES = ("cl/gpu/subgroup.h", "cl/gpu/mma/emulated.h", "cl/gpu/mma/nvidia.h")


@dataclass(frozen=True)
class Site:
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def in_exchange(self) -> bool:
        return self.file in EXCHANGE_FILES


def locate_lines(source: str) -> Iterator[tuple[Site, str]]:
    file, line = "", 1
    for text in source.splitlines(keepends=True):
        yield Site(file, line), text
        directive = re.match(r'#line (\d+) "(.+)"', text)
        file, line = (directive[2], int(directive[1])) if directive else (file, line + 1)


def find_barriers(source: str) -> list[Site]:
    return [site for site, text in locate_lines(source) if CALL.search(text)]


def replace_barriers(source: str, sites: Collection[Site], statement: str) -> str:
    lines = locate_lines(source)
    return "".join(CALL.sub(statement, text) if site in sites else text for site, text in lines)


def without_exchange_fences(source: str) -> str:
    """The exchanges still work, but Oclgrind no longer takes their barriers to order local memory."""
    return replace_barriers(source, [s for s in find_barriers(source) if s.in_exchange], "barrier(0);")
