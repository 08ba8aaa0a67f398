"""What the library would do with a call on a given GPU, as clattn-rehearse prints it."""

from dataclasses import astuple, dataclass
from pathlib import Path

from recipe import MAIN_KERNELS, Recipe, parse_recipe
from script import run


@dataclass(frozen=True)
class Call:
    """In the order of clattn-rehearse's arguments. names.c gives the heads that share a key head."""

    dtype: str = "f16"
    head: str = "128"
    features: str = "plain"
    direction: str = "forward"
    kv_heads: int = 8
    batch: int = 1
    queries: int = 2048
    keys: int = 2048


@dataclass(frozen=True)
class Launch:
    groups: int
    tile_rows: int


@dataclass(frozen=True)
class Rehearsal:
    recipe: Recipe
    cores: int
    kv_bytes: int
    workspace: int
    launches: dict[str, Launch]  # of the main kernels
    loaded: float  # bytes of K and V, if the launches ran under count_loads.cpp


def parse_rehearsal(text: str) -> Rehearsal:
    report, _, recipe = text.partition("\n\n")
    lines: dict[str, list[list[str]]] = {}
    for name, *words in map(str.split, report.splitlines()):
        lines.setdefault(name, []).append(words)
    cores, kv_bytes, workspace = (int(lines[name][0][0]) for name in ("cores", "kv_bytes", "workspace"))
    launches = {name: Launch(int(n), int(rows)) for name, n, rows in lines["launch"] if name in MAIN_KERNELS}
    loaded = sum(int(size) * int(groups) / int(ran) for size, ran, groups in lines.get("loaded", []))
    return Rehearsal(parse_recipe(recipe), cores, kv_bytes, workspace, launches, loaded)


def command_for(build: Path, target: str, call: Call) -> list[str]:
    return [str(build.resolve() / "clattn-rehearse"), target, *map(str, astuple(call))]


def rehearse(build: Path, target: str, call: Call) -> Rehearsal:
    return parse_rehearsal(run(*command_for(build, target, call)))
