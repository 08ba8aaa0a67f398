"""Sharing the cores with PyTorch.

After each operator, PyTorch's OpenMP workers spin for milliseconds on the cores that a CPU device needs. So
a long call runs inside a parallel region whose workers only wait for a lock. They sleep through the call,
and are awake for PyTorch's next operator. Unlike OMP_WAIT_POLICY, this need not come before PyTorch is
imported, and leaves PyTorch's own operators as they are. Unlike omp_pause_resource, it ends no thread.
"""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any

from . import _abi
from ._arrays import Array, is_tensor
from ._library import invoke
from ._signals import interruptibly

# Below this, waking the workers again costs more than their spinning does.
_LEAST_MULTIPLY_ADDS = 1 << 23

# From here on a call takes long enough for Ctrl-C to matter, and for a thread of its own to cost nothing.
_INTERRUPTIBLE_MULTIPLY_ADDS = 1 << 31

_Lock = ctypes.c_uint64 * 32  # more than any system's pthread_rwlock_t


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


@functools.cache
def _openmp() -> ctypes.CDLL | None:
    """The runtime that PyTorch is linked to. LLVM's and Intel's have GNU's entry points too."""
    if sys.platform == "win32":
        return None
    extension = ctypes.CDLL(sys.modules["torch"]._C.__file__)
    return extension if hasattr(extension, "GOMP_parallel_start") else None


def _invoke_stoppable(args: Any, function: Any, *arguments: object) -> None:
    stop = ctypes.c_int32()
    _abi.Args.from_buffer(args).stop = ctypes.pointer(stop)
    interruptibly(functools.partial(invoke, function, *arguments), stop)


def compute(array: Array, multiply_adds: int, function: Any, *arguments: object, args: Any = None) -> None:
    """`invoke`, with PyTorch's workers asleep if the work is long and `array` is a tensor.

    `args` is the memory of the clattn_args among the arguments. Given that, a signal handler that raises ends
    a long call.
    """
    if multiply_adds < _LEAST_MULTIPLY_ADDS:
        invoke(function, *arguments)
        return

    call: Callable[..., None] = invoke
    if args is not None and multiply_adds >= _INTERRUPTIBLE_MULTIPLY_ADDS:
        call = functools.partial(_invoke_stoppable, args)
    workers = sys.modules["torch"].get_num_threads() if is_tensor(array) else 1
    openmp = _openmp() if workers > 1 else None
    if openmp is None:
        call(function, *arguments)
        return
    # Looking up a symbol runs Python code, which Ctrl-C can stop, so none may happen in the block below.
    start, end = openmp.GOMP_parallel_start, openmp.GOMP_parallel_end
    libc = _libc()
    wait, unlock = libc.pthread_rwlock_rdlock, libc.pthread_rwlock_unlock
    lock = _Lock()
    libc.pthread_rwlock_init(lock, None)
    libc.pthread_rwlock_wrlock(lock)
    try:  # Python raises KeyboardInterrupt when a foreign call returns, so the region starts in here
        start(wait, lock, workers)
        call(function, *arguments)
    finally:
        try:
            unlock(lock)
        finally:
            end()
