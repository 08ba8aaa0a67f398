"""Runs steps within the time limit, and keeps the file up to date."""

from __future__ import annotations

import json
import os
import re
import shlex
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .child import Ending, Outcome, run_child
from .file import save
from .options import ROOT, Options
from .privacy import scrub
from .record import Record, Step

MOST_LOG_CHARACTERS = 12000
# What clattn returns for a problem that the device or the kernel cannot take.
UNSUPPORTED_STATUS = 2
# For the first steps: a GPU that has been idle is slow to answer.
WAKING_SECONDS = 90

# Takes a step's data from its output, and may correct its outcome.
Reader = Callable[[Ending], Any]


def read_nothing(ending: Ending) -> None:
    return None


def read_json(ending: Ending) -> Any:
    """A driver may print before it and after it. It counts even if the process then died."""
    for start in re.finditer(r"^[{\[]", ending.stdout, re.MULTILINE):
        try:
            data, end = json.JSONDecoder().raw_decode(ending.stdout, start.start())
        except ValueError:
            continue
        ending.stdout = ending.stdout[: start.start()] + ending.stdout[end:]
        return data
    if ending.outcome == Outcome.PASSED:
        ending.outcome, ending.reason = Outcome.FAILED, "it printed no JSON"
    return None


def skip_if_unsupported(ending: Ending) -> None:
    if ending.status == UNSUPPORTED_STATUS:
        ending.outcome = Outcome.SKIPPED


def shorten(log: str) -> str:
    half = MOST_LOG_CHARACTERS // 2
    return log if len(log) <= MOST_LOG_CHARACTERS else f"{log[:half]}\n[...]\n{log[-half:]}"


class Runner:
    def __init__(self, options: Options, record: Record, start: float) -> None:
        self.options, self.record, self.start = options, record, start
        self.end = self.phase_end = start + 60 * options.minutes
        self.clattn = options.clattn or options.build_dir / "clattn"
        # The user's own tuning is neither measured nor changed.
        self.cache = options.build_dir / "report-cache"
        self.scratch = options.build_dir / "report-scratch"  # for the files that a killed step leaves
        self.environment = os.environ | {"XDG_CACHE_HOME": str(self.cache), "TMPDIR": str(self.scratch)}
        self.lock = threading.RLock()

    def stop(self) -> None:
        self.end = time.monotonic()

    def is_over(self) -> bool:
        return time.monotonic() >= self.end

    def begin_phase(self, share: float) -> None:
        """Gives the steps that follow this share of the time that is left."""
        now = time.monotonic()
        self.phase_end = now + share * (self.end - now)

    def seconds_left(self) -> float:
        return min(self.phase_end, self.end) - time.monotonic()

    def is_due(self, name: str) -> bool:
        return name not in self.record.steps or self.was_begun(name)

    def was_begun(self, name: str) -> bool:
        """Such a step goes last: it may be what took the machine down, or too long for any run."""
        return name in self.record.steps and self.record.steps[name].outcome == Outcome.UNFINISHED

    def save(self) -> None:
        with self.lock:
            save(self.record, self.options.out)

    def run(
        self,
        name: str,
        command: Sequence[str | Path],
        read: Reader = read_nothing,
        *,
        hang_seconds: float = 0,
        most_seconds: float = float("inf"),
    ) -> Step:
        """A step may overrun its phase by enough to tell a hang, but never the time limit."""
        hang_seconds = max(hang_seconds, self.options.hang_seconds)
        start = time.monotonic()
        deadline = min(start + most_seconds, self.phase_end + hang_seconds + 1)
        words = [Path(command[0]).name, *command[1:]]
        shown = shlex.join(self.scrub(str(word)) if isinstance(word, Path) else word for word in words)
        self.keep(name, Step(Outcome.UNFINISHED, "the run ended during it", shown))
        # A search leaves its winner there, and each step must get the tiles that its command says.
        (self.cache / "clattn/tuning.txt").unlink(missing_ok=True)
        ending = run_child(
            command,
            ROOT / "tools",
            self.environment,
            hang_seconds,
            lambda: time.monotonic() >= min(deadline, self.end),
        )
        data = read(ending)
        printed = "\n".join(filter(None, (ending.stdout.strip(), ending.stderr.strip())))
        log = shorten(self.scrub(printed))
        step = Step(ending.outcome, ending.reason, shown, round(time.monotonic() - start, 1), log, data)
        self.keep(name, step)
        print(f"{time.monotonic() - self.start:4.0f} s  {step.outcome.value:10} {name}\n", end="", flush=True)
        return step

    def scrub(self, text: str) -> str:
        return scrub(text, (self.options.build_dir, self.clattn.parent))

    def keep(self, name: str, step: Step) -> None:
        with self.lock:
            self.record.steps[name] = step
            self.save()

    def clattn_command(self, command: str, *flags: str) -> list[str | Path]:
        """With --verbose it prints the compiler's log, and shows whether a hang is the compiler's."""
        return [self.clattn, command, *flags, "--device", str(self.record.device["index"]), "--verbose"]
