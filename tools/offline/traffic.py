"""Counts the bytes of K and V that a call loads, by running its kernel's twin under Oclgrind."""

from dataclasses import replace
from pathlib import Path

from rehearsal import Call, Rehearsal, command_for, parse_rehearsal
from rewrite import override
from script import ToolError, run
from simulator import PLAIN_BUILD

# They would take most of Oclgrind's time, and load nothing of K or V from global memory.
ARITHMETIC = {
    **dict.fromkeys(
        (
            "mma_qk",
            "mma_pv",
            "mma_shared_pv",
            "fma_qk",
            "fma_pv",
            "fma_kept_pv",
            "multiply_fragments",
            "load_matrices",
        ),
        "return;",
    ),
    **dict.fromkeys(("store_chunks", "store_piece", "store_rows", "store_gradient"), "return;"),
    **dict.fromkeys(("finish_tile_scores", "find_row_maxes", "tile_softmax"), "return;"),
    **dict.fromkeys(("convert_chunk", "probe_chunk", "copy_from_tile", "differentiate_pair"), "return 0;"),
    "read_own_rows": "if (!IS_KV(own.tensor)) return;",
}

# Up to here every work-group runs. With more queries they are all alike, and two stand for the rest.
FEW_QUERIES = 16

# A twin needs more local memory than the GPU's kernel.
ROOMY_DEVICE = ("--max-wgsize", "1024", "--local-mem-size", str(1 << 20))


def build_plugin(folder: Path) -> Path:
    plugin = folder / "count_loads.so"
    if not plugin.exists():
        flags = "-std=c++17 -O2 -shared -fPIC -fno-rtti -DCL_TARGET_OPENCL_VERSION=120"
        run("c++", *flags.split(), Path(__file__).with_name("count_loads.cpp"), "-loclgrind", "-o", plugin)
    return plugin


def count_loads(build: Path, target: str, short: Call, planned: Rehearsal, folder: Path) -> float:
    """Over the size of K and V. The short call must get the same kernel and rows as the planned one."""
    (folder / "twin.cl").write_text(override(planned.recipe.source, ARITHMETIC))
    log = folder / "oclgrind.log"
    oclgrind = [
        "oclgrind",
        "--plugins",
        str(build_plugin(folder)),
        "--log",
        str(log),
        *PLAIN_BUILD,
        *ROOMY_DEVICE,
    ]
    sampling = ["--quick"] if short.queries > FEW_QUERIES else []
    counted = parse_rehearsal(
        run(*oclgrind, *sampling, *command_for(build, target, short), "twin.cl", folder=folder)
    )
    if report := log.read_text():
        raise ToolError(f"Oclgrind reports:\n{report[:2000]}")
    if shape_of(counted) != shape_of(planned):
        raise ToolError(f"a shorter call gets {shape_of(counted)}, not {shape_of(planned)}")
    if counted.loaded < counted.kv_bytes:
        raise ToolError(f"{counted.loaded:.0f} bytes were counted, but K and V have {counted.kv_bytes}")
    return counted.loaded / counted.kv_bytes


def loads_over_least(build: Path, target: str, call: Call, planned: Rehearsal, folder: Path) -> float:
    """Oclgrind is slow, so it runs a tile or two of one key head's keys."""
    rows, keys = map(planned.recipe.tile_size, ("rows", "keys"))
    short = replace(call, batch=1, kv_heads=1, keys=keys)
    if call.queries <= FEW_QUERIES:
        return count_loads(build, target, replace(short, keys=2 * keys), planned, folder)
    # Each further tile of queries costs what the second does.
    step = max(rows, 2 * FEW_QUERIES)
    one, two = (count_loads(build, target, replace(short, queries=n * step), planned, folder) for n in (1, 2))
    return one + (two - one) * (call.queries / step - 1)


def shape_of(rehearsal: Rehearsal) -> tuple[str, list[int]]:
    return rehearsal.recipe.family, [launch.tile_rows for launch in rehearsal.launches.values()]
