"""A call that differs from an earlier one only in its arrays' addresses skips Python's checks.

Those take longer than a small kernel, and every layer of a model makes the same call.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Mapping
from ctypes import c_void_p, sizeof
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from . import _abi
from ._arrays import Array
from ._library import Handle, claim_driver, library
from ._options import Constants
from ._problem import Problem
from ._threads import compute

_MOST_CALLS = 64
_UNCHANGING = frozenset([type(None), bool, int, float, str, Constants])


# Setting a field of a nested struct makes an object for that struct, which is slower than setting a word.
_Words = c_void_p * (sizeof(_abi.Args) // sizeof(c_void_p))
_Q, _K, _V, _OUT, _LSE = (
    (getattr(_abi.Args, name).offset + _abi.Tensor.host.offset) // sizeof(c_void_p)
    for name in ("q", "k", "v", "out", "lse")
)


class Repeat(NamedTuple):
    plan: Handle
    args: _abi.Args
    tables: object  # which `args` points into
    multiply_adds: int
    new_out: Callable[[], Array]
    new_lse: Callable[[], Array] | None

    def run(self, q: Array, k: Array, v: Array) -> tuple[Array, Array | None, None]:
        claim_driver()
        words, out, lse = _Words.from_buffer_copy(self.args), self.new_out(), None
        words[_Q], words[_K], words[_V], words[_OUT] = _address(q), _address(k), _address(v), _address(out)
        if self.new_lse is not None:
            lse = self.new_lse()
            words[_LSE] = _address(lse)
        compute(q, self.multiply_adds, library.clattn_forward_host, self.plan, words, args=words)
        return out, lse, None


known: dict[Hashable, Repeat] = {}


def _address(array: Array) -> Any:
    return array.ctypes.data if type(array) is np.ndarray else array.data_ptr()


def _layout(array: Array) -> Hashable:
    if type(array) is np.ndarray:
        return (array.shape, array.strides, array.dtype) if array.flags.aligned else None
    torch = sys.modules.get("torch")
    if torch is None or type(array) is not torch.Tensor or array.layout is not torch.strided:
        return None
    is_plain = array.is_cpu and not array.is_nested and not array.is_neg()
    return (array.shape, array.stride(), array.dtype) if is_plain else None


def signature(q: Array, k: Array, v: Array, options: Mapping[str, Any], with_lse: bool) -> Hashable:
    """All that the checks depend on, or None. The types are in it, since 1 == 1.0 == True."""
    kinds, layouts = tuple(map(type, options.values())), (_layout(q), _layout(k), _layout(v))
    if None in layouts or not _UNCHANGING.issuperset(kinds):
        return None
    return layouts, tuple(options.items()), kinds, with_lse


def _maker_of(result: Array) -> Callable[[], Array]:
    """Makes arrays that are laid out like this one, which is dense, and keeps no hold on it."""
    if isinstance(result, np.ndarray):
        shape, dtype, strides = result.shape, result.dtype, result.strides
        return lambda: np.ndarray(shape, dtype, None, 0, strides)
    return partial(
        sys.modules["torch"].empty_strided, result.shape, result.stride(), dtype=result.dtype, device="cpu"
    )


def remember(
    key: Hashable, problem: Problem, given: tuple[Array, ...], plan: Handle, out: Array, lse: Array | None
) -> None:
    operands = problem.q, problem.k, problem.v
    is_in_place = all(operand.array is array for operand, array in zip(operands, given, strict=True))
    if not is_in_place or problem.dense or problem.has_stray_tokens("cu_q"):
        return
    if len(known) >= _MOST_CALLS:
        known.clear()
    args = problem.args
    args.stop = None
    known[key] = Repeat(
        plan,
        args,
        problem.tables,
        problem.multiply_adds(),
        _maker_of(out),
        None if lse is None else _maker_of(lse),
    )
