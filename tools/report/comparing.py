"""Times PyTorch on the rows that clattn has run, and compares the two results."""

from __future__ import annotations

import importlib.util
import json
import sys
from pathlib import Path
from typing import Any

from .child import Ending, Outcome
from .rows import PLAIN_KERNEL, Row, suite_of
from .runner import Runner, read_json
from .timing import chosen_rows

PROBE = "PyTorch"
# From a cold disk, the first import is slow.
PROBE_HANG_SECONDS = 120


def command(runner: Runner, *row: str) -> list[str | Path]:
    device = {
        key: runner.record.device[key] for key in ("index", "name", "kind", "architecture", "compute_units")
    }
    return [
        Path(sys.executable),
        "-m",
        "benchmarks.one_row",
        runner.clattn,
        json.dumps(device),
        suite_of(runner.record),
        *row,
    ]


def read_probe(ending: Ending) -> Any:
    if ending.outcome == Outcome.FAILED:
        ending.outcome = Outcome.SKIPPED  # it is no fault of clattn's
    return read_json(ending)


def read_comparison(ending: Ending) -> Any:
    comparison = read_json(ending)
    if comparison and not comparison["agrees"]:
        ending.outcome = Outcome.FAILED
        ending.reason = f"the results differ by {comparison['difference']:.1e} of the largest magnitude"
    return comparison


def missing_package() -> str | None:
    return next((name for name in ("torch", "numpy") if not importlib.util.find_spec(name)), None)


def forget_absence(runner: Runner) -> None:
    """PyTorch may have been installed since the last run."""
    record = runner.record
    if not record.data_of(PROBE):
        record.steps.pop(PROBE, None)
        missing = missing_package()
        record.torch = (
            f"not compared, since this Python has no package {missing}" if missing else "not reached"
        )


def probe(runner: Runner) -> None:
    step = runner.run(PROBE, command(runner), read_probe, hang_seconds=PROBE_HANG_SECONDS)
    last_line = step.log.rpartition("\n")[2] if step.outcome == Outcome.SKIPPED else step.reason
    runner.record.torch = step.data["torch"] if step.data else f"not compared: {last_line}"


def due_rows(runner: Runner) -> list[Row]:
    record = runner.record
    if missing_package() or not (runner.is_due(PROBE) or record.data_of(PROBE)):
        return []
    due = [row for row in chosen_rows(runner) if row.timing(record) and runner.is_due(row.step("compare"))]
    return sorted(due, key=lambda row: runner.was_begun(row.step("compare")))


def due_comparisons(runner: Runner) -> list[str]:
    return [row.step("compare") for row in due_rows(runner)]


def run_comparisons(runner: Runner) -> None:
    if runner.is_due(PROBE):
        probe(runner)
    for row in due_rows(runner):
        if runner.seconds_left() > 0:
            flags = ["--kernel", PLAIN_KERNEL] if row.has_failed(runner.record) else []
            words = command(runner, row.group, row.case.name, *flags, "--verbose")
            runner.run(row.step("compare"), words, read_comparison)
