"""The order of the work, and how the time is shared out."""

from __future__ import annotations

import copy
import resource
import shutil
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from . import comparing, selftest, timing, tuning
from .build import build, source_digest
from .device import find_device
from .file import load
from .options import Options, parse_options
from .page import summary
from .record import MissingPiece
from .runner import Runner


@dataclass(frozen=True)
class Phase:
    weight: int
    due: Callable[[Runner], list[str]]
    run: Callable[[Runner], None]


PHASES = [
    Phase(20, selftest.due_tests, selftest.run_tests),
    Phase(25, timing.due_timings, timing.run_timings),
    Phase(30, comparing.due_comparisons, comparing.run_comparisons),
    Phase(25, tuning.due_tunings, tuning.run_tunings),
]


def choose_work(runner: Runner) -> None:
    record, only = runner.record, runner.options.only
    tests = selftest.list_tests(runner)
    rows = [row.name for row in timing.chosen_rows(runner)]
    if tests and not rows and not any(map(only.search, tests)):
        raise MissingPiece(f"--only: no test or row matches {only.pattern!r}.")
    record.tests = [name for name in tests if only.search(name) or name in record.tests]
    record.rows = list(dict.fromkeys(record.rows + rows))
    if runner.options.retry:
        for name in record.faults():
            if only.search(name.partition(", ")[2] or name):
                del record.steps[name]
    comparing.forget_absence(runner)


def run_phases(runner: Runner) -> None:
    """What one phase leaves goes to the later ones, and what the last leaves to another round."""
    while any(phase.due(runner) for phase in PHASES):
        for number, phase in enumerate(PHASES):
            if runner.is_over():
                return
            # Timings make comparisons and tuning due.
            more_to_come = bool(timing.due_timings(runner))
            later = [other for other in PHASES[number + 1 :] if more_to_come or other.due(runner)]
            runner.begin_phase(phase.weight / (phase.weight + sum(other.weight for other in later)))
            if phase.due(runner):
                phase.run(runner)
    runner.record.is_finished = True


def make_report(options: Options, start: float) -> int:
    earlier = load(options.out, source_digest(options.clattn))
    runner = Runner(options, copy.deepcopy(earlier), start)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: runner.stop())
    runner.record.obstacle, runner.record.is_finished = "", False
    runner.scratch.mkdir(parents=True, exist_ok=True)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    try:
        if not options.clattn:
            build(runner)
        find_device(runner, earlier)
        choose_work(runner)
        run_phases(runner)
    except MissingPiece as missing:
        runner.record.obstacle = str(missing)
    finally:
        runner.save()
        shutil.rmtree(runner.scratch, ignore_errors=True)
    print("", *summary(runner.record), f"\nThe report is {options.out}", sep="\n")
    return 2 if runner.record.obstacle else 1 if runner.record.faults() else 0


def main() -> int:
    start = time.monotonic()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump of a crashed step would take minutes
    try:
        return make_report(parse_options(), start)
    except (MissingPiece, OSError) as error:
        print(f"hardware_report: {error}", file=sys.stderr)
        return 2
