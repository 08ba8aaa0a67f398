"""AMD: clang makes the machine code, with ROCm's device libraries."""

import math
import os
import re
from pathlib import Path

from assembly import Compiled, Instruction, excerpt, number
from recipe import Recipe
from script import ToolError, run

# They take no slot of an execution unit. Other vendors encode the like inside their instructions.
HINTS = ("s_waitcnt", "s_wait_", "s_delay_alu", "s_nop", "s_clause")


def read_instruction(line: str, lanes: int) -> Instruction:
    if label := re.match(r"(\.L\w+):", line):
        return Instruction(label=label[1])
    line = line.partition(";")[0].strip()
    shape = re.match(r"v_(?:mfma|wmma)_f32_(\d+)x(\d+)x(\d+)", line)
    # A line of RDNA's may hold two instructions.
    singles = re.findall(r"\bv_(?:dual_)?(?:fmac?|mac|mad|fma_mix)_f32", line)
    return Instruction(
        jumps=tuple(re.findall(r"^s_c?branch\w* (\.L\w+)", line)),
        falls_through=not line.startswith(("s_branch", "s_endpgm")),
        scalar_products=2 if line.startswith("v_pk_fma_f32") else len(singles),
        matrix_products=math.prod(map(int, shape.groups())) / lanes if shape else 0,
        loads_local=line.startswith(("ds_read", "ds_load")),
        is_barrier=line.startswith("s_barrier"),
        issues=bool(re.match(r"[a-z]\w+(\s|$)", line)) and not line.startswith(HINTS),
    )


def device_libraries() -> Path:
    folder = os.environ.get("ROCM_DEVICE_LIB_PATH")
    if not folder:
        raise ToolError("ROCM_DEVICE_LIB_PATH must name the folder of ocml.bc; see docs/gpu-checks.md")
    return Path(folder).resolve()


def read_kernel(name: str, listing: str) -> Compiled:
    code = excerpt(rf"(?s)^{name}:(.*?^; Occupancy: \d+)", listing)
    # One entry of the metadata, whose keys are in alphabetical order.
    entry = excerpt(rf"(?s)^    \.name: +{name}$(.*?\.wavefront_size: +\d+)", listing)
    lanes = number(r"\.wavefront_size: +(\d+)", entry)
    waves = number(r"^; Occupancy: (\d+)", code)
    # LLVM sometimes reserves a few bytes that no instruction uses. A function that is called may.
    uses_scratch = re.search(r"^\s+((scratch|buffer)_(load|store)|s_swappc)", code, re.MULTILINE)
    scratch = number(r"\.private_segment_fixed_size: +(\d+)", entry) if uses_scratch else 0
    return Compiled(
        registers=number(r"\.vgpr_count: +(\d+)", entry),
        local_bytes=number(r"^; LDSByteSize: (\d+)", code),
        occupancy=f"{waves} of {8 if lanes == 64 else 16}",
        spills={
            "bytes of scratch": scratch,
            "spilled vector registers": number(r"\.vgpr_spill_count: +(\d+)", entry),
        },
        code=[read_instruction(line, lanes) for line in code.splitlines()],
    )


def build(target: str, recipe: Recipe, folder: Path) -> dict[str, Compiled]:
    clang = f"clang-19 -x cl -O3 -S -target amdgcn-amd-amdhsa -mcpu={target}"
    libraries = f"--rocm-device-lib-path={device_libraries()}"
    run(*clang.split(), libraries, *recipe.options, "kernel.cl", "-o", "kernel.s", folder=folder)
    listing = (folder / "kernel.s").read_text()
    return {name: read_kernel(name, listing) for name in recipe.kernels}
