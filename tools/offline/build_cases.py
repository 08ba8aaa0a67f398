"""What is compiled for which GPU."""

import itertools
from dataclasses import dataclass

from targets import ONE_PER_VENDOR, TARGETS

FAMILIES = [
    *("tiled", "mma", "backward:gpu", "backward:mma", "decode:gpu", "decode:tiled", "decode:mma"),
    *("weights", "drafts", "dbias"),
]
# As names.c has them. With all features, a kernel only has to compile.
TYPES = ["f16", "bf16", "f32", "q8_0", "f32_in_f16", "f32_over_q8_0"]
HEADS = ["64", "128", "192x128", "256", "576x512"]
FEATURES = ["plain", "pages", "bias", "dropout", "drafts", "all"]


@dataclass(frozen=True)
class Case:
    target: str
    family: str
    dtype: str
    head: str
    features: str

    def __str__(self) -> str:
        return f"{self.target}-{self.family}-{self.dtype}-{self.head}-{self.features}"


def plans_choose(case: Case) -> bool:
    if case.family.startswith("backward") and "q8_0" in case.dtype:
        return False
    if case.family == "backward:mma" and (case.dtype == "f32_in_f16" or case.head == "576x512"):
        return False
    on_matrix_unit = TARGETS[case.target].has_matrix_unit and case.dtype != "f32"
    return "tiled" not in case.family if on_matrix_unit else "mma" not in case.family


def every_case(heads: list[str]) -> list[Case]:
    choices = itertools.product(TARGETS, FAMILIES, TYPES, heads, FEATURES)
    return [case for case in itertools.starmap(Case, choices) if plans_choose(case)]


# Patterns for the names of cases. Where there is no matrix unit, f16 and bf16 go to tiled.
USUAL = [
    r".*-mma-(f16-128|bf16-64)-plain",
    r".*-tiled-(f32-128|f16-64)-plain",
    r".*-backward:gpu-bf16-128-plain",
    rf"{ONE_PER_VENDOR}-backward:mma-f16-64-plain",
    r"bmg-mma-q8_0-64-plain",
    r"(gfx1030|tgllp)-decode:tiled-f16-128-pages",
    rf"{ONE_PER_VENDOR}-(mma-bf16|tiled-f32|decode:gpu-f16)-128-dropout",
    rf"{ONE_PER_VENDOR}-(backward:gpu|weights|drafts)-f16-128-drafts",
    rf"{ONE_PER_VENDOR}-dbias-f16-64-bias",
    rf"{ONE_PER_VENDOR}-mma-bf16-128-all",
    r"gfx1100-(tiled|backward:gpu|decode:gpu)-f32-128-all",
    r"sm_90-decode:mma-f32_in_f16-64-all",
]
FULL = [
    *USUAL,
    r".*-decode:mma-(f16-128-pages|f32_in_f16-64-plain|bf16-128-all)",
    r".*-(mma|tiled)-(f16|bf16|f32|f32_in_f16)-(64|128)-plain",
    r".*-(mma-bf16-(64|128)|tiled-f32-128|decode:gpu-f16-128)-dropout",
    r".*-backward:mma-(b?f16-(64|128)-plain|bf16-((192x128|256)-plain|128-(bias|dropout|all)))",
    r".*-(backward:gpu-f32-64|decode:(gpu|tiled)-f32-128)-plain",
    r".*-(backward:gpu|weights|drafts)-f16-128-drafts",
    r".*-dbias-f16-64-bias",
    r".*-(mma-bf16|tiled-f32|backward:gpu-f32)-128-all",
]

# Each of these must still spill, so that the list cannot outlive its causes.
KNOWN_SPILLS = [
    r"(tgllp|mtl)-decode:gpu-f32-128-plain",
    r"tgllp-backward:gpu-f16-128-drafts",
]
