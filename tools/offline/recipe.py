"""What the library would compile on a given GPU, as clattn-recipe prints it."""

from dataclasses import dataclass
from pathlib import Path

from script import run


@dataclass(frozen=True)
class Recipe:
    family: str
    tiles: str
    items: int
    kernels: list[str]
    options: list[str]
    source: str


def read_recipe(
    build: Path, target: str, dtype: str, head: int | str, features: str, family: str, tiles: str = ""
) -> Recipe:
    text = run(build.resolve() / "clattn-recipe", target, dtype, str(head), features, family, tiles)
    name, sizes, items, kernels, options, source = text.split("\n", 5)
    return Recipe(name, sizes, int(items), kernels.split(), options.split(), source)
