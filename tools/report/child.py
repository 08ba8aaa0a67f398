"""Runs a command that may crash or hang."""

from __future__ import annotations

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import IO

POLL_SECONDS = 0.05
# A process that is stuck inside a driver outlives even SIGKILL.
DYING_SECONDS = 3


class Outcome(str, Enum):
    PASSED = "passed"
    FAILED = "FAILED"
    CRASHED = "CRASHED"
    HUNG = "HUNG"
    SKIPPED = "skipped"
    UNFINISHED = "unfinished"  # through no fault of its own


@dataclass
class Ending:
    outcome: Outcome
    reason: str = ""
    status: int | None = None
    stdout: str = ""
    stderr: str = ""


def size_of(*files: IO[bytes]) -> int:
    return sum(os.fstat(file.fileno()).st_size for file in files)


def text_of(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")


def watch(
    process: subprocess.Popen[bytes],
    printed: Callable[[], int],
    hang_seconds: float,
    is_late: Callable[[], bool],
) -> Ending:
    size, heard = 0, time.monotonic()
    while (status := process.poll()) is None:
        if printed() != size:
            size, heard = printed(), time.monotonic()
        if time.monotonic() - heard > hang_seconds:
            return Ending(Outcome.HUNG, f"it printed nothing for {hang_seconds:g} s")
        if is_late():
            return Ending(Outcome.UNFINISHED, "its time was up")
        time.sleep(POLL_SECONDS)
    if status < 0:
        return Ending(Outcome.CRASHED, f"signal {-status}, {signal.strsignal(-status)}")
    return Ending(Outcome.FAILED, f"exit status {status}", status) if status else Ending(Outcome.PASSED)


def run_child(
    command: Sequence[str | Path],
    folder: Path,
    environment: Mapping[str, str],
    hang_seconds: float,
    is_late: Callable[[], bool],
) -> Ending:
    """Its whole process group ends with it. Its output goes to files: a pipe would fill or stay open."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        except OSError as error:
            return Ending(Outcome.FAILED, "it did not start", stderr=str(error))
        try:
            ending = watch(process, lambda: size_of(out, err), hang_seconds, is_late)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            with suppress(subprocess.TimeoutExpired):
                process.wait(DYING_SECONDS)
        ending.stdout, ending.stderr = text_of(out), text_of(err)
        return ending
