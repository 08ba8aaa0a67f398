"""From keywords to a clattn_args, and to the features that its plan needs."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _abi, _options
from ._arrays import FLOATS, Operand, broadcast
from ._devices import Layer
from ._library import TYPES

_LEAST_FLOAT32 = float(np.finfo(np.float32).tiny)
_LEAST_VALUES = {"window": 1, "chunk": 1, "keep_first": 0, "q_offset": _options.INT32_MIN}
_PER_HEAD_FEATURES = {"alibi": _abi.WITH_ALIBI, "sinks": 0, "bias_scales": _abi.WITH_BIAS_SCALES}


class Arguments:
    """`args` points into the arrays in `tables` and `dense`, which live as long as this does."""

    def __init__(self, batch: int, heads: int, q_len: int, kv_len: int) -> None:
        self.args = _abi.Args(batch=batch, q_len=q_len, kv_len=kv_len)
        self.heads = heads
        self.features = 0
        self.tables: dict[str, NDArray[Any]] = {}
        self.dense: dict[str, Operand] = {}
        self.plan_options: dict[str, Any] = {}

    def set_options(self, options: Mapping[str, Any]) -> None:
        for name, value in options.items():
            _SETTERS[name](self, name, value)
        if "window" in options and self.args.distances:
            raise ValueError(
                "window and window_left or window_right are two spellings of one rule: give only one"
            )
        if self.args.dropout and "seed" not in options:
            raise ValueError("dropout needs a seed, and the backward pass the same one")

    def set_table(self, name: str, table: NDArray[Any]) -> None:
        self.tables[name] = table
        getattr(self.args, name).host = table.ctypes.data

    def layer(self, kv_heads: int, head_dim: int, value_dim: int, *dtypes: str) -> Layer:
        """`dtypes` are those of q, k and v."""
        q_type, k_type, v_type = map(TYPES.__getitem__, dtypes)
        return Layer(
            self.heads,
            kv_heads,
            head_dim,
            value_dim,
            q_type,
            k_type,
            v_type,
            features=self.features,
            **self.plan_options,
        )


def _set_causal(a: Arguments, name: str, value: Any) -> None:
    a.args.causal |= _options.flag(name, value)


def _set_align(a: Arguments, name: str, value: Any) -> None:
    a.args.align = _options.choice(name, value, _abi.alignments)


def _set_count(a: Arguments, name: str, value: Any) -> None:
    setattr(a.args, name, _options.integer(name, value, _LEAST_VALUES[name]))


def _set_distance(a: Arguments, name: str, value: Any) -> None:
    if not a.args.distances:
        a.args.distances = ctypes.pointer(_abi.Distances(-1, -1))
    setattr(a.args.distances.contents, name.removeprefix("window_"), _options.integer(name, value, -1))


def _set_prefix(a: Arguments, name: str, value: Any) -> None:
    a.args.causal = True
    if np.ndim(value):
        a.set_table("prefixes", _options.per_sequence(name, value, a.args.batch))
    else:
        a.args.prefix = _options.integer(name, value, 0)


def _set_draft_steps(a: Arguments, name: str, value: Any) -> None:
    a.args.draft_steps = _options.integer(name, value, 0)
    a.features |= _abi.WITH_DRAFTS if a.args.draft_steps else 0


def _set_lengths(a: Arguments, name: str, value: Any) -> None:
    a.set_table(name, _options.per_sequence(name, value, a.args.batch))


def _set_scale(a: Arguments, name: str, value: Any) -> None:
    a.args.scale = _options.real(name, value)
    a.args.scale = a.args.scale or _LEAST_FLOAT32  # the library would take 0 for its default


def _set_softcap(a: Arguments, name: str, value: Any) -> None:
    a.args.softcap = _options.real(name, value)
    a.features |= _abi.WITH_SOFTCAP if a.args.softcap > 0 else 0


def _set_per_head(a: Arguments, name: str, value: Any) -> None:
    a.set_table(name, _options.per_head(name, value, a.heads))
    a.features |= _PER_HEAD_FEATURES[name]


def _set_stored_scale(a: Arguments, name: str, value: Any) -> None:
    setattr(a.args, name, _options.stored_scale(name, value))


def _set_dense(a: Arguments, name: str, value: Any) -> None:
    whole = broadcast(name, value, (a.args.batch, a.heads, a.args.q_len, a.args.kv_len))
    operand = a.dense[name] = Operand(name, whole, "bhsd", (*FLOATS, "bool"))
    if (operand.dtype == "bool") != (name == "mask"):
        raise ValueError(
            f"{name} is {whole.dtype}: a mask is bool, and a bias holds floats to add to the scores"
        )
    setattr(a.args, name, operand.tensor)
    if name == "mask":
        a.features |= _abi.WITH_MASK
    else:
        a.features |= _abi.WITH_BIAS
        a.plan_options["bias_type"] = TYPES[operand.dtype]


def _set_aux(a: Arguments, name: str, value: Any) -> None:
    table = _options.integers(name, value)
    a.set_table(name, table)
    a.args.aux_length = _options.integer("aux's length", table.size, 1)


def _set_dropout(a: Arguments, name: str, value: Any) -> None:
    a.args.dropout = _options.real(name, value)
    a.features |= _abi.WITH_DROPOUT if 0 < a.args.dropout < 1 else 0


def _set_seed(a: Arguments, name: str, value: Any) -> None:
    a.args.seed = _options.seed(value)


def _set_text(a: Arguments, name: str, value: Any) -> None:
    a.plan_options[name] = _options.text(name, value)


def _set_device(a: Arguments, name: str, value: Any) -> None:
    a.plan_options[name] = _options.selector(value)


def _set_compute_dtype(a: Arguments, name: str, value: Any) -> None:
    a.plan_options["compute_type"] = _options.choice(name, value, {t: TYPES[t] for t in (*FLOATS, "q8_0")})


_SETTERS: dict[str, Callable[[Arguments, str, Any], None]] = {
    "causal": _set_causal,
    "align": _set_align,
    **dict.fromkeys(_LEAST_VALUES, _set_count),
    **dict.fromkeys(["window_left", "window_right"], _set_distance),
    "prefix": _set_prefix,
    "draft_steps": _set_draft_steps,
    **dict.fromkeys(["q_lens", "kv_lens", "left_pad"], _set_lengths),
    "scale": _set_scale,
    "softcap": _set_softcap,
    **dict.fromkeys(_PER_HEAD_FEATURES, _set_per_head),
    **dict.fromkeys(["k_scale", "v_scale"], _set_stored_scale),
    **dict.fromkeys(["mask", "bias"], _set_dense),
    "aux": _set_aux,
    "dropout": _set_dropout,
    "seed": _set_seed,
    **dict.fromkeys(["mask_fn", "kernel"], _set_text),
    "device": _set_device,
    "compute_dtype": _set_compute_dtype,
}
