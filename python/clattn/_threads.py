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
from typing import Any

from ._arrays import Array, is_tensor
from ._library import invoke

# Below this, waking the workers again costs more than their spinning does.
_LEAST_MULTIPLY_ADDS = 1 << 23

_libc = ctypes.CDLL(None)
_Lock = ctypes.c_uint64 * 32  # more than any system's pthread_rwlock_t


@functools.cache
def _openmp() -> ctypes.CDLL | None:
    """The runtime that PyTorch is linked to. LLVM's and Intel's have GNU's entry points too."""
    extension = ctypes.CDLL(sys.modules["torch"]._C.__file__)
    return extension if hasattr(extension, "GOMP_parallel_start") else None


def compute(array: Array, multiply_adds: int, function: Any, *arguments: object) -> None:
    """`invoke`, with PyTorch's workers asleep if the work is long and `array` is a tensor."""
    matters = multiply_adds >= _LEAST_MULTIPLY_ADDS and is_tensor(array)
    workers = sys.modules["torch"].get_num_threads() if matters else 1
    openmp = _openmp() if workers > 1 else None
    if openmp is None:
        invoke(function, *arguments)
        return
    # Looking up a symbol runs Python code, which Ctrl-C can stop, so none may happen in the block below.
    start, end = openmp.GOMP_parallel_start, openmp.GOMP_parallel_end
    wait, unlock = _libc.pthread_rwlock_rdlock, _libc.pthread_rwlock_unlock
    lock = _Lock()
    _libc.pthread_rwlock_init(lock, None)
    _libc.pthread_rwlock_wrlock(lock)
    try:  # Python raises KeyboardInterrupt when a foreign call returns, so the region starts in here
        start(wait, lock, workers)
        invoke(function, *arguments)
    finally:
        try:
            unlock(lock)
        finally:
            end()
