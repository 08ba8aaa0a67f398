"""Keeping signal handlers alive through the library's long calls.

Python runs handlers on the main thread, and only between its own instructions. Inside a long foreign call
they would wait for its end, or run in the log callback, where ctypes drops whatever they raise. So the main
thread hands such a call to another thread, and waits for it in Python.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable
from ctypes import c_int32
from typing import TypeVar

T = TypeVar("T")

# A signal that reaches one of the driver's threads wakes nobody, so the main thread has to look.
_SECONDS_BETWEEN_LOOKS = 0.05

# As much as a main thread has. A driver's compiler runs on it, and a program's default may be far too small.
_STACK_BYTES = 8 << 20


def _start(work: Callable[[], None]) -> bool:
    """Fails at the process's limit of threads, and in Python 3.12's exit handlers."""
    earlier = threading.stack_size(_STACK_BYTES)
    try:
        threading.Thread(target=work, name="clattn").start()
    except RuntimeError as error:
        if "new thread" not in str(error):  # a signal handler's
            raise
        return False
    finally:
        threading.stack_size(earlier)
    return True


def _wait_out(running: threading.Lock) -> None:
    """The call uses the caller's arrays, so not even a second Ctrl-C may leave it behind."""
    while True:
        with contextlib.suppress(BaseException), running:
            return


def interruptibly(call: Callable[[], T], stop: c_int32 | None = None) -> T:
    """Makes the call. If a signal handler raises, this sets `stop`, waits for the call, and raises too."""
    if threading.current_thread() is not threading.main_thread():
        return call()
    stopped = c_int32() if stop is None else stop
    running, finished = threading.Lock(), threading.Event()
    results: list[T] = []
    errors: list[BaseException] = []

    def work() -> None:
        try:
            with running:
                if not stopped.value:
                    results.append(call())
        except BaseException as error:
            errors.append(error)
        finished.set()

    try:
        if not _start(work):
            return call()
        while not finished.wait(_SECONDS_BETWEEN_LOOKS):
            pass
    except BaseException:
        stopped.value = 1
        _wait_out(running)
        raise
    if errors:
        raise errors.pop()
    return results[0]
