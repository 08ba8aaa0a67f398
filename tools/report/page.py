"""The part of the file that a person reads."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import Any

from benchmarks.markdown import format_table

from .child import Outcome
from .record import FAULTS, Record, Step
from .rows import Row, all_rows


def tally(record: Record, names: list[str]) -> str:
    counts = Counter(
        record.steps[name].outcome.value if name in record.steps else "not reached" for name in names
    )
    return ", ".join(f"{count} {outcome}" for outcome, count in counts.items()) or "none"


def summary(record: Record) -> list[str]:
    lines = [f"- Stopped: {record.obstacle}"] if record.obstacle else []
    lines.append(f"- Version: {record.version or 'clattn'}, source {record.source}")
    if record.device:
        # PyTorch may have been replaced between two runs.
        versions = {compared["torch"] for row in asked_rows(record) if (compared := row.comparison(record))}
        lines += [
            "- Device: {name}; {kind}; {platform}, driver {driver}".format(**record.device),
            f"- System: {record.system}",
            f"- PyTorch: {', '.join(sorted(versions)) or record.torch}",
            f"- Self-tests: {tally(record, record.tests)}",
            f"- Rows timed: {tally(record, [row.step('time') for row in asked_rows(record)])}",
        ]
    warnings = {warning for step in record.steps.values() for warning in warnings_of(step)}
    lines.append(f"- Steps that failed, crashed or hung: {len(record.faults())}. Warnings: {len(warnings)}")
    if record.is_finished:
        return lines
    return [*lines, "- It is not finished: the same command continues it."]


def asked_rows(record: Record) -> list[Row]:
    return [row for row in all_rows(record) if row.name in record.rows] if record.device else []


def device_table(record: Record) -> list[dict[str, str]]:
    devices = record.data_of("devices") or []
    keys = dict.fromkeys(key for device in devices for key in device if key != "index")
    return [
        {"Index": key, **{str(device["index"]): str(device.get(key, "")) for device in devices}}
        for key in keys
    ]


def test_cell(step: Step | None) -> str:
    if not step:
        return ""
    if step.outcome == Outcome.PASSED and step.data:
        return f"{step.data['passed']} passed"
    return step.outcome.value


def test_table(record: Record) -> list[dict[str, str]]:
    kernels = dict.fromkeys(name.split()[1] for name in record.tests)
    layers = dict.fromkeys(name.split()[2] for name in record.tests)
    return [
        {"Layer": layer}
        | {kernel: test_cell(record.steps.get(f"selftest: {kernel} {layer}")) for kernel in kernels}
        for layer in layers
    ]


def cell(value: Any, form: str = "{}") -> str:
    return "-" if value is None else form.format(value)


def remarks(record: Record, row: Row, *kinds: str) -> str:
    steps = [(kind, record.steps[row.step(kind)]) for kind in kinds if row.step(kind) in record.steps]
    notable = [f"{kind}: {step.outcome.value}" for kind, step in steps if step.outcome != Outcome.PASSED]
    return "; ".join(notable) or ("-" if steps else "not reached")


def speed_cell(record: Record, row: Row, ms: float | None) -> str:
    torch_ms = row.torch_ms(record)
    return f"{torch_ms / ms:.2f}x {row.comparison(record)['rival']}" if torch_ms and ms else "-"


def time_cells(record: Record, row: Row) -> dict[str, str]:
    timing, comparison = row.timing(record) or {}, row.comparison(record) or {}
    backends = [f"{ms:.3f} {backend}" for backend, ms in comparison.get("torch_ms", {}).items()]
    return {
        "Type, batch x heads x tokens x size, mask": row.name,
        "Kernel": cell(timing.get("kernel")),
        "clattn ms": cell(timing.get("min_ms"), "{:.3f}"),
        "PyTorch ms": ", ".join(backends) or "-",
        "Speed": speed_cell(record, row, timing.get("min_ms")),
        "Difference": cell(comparison.get("difference"), "{:.0e}"),
        "GFLOP/s": cell(timing.get("gflops"), "{:,.0f}"),
        "Of peak": cell(timing.get("peak_share"), "{:.0%}"),
        "GB/s": cell(timing.get("gb_per_s"), "{:,.0f}"),
        "Of bandwidth": cell(timing.get("read_share"), "{:.0%}"),
        "Remarks": remarks(record, row, "time", "time plain", "compare"),
    }


def tuning_cells(record: Record, row: Row) -> dict[str, str]:
    search, tuned = record.data_of(row.step("tune")) or {}, record.data_of(row.step("time tuned")) or {}
    return {
        "Row": row.name,
        "Candidates": cell(search.get("timed")),
        "Before, ms": cell((row.timing(record) or {}).get("min_ms"), "{:.3f}"),
        "Tuned, ms": cell(tuned.get("min_ms"), "{:.3f}"),
        "Speed": speed_cell(record, row, tuned.get("min_ms")),
        "Best tiles": ", ".join(f"{kernel} [{tiles}]" for kernel, tiles in search.get("best", {}).items())
        or "-",
        "Remarks": remarks(record, row, "tune", "time tuned"),
    }


def warnings_of(step: Step) -> set[str]:
    return {line for line in step.log.splitlines() if "warning: " in line}


def notable_steps(record: Record) -> Iterator[tuple[str, Step]]:
    """A warning may tell of a kernel that was rejected before another passed. Each is shown once."""
    shown: set[str] = set()
    for name, step in record.steps.items():
        skipped = step.outcome == Outcome.SKIPPED and not name.startswith("selftest")
        if step.outcome in FAULTS or skipped or warnings_of(step) - shown:
            shown |= warnings_of(step)
            yield name, step


def sections(record: Record) -> Iterator[str]:
    yield "# clattn hardware report"
    yield "\n".join(summary(record))
    rows = asked_rows(record)
    tables = [
        ("Devices", "These are all that OpenCL lists.", device_table(record)),
        (
            "Self-test",
            "Each kernel is checked against float64. An empty cell was not run.",
            test_table(record),
        ),
        (
            "Times",
            "Each time is the best call's. Speed is PyTorch's time over clattn's. The difference between\n"
            "their results is a share of the largest magnitude. Where there is none, the result was not\n"
            "checked. The peak is that of f32 multiply-adds.",
            [time_cells(record, row) for row in rows],
        ),
        (
            "Tuning",
            "Each kernel is tuned on its worst row.",
            [tuning_cells(record, row) for row in rows if row.step("tune") in record.steps],
        ),
    ]
    for heading, caption, table in tables:
        if table:
            yield f"## {heading}\n\n{caption}\n\n{format_table(table)}"
    notable = dict(notable_steps(record))
    if notable:
        yield "## Failures and warnings"
    for name, step in notable.items():
        verdict = ": ".join(filter(None, (step.outcome.value, step.reason)))
        printed = textwrap.indent(f"$ {step.command}\n{step.log}", "    ")
        yield f"### {name}\n\n{verdict}, after {step.seconds} s.\n\n{printed}"


def render(record: Record) -> str:
    return "\n\n".join(sections(record)) + "\n"
