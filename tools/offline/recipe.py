"""What the library would compile on a given GPU, as clattn-recipe prints it."""

import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

DEFAULT_BUILD = Path(__file__).resolve().parents[2] / "build"


class ToolError(Exception):
    """A program is missing, failed, or printed something unexpected."""


@dataclass(frozen=True)
class Recipe:
    family: str
    tiles: str
    items: int
    kernels: list[str]
    options: list[str]
    source: str


def run(*command: str | Path, folder: Path | None = None) -> str:
    """Returns all that the command prints."""
    try:
        done = subprocess.run(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
    except FileNotFoundError as error:
        raise ToolError(f"{command[0]} is missing; see docs/gpu-checks.md") from error
    if done.returncode:
        raise ToolError(f"{shlex.join(map(str, command))} failed:\n{done.stdout[-2000:].rstrip()}")
    return done.stdout


def read_recipe(
    build: Path, target: str, dtype: str, head_dim: int, features: int, family: str, tiles: str = ""
) -> Recipe:
    text = run(build / "clattn-recipe", target, dtype, str(head_dim), str(features), family, tiles)
    name, sizes, items, kernels, options, source = text.split("\n", 5)
    return Recipe(name, sizes, int(items), kernels.split(), options.split(), source)
