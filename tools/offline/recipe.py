"""What the library would compile on a given GPU, as clattn-recipe prints it."""

from dataclasses import dataclass
from pathlib import Path

from script import run

# Of a family's kernels, those that do the work.
MAIN_KERNELS = ("attend", "query_gradients", "key_gradients")


@dataclass(frozen=True)
class Recipe:
    family: str
    tiles: str
    items: int
    kernels: list[str]
    options: list[str]
    source: str

    def tile_size(self, name: str) -> int:
        return int(dict(size.split("=") for size in self.tiles.split())[name])


def parse_recipe(text: str) -> Recipe:
    name, sizes, items, kernels, options, source = text.split("\n", 5)
    return Recipe(name, sizes, int(items), kernels.split(), options.split(), source)


def read_recipe(
    build: Path, target: str, dtype: str, head: int | str, features: str, family: str, tiles: str = ""
) -> Recipe:
    program = build.resolve() / "clattn-recipe"
    return parse_recipe(run(program, target, dtype, str(head), features, family, tiles))
