"""Runs one small case under Oclgrind."""

import functools
import re
import subprocess
import tempfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from barrier_sites import EXCHANGE_FILES, without_exchange_fences
from numpy.typing import ArrayLike
from recipe import read_recipe
from script import require
from small_cases import Case, Limits

DRAFT_STEPS = 2

# Oclgrind 21.10 knows neither the `freeze` that the optimiser makes nor the alias scopes that inlining does.
PLAIN_BUILD = ("--build-options", "-cl-opt-disable -Dalways_inline=")


@functools.cache
def source_of(build: Path, case: Case) -> str:
    """A family's source is the same for every device and layer."""
    return read_recipe(build, "gfx942", case.dtype, case.head_dim, "plain", case.kernel).source


def write_problem(case: Case, folder: Path) -> list[str]:
    """Returns the flags of `clattn run`."""
    noise = np.random.default_rng(0).standard_normal
    rows = {"q": case.queries, "k": case.keys, "v": case.keys} | (
        {"dout": case.queries} if case.is_backward else {}
    )
    arrays: dict[str, ArrayLike] = {name: noise((count, case.head_dim)) for name, count in rows.items()}
    flags, results = ["--dtype", case.dtype, "--causal"], ["out", "lse"]
    if case.kv_dtype:
        flags += ["--kv-dtype", case.kv_dtype]
    if case.window:
        flags += [f"--window={case.window}"]
    if case.is_backward:
        flags += [*case.forward_flags, "--backward-tiles", case.tiles]
        results += ["dq"]
    else:
        flags += ["--kernel", case.kernel, "--tiles", case.tiles]
    if case.all_features:
        arrays |= {"bias": noise((case.queries, case.keys)), "alibi": noise(1), "sinks": noise(1)}
        arrays["mask"] = noise((case.queries, case.keys)) > -1
        flags += ["--softcap=5", "--dropout=0.25"]
    if case.all_features and case.is_backward:
        flags += [f"--draft-steps={DRAFT_STEPS}"]
        results += ["weights", "dsinks"]
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    return [*flags, *(f"--{name}={name}.npy" for name in (*arrays, *results))]


def device_flags(limits: Limits | None) -> list[str]:
    return (
        ["--max-wgsize", str(limits.items), "--local-mem-size", str(limits.local_kib * 1024)]
        if limits
        else []
    )


def split_reports(lines: Iterable[str]) -> Iterator[str]:
    """Only a report's first line is not indented."""
    report = ""
    for line in lines:
        if report and not line[0].isspace():
            yield report.rstrip()
            report = ""
        report += line if report or line.strip() else ""
    if report:
        yield report.rstrip()


def simulate(build: Path, case: Case, source: str, *checks: str) -> Generator[str, None, None]:
    """Yields Oclgrind's reports as they come, races always among them, and then any error of clattn's, such
    as a wrong result. Closing it ends the run. The cache starts empty, so the plan compiles `source` and
    usually checks it."""
    executable = build.resolve() / "clattn-substitute"
    require("oclgrind")
    require(executable)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "kernel.cl").write_text(source)
        command = [
            *("env", f"XDG_CACHE_HOME={folder}", "CLATTN_SUBSTITUTE=kernel.cl"),
            *(() if case.is_checked else ("CLATTN_UNCHECKED=1",)),
            *("oclgrind", "--data-races", *checks, *PLAIN_BUILD, *device_flags(case.limits)),
            *("--num-threads", "1", "--max-errors", "1000000", "--log", "/dev/stdout"),
            *(str(executable), "run", "--device=Oclgrind"),
            *write_problem(case, folder),
        ]
        with (
            (folder / "errors").open("w") as errors,
            subprocess.Popen(
                command, cwd=folder, stdout=subprocess.PIPE, stderr=errors, text=True, errors="replace"
            ) as process,
        ):
            try:
                yield from split_reports(process.stdout or ())
            except GeneratorExit:
                process.kill()
                raise
        if process.returncode:  # Oclgrind's own findings leave this at 0
            yield f"clattn ended with status {process.returncode}: {(folder / 'errors').read_text()[-2000:]}"


def is_race(report: str) -> bool:
    return "data race" in report.partition("\n")[0]


def simulate_with_gpu_barriers(build: Path, case: Case, source: str) -> Generator[str, None, None]:
    """A twin's own barriers hide the lack of one that a GPU needs. This run does not count them, nor the
    races within exchanges that follow from that."""
    with closing(simulate(build, case, without_exchange_fences(source))) as reports:
        for report in reports:
            files = re.findall(r"At line \d+ \(column \d+\) of (\S+):", report)
            if not (is_race(report) and len(files) == 2 and set(files) <= set(EXCHANGE_FILES)):
                yield report
