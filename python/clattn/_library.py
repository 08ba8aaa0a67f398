"""Calling the C library. ctypes releases the GIL for the length of each call."""

from __future__ import annotations

import ctypes
import itertools
import os
import sys
import weakref
from importlib import resources
from typing import Any

from . import _abi


class UnsupportedError(ValueError, NotImplementedError):
    """An argument has a meaning, but clattn cannot honour it."""

    __module__ = "clattn"


_EXCEPTIONS = {
    _abi.INVALID_ARGUMENT: ValueError,
    _abi.UNSUPPORTED: UnsupportedError,
    _abi.TOO_LARGE: ValueError,
    _abi.OUT_OF_MEMORY: MemoryError,
}


def file_name(platform: str) -> str:
    """The library's name on a system, which is given as `sys.platform` gives it."""
    return {"win32": "clattn.dll", "darwin": "libclattn.dylib"}.get(platform, "libclattn.so")


def _load() -> ctypes.CDLL:
    path = resources.files("clattn") / file_name(sys.platform)
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        # Windows does not say which library is missing.
        needs_loader = "libOpenCL" in str(error) or (isinstance(error, FileNotFoundError) and path.is_file())
        driver = "your GPU's" if sys.platform == "win32" else "pocl-opencl-icd"
        advice = f"an OpenCL driver, such as {driver}" if needs_loader else "the package with pip"
        raise ImportError(f"clattn cannot load its C library ({error}): install {advice}") from None


library = _load()
library.clattn_version.restype = ctypes.c_char_p
library.clattn_type_name.restype = ctypes.c_char_p

_type_names = itertools.takewhile(bool, map(library.clattn_type_name, itertools.count(1)))
TYPES: dict[str, int] = {name.decode(): value for value, name in enumerate(_type_names, 1)}

_driver_process: int | None = None


def claim_driver() -> None:
    """Comes before any use of OpenCL. A driver's threads do not survive a fork: a call would hang."""
    global _driver_process
    process = os.getpid()
    if _driver_process is None:
        _driver_process = process
    elif _driver_process != process:
        raise RuntimeError(
            "this process was forked from one that had used OpenCL, which does not survive a fork: start "
            'it with multiprocessing\'s "spawn" method, or fork before the first call'
        )


def invoke(function: Any, *arguments: object) -> None:
    """Calls a function that returns a status and whose last argument is the error."""
    error = _abi.Error()
    if function(*arguments, ctypes.byref(error)):
        raise _EXCEPTIONS.get(error.status, RuntimeError)(error.message.decode(errors="replace"))


def _release(function: Any, pointer: ctypes.c_void_p) -> None:
    if _driver_process == os.getpid():
        function(pointer)


class Handle:
    """One of the library's objects, released with its last reference. It can be passed to `invoke`."""

    def __init__(self, kind: str, *arguments: object) -> None:
        claim_driver()
        self._as_parameter_ = pointer = ctypes.c_void_p()
        invoke(library[f"clattn_{kind}_create"], *arguments, ctypes.byref(pointer))
        # At exit a daemon thread may still be inside a call.
        weakref.finalize(self, _release, library[f"clattn_{kind}_release"], pointer).atexit = False

    def __reduce__(self) -> str:
        raise TypeError("clattn's objects live on a device, and cannot be copied or pickled")
