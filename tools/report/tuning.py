"""Tunes each kernel on its worst row, and times that row again."""

from __future__ import annotations

import re
from typing import Any

from .child import Ending, Outcome
from .record import Record
from .rows import Row
from .runner import Runner, skip_if_unsupported
from .timing import chosen_rows, time_row

# With less, a search would end before it had compiled much. The other rows wait for the next run.
LEAST_SECONDS = 40
# The rest of a row's time is for timing it again.
SEARCH_SHARE = 0.8
# The forward kernel's search comes first, and must leave time for the backward one's.
TRAINING_CANDIDATES = 5

CANDIDATE = re.compile(r"^ *[\d.]+ ms .*GFLOP/s  (\S+) \[(.*)\](  built in|  best so far)?$", re.MULTILINE)


def read_search(ending: Ending) -> Any:
    """clattn saves nothing until a search is over, so the winners are taken from what it has printed."""
    skip_if_unsupported(ending)
    candidates = CANDIDATE.findall(ending.stdout)
    if ending.outcome == Outcome.UNFINISHED and len(candidates) > 1:
        ending.outcome = Outcome.PASSED
    best = {kernel: tiles for kernel, tiles, remark in candidates if remark}
    return {"timed": len(candidates), "best": best} if best else None


def worst_rows(runner: Runner) -> list[Row]:
    """Rows are ranked against PyTorch, or without it against the device's peak or bandwidth."""
    record = runner.record

    def merit(row: Row) -> tuple[bool, float]:
        timing, torch_ms = row.timing(record), row.torch_ms(record)
        if torch_ms:
            return False, torch_ms / timing["min_ms"]
        return True, timing.get("read_share") or timing.get("peak_share") or 0

    worst: dict[str, Row] = {}
    for row in sorted((row for row in chosen_rows(runner) if row.timing(record)), key=merit):
        worst.setdefault(row.timing(record)["kernel"], row)
    return list(worst.values())


def forward_kernel(record: Record, row: Row) -> str:
    return str(row.timing(record)["kernel"].partition("+")[0])


def search(runner: Runner, row: Row, seconds: float) -> None:
    case = row.case
    flags = ["--kernel", forward_kernel(runner.record, row), "--dtype", case.dtype, *case.head_flags]
    flags += ["--batch", str(case.batch), "--tokens", str(case.tokens), *["--backward"] * case.backward]
    if candidates := runner.options.candidates or (TRAINING_CANDIDATES if case.backward else None):
        flags += ["--candidates", str(candidates)]
    runner.run(row.step("tune"), runner.clattn_command("tune", *flags), read_search, most_seconds=seconds)


def time_again(runner: Runner, row: Row) -> None:
    forward = forward_kernel(runner.record, row)
    flags = ["--kernel", forward]
    for kernel, tiles in runner.record.data_of(row.step("tune"))["best"].items():
        flags += ["--tiles" if kernel == forward else "--backward-tiles", tiles]
    time_row(runner, row, "time tuned", *flags)


def next_step(runner: Runner, row: Row) -> str | None:
    if runner.is_due(row.step("tune")):
        return row.step("tune")
    has_winner = runner.record.data_of(row.step("tune"))
    return row.step("time tuned") if has_winner and runner.is_due(row.step("time tuned")) else None


def due_tunings(runner: Runner) -> list[str]:
    return [step for row in worst_rows(runner) if (step := next_step(runner, row))]


def run_tunings(runner: Runner) -> None:
    rows = [row for row in worst_rows(runner) if next_step(runner, row)]
    rows.sort(key=lambda row: runner.was_begun(row.step("tune")))
    for number, row in enumerate(rows):
        left = runner.seconds_left()
        if left > 0 and next_step(runner, row) == row.step("tune"):
            search(runner, row, SEARCH_SHARE * min(left, max(LEAST_SECONDS, left / (len(rows) - number))))
        if runner.seconds_left() > 0 and next_step(runner, row) == row.step("time tuned"):
            time_again(runner, row)
