"""Builds the command line with nothing of OpenCL from the system."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import sys
from pathlib import Path

from .child import Ending, Outcome
from .options import ROOT, cores
from .record import MissingPiece
from .runner import Runner

MEASURED_FOLDERS = ("cl", "host", "include", "tools/benchmarks", "tools/cli", "tools/report")
HANG_SECONDS = 180


def source_digest(executable: Path | None) -> str:
    """A copy of the tree may have no git history, and may have been edited."""
    files = [file for folder in MEASURED_FOLDERS for file in (ROOT / folder).rglob("*")]
    digest = hashlib.sha256(executable.read_bytes() if executable else b"")
    for file in sorted(file for file in files if file.suffix in (".c", ".cl", ".h", ".py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:12]


def find_generator() -> str:
    if not shutil.which("cmake"):
        raise MissingPiece(
            "CMake 3.21 or later is needed: install the package cmake. Without a network, bring the "
            "wheels from `pip download cmake ninja`, and install them with `pip install --no-index`."
        )
    if not os.environ.get("CC") and not any(map(shutil.which, ("cc", "gcc", "clang"))):
        raise MissingPiece("A C compiler is needed: install gcc or clang, or name one in CC.")
    for program, generator in (("ninja", "Ninja"), ("make", "Unix Makefiles")):
        if shutil.which(program):
            return generator
    raise MissingPiece("Ninja or Make is needed: install the package ninja-build or make.")


def drop_progress(ending: Ending) -> None:
    ending.stdout = re.sub(r"^\[[ \d/%]+\] .*\n", "", ending.stdout, flags=re.MULTILINE)


def build(runner: Runner) -> None:
    folder = runner.options.build_dir
    flags = ["-DCLATTN_BUILD_TESTS=OFF", "-DCLATTN_INSTALL=OFF", "-G", find_generator()]
    # A folder that came along from another machine remembers that one's paths and compiler.
    (folder / "CMakeCache.txt").unlink(missing_ok=True)
    # macOS always has OpenCL's framework, and no drivers of the kind that the loader looks for.
    modules: list[str | Path] = (
        [] if sys.platform == "darwin" else ["-C", ROOT / "tools/report/opencl/use.cmake"]
    )
    commands: dict[str, list[str | Path]] = {
        "configure": ["cmake", "-S", ROOT, "-B", folder, *modules, *flags],
        "build": ["cmake", "--build", folder, "--target", "clattn_cli", "--parallel", str(cores())],
    }
    for name, command in commands.items():
        step = runner.run(name, command, drop_progress, hang_seconds=HANG_SECONDS)
        if step.outcome == Outcome.UNFINISHED:
            raise MissingPiece(
                "The time was up before clattn was built: run it again, or give more --minutes."
            )
        if step.outcome != Outcome.PASSED:
            print(step.log, file=sys.stderr)
            raise MissingPiece("clattn did not build. If you have an executable, name it with --clattn.")
