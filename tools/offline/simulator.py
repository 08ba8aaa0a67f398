"""Runs one small case under Oclgrind."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from barrier_sites import EXCHANGE_FILES, without_exchange_fences
from recipe import ToolError, read_recipe, run
from small_cases import Case

QUERIES, KEYS = 5, 21
SMALL_DEVICE = ("--max-wgsize", "64", "--local-mem-size", "16384")

# Oclgrind 21.10 knows neither the `freeze` that the optimiser makes nor the alias scopes that inlining does.
PLAIN_BUILD = ("--build-options", "-cl-opt-disable -Dalways_inline=")


@dataclass(frozen=True)
class Result:
    reports: list[str]  # Oclgrind's own: it exits with 0 whatever it finds
    error: str  # clattn's, such as a wrong result

    @property
    def races(self) -> list[str]:
        return [report for report in self.reports if "data race" in report]


def source_of(build: Path, case: Case) -> str:
    """A family's source is the same for every device and layer."""
    return read_recipe(build, "gfx942", case.dtype, case.head_dim, 0, case.kernel).source


def write_problem(case: Case, folder: Path) -> list[str]:
    """Returns the flags of `clattn run`."""
    noise = np.random.default_rng(0).standard_normal
    rows = {"q": QUERIES, "k": KEYS, "v": KEYS}
    arrays = {name: noise((count, case.head_dim)) for name, count in rows.items()}
    flags = ["--kernel", case.kernel, "--tiles", case.tiles, "--dtype", case.dtype, "--causal"]
    if case.all_features:
        arrays |= {"bias": noise((QUERIES, KEYS)), "alibi": noise(1), "sinks": noise(1)}
        np.save(folder / "mask.npy", noise((QUERIES, KEYS)) > -1)
        flags += ["--softcap=5", "--mask=mask.npy"]
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    return [*flags, *(f"--{name}={name}.npy" for name in (*arrays, "out", "lse"))]


def simulate(build: Path, case: Case, source: str, *checks: str) -> Result:
    """Always looks for races. The cache starts empty, so the plan compiles `source` and checks it."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "kernel.cl").write_text(source)
        command = [
            *("env", f"XDG_CACHE_HOME={folder}", "CLATTN_SUBSTITUTE=kernel.cl"),
            *("oclgrind", "--data-races", *checks, *PLAIN_BUILD, *SMALL_DEVICE * case.small_device),
            *("--num-threads", "1", "--max-errors", "1000000", "--log", "log"),
            *(str(build.resolve() / "clattn-substitute"), "run", "--device=Oclgrind"),
            *write_problem(case, folder),
        ]
        error = ""
        try:
            run(*command, folder=folder)
        except ToolError as failure:
            if not (folder / "log").exists():
                raise
            error = str(failure)
        reports = re.split(r"\n(?=\S)", (folder / "log").read_text(errors="replace"))
    return Result([report.rstrip() for report in reports if report.strip()], error)


def simulate_with_gpu_barriers(build: Path, case: Case, source: str) -> Result:
    """A twin's own barriers hide the lack of one that a GPU needs. This run does not count them, nor the
    races within exchanges that follow from that."""

    def within_exchange(report: str) -> bool:
        files = re.findall(r"At line \d+ \(column \d+\) of (\S+):", report)
        return "data race" in report and len(files) == 2 and set(files) <= set(EXCHANGE_FILES)

    result = simulate(build, case, without_exchange_fences(source))
    return Result([report for report in result.reports if not within_exchange(report)], result.error)
