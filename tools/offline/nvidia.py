"""NVIDIA: clang makes PTX, and ptxas the machine code."""

import os
import re
from pathlib import Path

from assembly import Compiled, Instruction, excerpt, number, round_up
from nvvm import make_ptx
from recipe import Recipe
from script import run

# Of one multiprocessor: warps, work-groups, KiB of local memory.
LIMITS = {
    "sm_80": (64, 32, 164),
    "sm_86": (48, 16, 100),
    "sm_89": (48, 24, 100),
    "sm_90": (64, 32, 228),
    "sm_120": (48, 24, 100),
}
LANES = 32

# The driver assembles for Hopper as sm_90a, which allows more than 48 KiB of local memory.
ASSEMBLED_AS = {"sm_90": "sm_90a"}

# Clang 19 knows no later architecture, and PTX assembles for any later one.
COMPILED_AS = {"sm_120": "sm_90"}


def read_instruction(line: str) -> Instruction:
    if label := re.match(r"(\.L\w+):", line):
        return Instruction(label=label[1])
    parts = re.match(r"\s*/\*\w+\*/\s+(@\S+)?\s*([\w.]+)(.*);", line)
    if not parts or parts[1] == "@!PT":  # never true: the assembler pads with such loads
        return Instruction()
    predicate, operation, operands = parts.groups()
    name = operation.split(".")[0]
    conditional = predicate or "," in operands
    return Instruction(
        jumps=tuple(re.findall(r"\.L\w+", operands)) if name in ("BRA", "BRX") else (),
        falls_through=bool(conditional) or name not in ("BRA", "EXIT", "RET"),
        scalar_products=name == "FFMA",
        matrix_products=16 * 8 * 16 / LANES if operation.startswith("HMMA.16816") else 0,
        loads_local=name in ("LDS", "LDSM"),
        is_barrier=name == "BAR",
        issues=True,
    )


def occupancy(target: str, items: int, registers: int, local_bytes: int) -> str:
    most_warps, most_groups, local_kib = LIMITS[target]
    group_warps = round_up(items, LANES) // LANES
    # Each of four schedulers has 512 registers a lane, and the driver keeps 1 KiB of each work-group's.
    warps = min(most_warps, 4 * (512 // round_up(registers, 8)))
    groups = min(most_groups, warps // group_warps, local_kib * 1024 // round_up(local_bytes + 1024, 128))
    return f"{groups * group_warps} of {most_warps}"


def read_kernel(name: str, target: str, items: int, report: str, listing: str) -> Compiled:
    entry = excerpt(rf"(?s)Compiling entry function '{name}'(.*?Used \d+ registers[^\n]*)", report)
    code = excerpt(rf"(?s)^\.text\.{name}:(.*?)(?:^\s*\.section|\Z)", listing)
    registers = number(r"Used (\d+) registers", entry)
    local_bytes = number(r"(\d+) bytes smem", entry) if "smem" in entry else 0
    return Compiled(
        registers=registers,
        local_bytes=local_bytes,
        occupancy=occupancy(target, items, registers, local_bytes),
        spills={
            "bytes of stack": number(r"(\d+) bytes stack frame", entry),
            "bytes of spill stores": number(r"(\d+) bytes spill stores", entry),
        },
        code=[read_instruction(line) for line in code.splitlines()],
    )


def build(target: str, recipe: Recipe, folder: Path) -> dict[str, Compiled]:
    clang = (
        f"clang-19 -x cl -O3 -S -target nvptx64-nvidia-nvcl -march={COMPILED_AS.get(target, target)}"
        " -Wno-linker-warnings -Xclang -target-feature -Xclang +ptx80"
        " -Xclang -mlink-builtin-bitcode -Xclang /usr/lib/clc/nvptx64--nvidiacl.bc"
    )
    if target == "sm_120" and (library := os.environ.get("CLATTN_NVVM")):
        front_end = f"{clang} -emit-llvm -Xclang -disable-llvm-passes"
        run(*front_end.split(), *recipe.options, "kernel.cl", "-o", "kernel.ll", folder=folder)
        (folder / "kernel.ptx").write_text(make_ptx(library, target, (folder / "kernel.ll").read_text()))
    else:
        run(*clang.split(), *recipe.options, "kernel.cl", "-o", "kernel.ptx", folder=folder)
    architecture = ASSEMBLED_AS.get(target, target)
    report = run("ptxas", "-v", f"-arch={architecture}", "kernel.ptx", "-o", "kernel.cubin", folder=folder)
    listing = run("nvdisasm", "--print-code", "kernel.cubin", folder=folder)
    (folder / "kernel.s").write_text(listing)
    return {name: read_kernel(name, target, recipe.items, report, listing) for name in recipe.kernels}
