"""What is compiled for which GPU."""

import itertools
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
    "sm_89": Target(nvidia.build),
    "sm_90": Target(nvidia.build),
    "gfx90a": Target(amd.build),
    "gfx942": Target(amd.build),
    "gfx1030": Target(amd.build, has_matrix_unit=False),
    "gfx1100": Target(amd.build),
    "gfx1201": Target(amd.build),
    "tgllp": Target(intel.build, has_matrix_unit=False),
    "dg2": Target(intel.build),
    "pvc": Target(intel.build),
}
TYPES = ["f16", "bf16", "f32", "f32_in_f16"]  # the last has f32 queries, f16 keys and an f16 compute type
HEAD_DIMS = [64, 128]
FAMILIES = ["tiled", "mma", "backward:gpu", "decode:gpu", "decode:mma", "weights", "drafts"]
FEATURES = [
    "plain",
    "pages",
    "dropout",
    "drafts",
    "all",
]  # as recipe.c names them; with all, a kernel only has to compile


@dataclass(frozen=True)
class Case:
    target: str
    family: str
    dtype: str
    head_dim: int
    features: str

    def __str__(self) -> str:
        return f"{self.target}-{self.family}-{self.dtype}-{self.head_dim}-{self.features}"


def plans_choose(case: Case) -> bool:
    on_matrix_unit = TARGETS[case.target].has_matrix_unit and case.dtype != "f32"
    return case.family != "tiled" if on_matrix_unit else "mma" not in case.family


def every_case(head_dims: list[int]) -> list[Case]:
    choices = itertools.product(TARGETS, FAMILIES, TYPES, head_dims, FEATURES)
    return [case for case in itertools.starmap(Case, choices) if plans_choose(case)]


# Patterns for the names of cases. Where there is no matrix unit, f16 and bf16 go to tiled.
ONE_PER_VENDOR = "(sm_90|gfx1100|pvc)"
USUAL = [
    r".*-mma-(f16-128|bf16-64)-plain",
    r".*-tiled-(f32-128|f16-64)-plain",
    rf"{ONE_PER_VENDOR}-mma-f32_in_f16-128-plain",
    rf"{ONE_PER_VENDOR}-decode:mma-f16-128-pages",
    r".*-backward:gpu-bf16-128-plain",
    rf"{ONE_PER_VENDOR}-(mma-bf16|tiled-f32|decode:gpu-f16)-128-dropout",
    rf"{ONE_PER_VENDOR}-(backward:gpu|weights|drafts)-f16-128-drafts",
    rf"{ONE_PER_VENDOR}-mma-bf16-128-all",
    r"gfx1100-(tiled|backward:gpu|decode:gpu)-f32-128-all",
    r"sm_90-decode:mma-f32_in_f16-64-all",
]
FULL = [
    *USUAL,
    r".*-decode:mma-(f16-128-pages|f32_in_f16-64-plain|bf16-128-all)",
    r".*-(mma|tiled)-.*-plain",
    r".*-(mma-bf16-.*|tiled-f32-128|decode:gpu-f16-128)-dropout",
    r".*-(backward:gpu-f32-64|decode:gpu-f32-128)-plain",
    r".*-(backward:gpu|weights|drafts)-f16-128-drafts",
    r".*-(mma-bf16|tiled-f32|backward:gpu-f32)-128-all",
]
