"""Times the benchmark's rows with `clattn bench`."""

from __future__ import annotations

from typing import Any

from .child import Ending
from .rows import PLAIN_KERNEL, Row, all_rows, in_turn
from .runner import Runner, read_json, skip_if_unsupported


def read_timing(ending: Ending) -> Any:
    skip_if_unsupported(ending)
    answer = read_json(ending)
    if not answer:
        return None
    return answer["results"][0] | {key: answer.get(key) for key in ("peak_gflops", "read_gb_per_s")}


def time_row(runner: Runner, row: Row, kind: str, *flags: str) -> None:
    runner.run(
        row.step(kind), runner.clattn_command("bench", "--json", *row.case.bench_flags, *flags), read_timing
    )


def chosen_rows(runner: Runner) -> list[Row]:
    return in_turn([row for row in all_rows(runner.record) if runner.options.only.search(row.name)])


def next_kind(runner: Runner, row: Row) -> str:
    return "time plain" if row.has_failed(runner.record) else "time"


def due_rows(runner: Runner) -> list[Row]:
    due = [row for row in chosen_rows(runner) if runner.is_due(row.step(next_kind(runner, row)))]
    return sorted(due, key=lambda row: runner.was_begun(row.step(next_kind(runner, row))))


def due_timings(runner: Runner) -> list[str]:
    return [row.step(next_kind(runner, row)) for row in due_rows(runner)]


def run_timings(runner: Runner) -> None:
    for row in due_rows(runner):
        if runner.seconds_left() > 0 and not row.has_failed(runner.record):
            time_row(runner, row, "time")
        if runner.seconds_left() > 0 and row.has_failed(runner.record):
            time_row(runner, row, "time plain", "--kernel", PLAIN_KERNEL)
