"""The benchmark's rows, and what the record holds on each."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

from benchmarks.cases import SUITES, Case

from .record import FAULTS, Record

# For a row whose own kernel fails. It has no matrix instructions, so it is the likeliest to work.
PLAIN_KERNEL = "tiled"


@dataclass(frozen=True)
class Row:
    group: str
    case: Case

    @property
    def name(self) -> str:
        return f"{self.group}: {self.case.name}"

    def step(self, kind: str) -> str:
        """`kind` is time, time plain, compare, tune or time tuned."""
        return f"{kind}, {self.name}"

    def has_failed(self, record: Record) -> bool:
        step = record.steps.get(self.step("time"))
        return step is not None and step.outcome in FAULTS and not step.data

    def timing(self, record: Record) -> Any:
        """Returns the result of `clattn bench` with the built-in tiles, or None."""
        return record.data_of(self.step("time")) or record.data_of(self.step("time plain"))

    def comparison(self, record: Record) -> Any:
        return record.data_of(self.step("compare"))

    def torch_ms(self, record: Record) -> float | None:
        comparison = self.comparison(record)
        return float(comparison["torch_ms"][comparison["rival"]]) if comparison else None


def suite_of(record: Record) -> str:
    return "cpu" if record.device["kind"] == "CPU" else "gpu"


def all_rows(record: Record) -> list[Row]:
    return [Row(group, case) for group, cases in SUITES[suite_of(record)].items() for case in cases]


def in_turn(rows: list[Row]) -> list[Row]:
    """The groups take turns, so that a short run has something of each."""
    groups = [list(group) for _, group in itertools.groupby(rows, key=lambda row: row.group)]
    return [row for turn in itertools.zip_longest(*groups) for row in turn if row]
