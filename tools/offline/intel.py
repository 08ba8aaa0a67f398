"""Intel: ocloc holds the driver's own compiler."""

import re
from pathlib import Path

from assembly import Compiled, Instruction, excerpt, number, round_up
from recipe import Recipe
from script import run

# Of one Xe-core: threads with the usual 128 registers, KiB of local memory.
LIMITS = {
    "tgllp": (112, 128),
    "mtl": (128, 128),
    "dg2": (128, 128),
    "pvc": (64, 128),
    "lnl": (64, 128),
    "bmg": (64, 128),
}

# Debian 12's ocloc does not know these. .ci/gpu-compilers.sh installs a later one as ocloc-newer.
NEWER_DEVICES = {"mtl": "mtl-h", "lnl": "lnl-m", "bmg": "bmg-g21"}

# They only wait for registers. Other vendors encode the like inside their instructions.
HINTS = ("sync.nop", "sync.allrd", "sync.allwr")


def read_instruction(line: str, lanes: int) -> Instruction:
    if label := re.match(r"(L\d+):", line):
        return Instruction(label=label[1])
    parts = re.match(r"(\(\S+\))?\s*([\w.]+)\s+(?:\((\d+)\|M\d+\))?(.*)", line)
    if not parts:
        return Instruction()
    predicate, name, width, operands = parts.groups("")
    share = int(width or 0) / lanes
    shape = re.fullmatch(r"dpas\.(\d+)x(\d+)", name)  # pairs of depth, then rows
    # Older messages name local memory as surface 0xFE, in the last byte of their descriptor.
    load = r"load[\w.]*\.slm" if name == "send.slm" else r"0x\w{6}FE\b.*\bread\b"
    return Instruction(
        jumps=tuple(re.findall(r"\bL\d+", operands.partition("//")[0])),
        falls_through=name != "jmpi" or "f" in predicate,
        scalar_products=share if name == "mad" and ":f" in operands else 0,
        matrix_products=2 * int(shape[1]) * int(shape[2]) * share if shape else 0,
        loads_local=name.startswith("send") and bool(re.search(load, operands)),
        is_barrier=name == "sync.bar",
        issues=name not in HINTS,
    )


def kernel_entry(name: str, ze_info: str) -> str:
    return excerpt(rf"^  - name: +{name}\n((?:    .*\n)+)", ze_info)


def private_bytes(entry: str) -> int:
    """Spills, and arrays that did not become registers. The compiler does not always warn of them."""
    buffers = re.search(r"per_thread_memory_buffers:\n(      .*\n)+", entry)
    return sum(map(int, re.findall(r"size: +(\d+)", buffers[0]))) if buffers else 0


def occupancy(target: str, group_threads: int, registers: int, local_bytes: int) -> str:
    most_threads, local_kib = LIMITS[target]
    allocated = 1 << (max(local_bytes, 1024) - 1).bit_length()
    groups = min(most_threads * 128 // registers // group_threads, local_kib * 1024 // allocated)
    return f"{groups * group_threads} of {most_threads}"


def read_kernel(name: str, target: str, items: int, ze_info: str, code: str) -> Compiled:
    entry = kernel_entry(name, ze_info)
    lanes = number(r"simd_size: +(\d+)", entry)
    registers = number(r"grf_count: +(\d+)", entry)
    local_bytes = number(r"slm_size: +(\d+)", entry) if "slm_size" in entry else 0
    return Compiled(
        registers=registers,
        local_bytes=local_bytes,
        occupancy=occupancy(target, round_up(items, lanes) // lanes, registers, local_bytes),
        spills={"bytes of scratch or private memory": private_bytes(entry)},
        code=[read_instruction(line, lanes) for line in code.splitlines()],
    )


def build(target: str, recipe: Recipe, folder: Path) -> dict[str, Compiled]:
    ocloc, device = ("ocloc-newer", NEWER_DEVICES[target]) if target in NEWER_DEVICES else ("ocloc", target)
    flags = f"-file kernel.cl -device {device} --format zebin -output kernel -output_no_suffix"
    run(ocloc, "compile", *flags.split(), "-options", " ".join(recipe.options), folder=folder)
    (folder / "dump").mkdir(exist_ok=True)
    binary = "kernel.bin" if target in NEWER_DEVICES else "kernel"
    run(ocloc, "disasm", "-file", binary, "-device", device, "-dump", "dump/", folder=folder)
    ze_info = (folder / "dump/.ze_info").read_text()
    listings = {name: (folder / f"dump/.text.{name}.asm").read_text() for name in recipe.kernels}
    (folder / "kernel.s").write_text("".join(f"// {name}\n{code}" for name, code in listings.items()))
    return {name: read_kernel(name, target, recipe.items, ze_info, code) for name, code in listings.items()}
