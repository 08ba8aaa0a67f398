"""Sharing the cores with PyTorch.

After an operator, PyTorch's OpenMP workers spin for milliseconds, on the cores that a CPU device needs.
"""

from __future__ import annotations

import ctypes
import functools
import sys
from typing import Any

from ._library import invoke

_OMP_PAUSE_SOFT = 1


@functools.cache
def _pause_function() -> Any:
    """Of the OpenMP runtime that PyTorch is linked to, if it has one."""
    return getattr(ctypes.CDLL(sys.modules["torch"]._C.__file__), "omp_pause_resource_all", None)


def compute(beside_torch: bool, function: Any, *arguments: object) -> None:
    if beside_torch and _pause_function():
        _pause_function()(_OMP_PAUSE_SOFT)
    invoke(function, *arguments)
