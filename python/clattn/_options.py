"""The keywords that describe attention, and checks of their values: ctypes would let a number wrap."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import NDArray

from ._arrays import Array, adopt, check_on_host, is_on_queue, is_tensor

INT32_MIN, INT32_MAX = -(2**31), 2**31 - 1
_SHORT_LIST = 256


class Constants(tuple[int, ...]):
    """A list of integers that is known never to change."""


class Positions(TypedDict, total=False):
    """The rules that ask only where a query and a key stand."""

    causal: bool | None
    align: Literal["end", "start"] | None
    q_offset: int | None
    window: int | None
    window_left: int | None
    window_right: int | None
    prefix: Array
    keep_first: int | None
    chunk: int | None


class Computation(TypedDict, total=False):
    """What holds for any part of the keys as it does for all."""

    scale: float | None
    softcap: float | None
    alibi: Array
    device: str | int | None
    kernel: str | None
    compute_dtype: Literal["f32", "f16", "bf16", "q8_0"] | None


class Rules(Positions, total=False):
    """The structured mask. None means that an option is not set."""

    draft_steps: int | None
    q_lens: Array
    kv_lens: Array
    left_pad: Array


class Options(Rules, Computation, total=False):
    """The keywords of `attention`. None means that an option is not set."""

    layout: Literal["bhsd", "bshd"] | None
    sinks: Array
    mask: Array
    bias: Array
    bias_scales: Array
    k_scale: float | None
    v_scale: float | None
    mask_mod: Callable[[Any, Any, Any, Any], Any] | None
    mask_fn: str | None
    aux: Array
    cu_q: Array
    cu_kv: Array
    page_table: Array
    ring: bool | None
    dropout: float | None
    seed: int | None


def given(options: Mapping[str, Any], known: Collection[str] = Options.__optional_keys__) -> dict[str, Any]:
    """The options that are set."""
    for name in options:
        if name not in known:
            raise TypeError(f"{name!r} is not one of the options, which are {', '.join(sorted(known))}")
    return {name: value for name, value in options.items() if value is not None}


def integer(name: str, value: Any, least: int = INT32_MIN, most: int = INT32_MAX) -> int:
    try:
        whole = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} is {value!r}, but must be an integer") from None
    if not least <= whole <= most:
        raise ValueError(f"{name} is {whole}, but must be from {least} to {most}")
    return whole


def seed(value: Any) -> int:
    """64 bits, which may come with a sign."""
    return integer("seed", value, -(2**63), 2**64 - 1) % (1 << 64)


def _is_single(value: Any) -> bool:
    return math.prod(getattr(value, "shape", ())) == 1


def real(name: str, value: Any) -> float:
    if not hasattr(value, "__float__") or not _is_single(value):
        raise TypeError(f"{name} is {value!r}, but must be a number")
    return float(value)


def stored_scale(name: str, value: Any) -> float:
    """The library would take 0 for its default."""
    scale = real(name, value)
    if not scale >= float(np.finfo(np.float32).tiny):
        raise ValueError(f"{name} is {scale}, but must be positive")
    return scale


def flag(name: str, value: Any) -> bool:
    if not _is_single(value) or value not in (False, True):
        raise TypeError(f"{name} is {value!r}, but must be True or False")
    return bool(value)


def choice(name: str, value: Any, choices: Mapping[str, int]) -> int:
    if text(name, value) not in choices:
        raise ValueError(f"{name} is {value!r}, but must be one of {', '.join(map(repr, choices))}")
    return choices[value]


def text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} is {value!r}, but must be a string")
    if "\0" in value:
        raise ValueError(f"{name} contains a zero byte")
    return value


def selector(value: Any) -> str | None:
    if value is None:
        return None
    if not isinstance(value, str) and not hasattr(value, "__index__"):
        raise TypeError(
            f"device is {value!r}, but must select an OpenCL device: a string such as 'cpu' or 'gpu', "
            "or an index into clattn.devices()"
        )
    return text("device", value if isinstance(value, str) else str(integer("device", value, 0)))


def _own_copy(name: str, value: Any) -> NDArray[Any]:
    """No other thread can change a copy after the library has checked it."""
    if not is_tensor(value):
        return np.array(value.get() if is_on_queue(value) else adopt(name, value), order="C")
    check_on_host(name, value)
    if value.ndim == 1 and value.dtype is sys.modules["torch"].int32 and value.numel() <= _SHORT_LIST:
        return np.array(value.tolist(), np.int32)  # a decoder's lengths: no operator is as cheap as this
    # numpy() would forbid resizing the caller's tensor for good.
    copy = value.detach().clone()
    return np.asarray((copy.float() if copy.is_floating_point() else copy).numpy(), order="C")


def integers(name: str, value: Any) -> NDArray[np.int32]:
    array = _own_copy(name, value)
    if array.size and array.dtype.kind not in "iu":
        raise ValueError(f"{name} is {array.dtype.name}, but must hold integers")
    narrow = array.astype(np.int32, copy=False)
    if narrow is not array and np.count_nonzero(narrow != array):
        raise ValueError(f"{name} holds {array[narrow != array][0]}, which does not fit 32 bits")
    return narrow


def per_sequence(name: str, value: Any, batch: int) -> NDArray[np.int32]:
    array = integers(name, value)
    if array.shape == (batch,):
        return array
    if array.shape not in ((), (1,)):
        raise ValueError(
            f"{name} has the shape {array.shape}, but must be one integer, or one for each of "
            f"{batch} sequences"
        )
    return array.repeat(batch)


def per_head(name: str, value: Any, heads: int) -> NDArray[np.float32]:
    array = _own_copy(name, value)
    if array.shape != (heads,) or array.dtype.kind in "bcOSU":
        raise ValueError(
            f"{name} is {array.dtype.name} of shape {array.shape}, but must be one number for each of "
            f"{heads} heads"
        )
    return array.astype(np.float32, copy=False)
