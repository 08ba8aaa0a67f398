"""What has been found so far."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .child import Outcome

FAULTS = (Outcome.FAILED, Outcome.CRASHED, Outcome.HUNG)


class MissingPiece(Exception):
    """Something that the run cannot do without. The message names it, and the cure."""


@dataclass
class Step:
    """One child process."""

    outcome: Outcome
    reason: str = ""
    command: str = ""
    seconds: float = 0
    log: str = ""
    data: Any = None  # what was read from its output


@dataclass
class Record:
    source: str  # a digest of the code that is measured
    version: str = ""
    system: str = ""
    device: dict[str, Any] = field(default_factory=dict)
    torch: str = ""  # its version, or why there is no comparison
    obstacle: str = ""  # why the last run could not go on
    tests: list[str] = field(default_factory=list)  # those asked for, whether reached or not
    rows: list[str] = field(default_factory=list)  # likewise
    is_finished: bool = False
    steps: dict[str, Step] = field(default_factory=dict)

    def data_of(self, name: str) -> Any:
        return self.steps[name].data if name in self.steps else None

    def faults(self) -> dict[str, Step]:
        return {name: step for name, step in self.steps.items() if step.outcome in FAULTS}
