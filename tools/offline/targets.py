"""The GPUs that kernels are compiled for. names.c has what their drivers report."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import amd
import intel
import nvidia
from assembly import Compiled
from recipe import Recipe


@dataclass(frozen=True)
class Target:
    build: Callable[[str, Recipe, Path], dict[str, Compiled]]
    has_matrix_unit: bool = True  # stated here, so that a library that overlooks one fails


TARGETS = {
    "sm_80": Target(nvidia.build),
    "sm_86": Target(nvidia.build),
    "sm_89": Target(nvidia.build),
    "sm_90": Target(nvidia.build),
    "sm_120": Target(nvidia.build),
    "gfx90a": Target(amd.build),
    "gfx942": Target(amd.build),
    "gfx1030": Target(amd.build, has_matrix_unit=False),
    "gfx1100": Target(amd.build),
    "gfx1151": Target(amd.build),
    "gfx1201": Target(amd.build),
    "tgllp": Target(intel.build, has_matrix_unit=False),
    "mtl": Target(intel.build, has_matrix_unit=False),
    "dg2": Target(intel.build),
    "pvc": Target(intel.build),
    "lnl": Target(intel.build),
    "bmg": Target(intel.build),
}
ONE_PER_VENDOR = "(sm_90|gfx1100|pvc)"


def compile_for(target: str, recipe: Recipe, folder: Path) -> dict[str, Compiled]:
    """Leaves the assembly in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "kernel.cl").write_text(recipe.source)
    return TARGETS[target].build(target, recipe, folder)
