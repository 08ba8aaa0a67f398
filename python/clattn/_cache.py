"""The cache helper."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from ctypes import byref
from typing import Any, Literal

from . import _abi, _options
from ._arguments import Arguments
from ._arrays import FLOATS, Array, Operand, axes_of, exact_operand, host_arrays, layout_of, refuse_gradients
from ._devices import create, plan_for
from ._library import TYPES, claim_driver, invoke, library
from ._passes import new_lse, new_out
from ._threads import compute

StoredType = Literal["f32", "f16", "bf16", "q8_0", "q4_0", "q4_1", "q5_0", "q5_1", "iq4_nl", "f8_e4m3"]


class Cache:
    """One layer's keys and values, which stay on the device between steps.

    A full layer needs `capacity`, the most tokens of one sequence. A layer with a `window` keeps only
    window + keep_first + step + rollback - 1 of them: longer prompts go through in pieces of `step`, and
    `rollback` tokens can always be taken back. `dtype` is that of the arrays passed in, and `kv_dtype` that
    of the stored keys and values; for "f8_e4m3" they are divided by `k_scale` and `v_scale`. The other
    options are as in `attention`; `sinks` and `alibi` are copied once.
    """

    __module__ = "clattn"

    def __init__(
        self,
        *,
        batch: int,
        heads: int,
        head_dim: int,
        kv_heads: int | None = None,
        value_dim: int | None = None,
        dtype: Literal["f32", "f16", "bf16"] = "f32",
        kv_dtype: StoredType | None = None,
        k_scale: float | None = None,
        v_scale: float | None = None,
        capacity: int | None = None,
        window: int | None = None,
        keep_first: int | None = None,
        step: int | None = None,
        rollback: int | None = None,
        chunk: int | None = None,
        scale: float | None = None,
        softcap: float | None = None,
        alibi: Array = None,
        sinks: Array = None,
        mask_fn: str | None = None,
        layout: Literal["bhsd", "bshd"] | None = None,
        device: str | int | None = None,
        kernel: str | None = None,
        compute_dtype: Literal["f32", "f16", "bf16", "q8_0"] | None = None,
    ) -> None:
        if capacity is None and window is None:
            raise ValueError("a cache needs a capacity, a window or both")
        kv_dtype = dtype if kv_dtype is None else kv_dtype
        _options.choice("dtype", dtype, {name: TYPES[name] for name in FLOATS})
        _options.choice("kv_dtype", kv_dtype, TYPES)
        self._batch = _options.integer("batch", batch, 1)
        self._heads = _options.integer("heads", heads, 1)
        self._kv_heads = _options.integer("kv_heads", heads if kv_heads is None else kv_heads, 1)
        self._head_dim = _options.integer("head_dim", head_dim, 1)
        self._value_dim = _options.integer("value_dim", head_dim if value_dim is None else value_dim, 1)
        self._dtype, self._layout = dtype, layout_of(layout)
        self._lock = threading.RLock()

        sizes = _abi.CacheOptions(batch=self._batch)
        for name, size in {"capacity": capacity, "window": window, "step": step}.items():
            setattr(sizes, name, 0 if size is None else _options.integer(name, size, 1))
        for name, size in {"keep_first": keep_first, "rollback": rollback}.items():
            setattr(sizes, name, 0 if size is None else _options.integer(name, size, 0))
        for name, stored in {"k_scale": k_scale, "v_scale": v_scale}.items():
            setattr(sizes, name, 0 if stored is None else _options.stored_scale(name, stored))

        self._score = _options.given(
            {"chunk": chunk, "scale": scale, "softcap": softcap, "alibi": alibi, "sinks": sinks}
        )
        of_plan = {"mask_fn": mask_fn, "device": device, "kernel": kernel, "compute_dtype": compute_dtype}
        template = self._arguments(0, 0, self._score | of_plan)
        self._score.update(template.tables)
        template.features |= _abi.WITH_DECODE | (_abi.WITH_RING if sizes.window else 0)
        layer = template.layer(self._kv_heads, self._head_dim, self._value_dim, dtype, kv_dtype, kv_dtype)
        self._handle = create("cache", plan_for(layer), byref(sizes))

    def attend(
        self,
        q: Array,
        k: Array | None = None,
        v: Array | None = None,
        *,
        left_pad: Array = None,
        kv_lens: Array = None,
        prefix: int | None = None,
        aux: Array = None,
        return_lse: bool = False,
    ) -> Any:
        """Stores the new tokens k and v, and attends causally from q over all that each sequence has had.

        Without k and v, the queries are the last tokens that were appended. `left_pad` and `kv_lens` say
        which rows count for each sequence. A call that is refused changes nothing.
        """
        q, k, v = host_arrays(q=q, k=k, v=v)
        axes = axes_of("q", q, self._layout)
        q_len = q.shape[axes.index("s")]
        queries = self._tokens("q", q, self._heads, q_len, self._head_dim)
        stored = () if k is None and v is None else self._keys_and_values(k, v, q_len)
        options = {**self._score, "left_pad": left_pad, "kv_lens": kv_lens, "aux": aux}
        options["prefix"] = None if prefix is None else _options.integer("prefix", prefix, 0)
        arguments = self._arguments(q_len, q_len if stored else 0, options)
        args = arguments.args
        args.q = queries.tensor
        if stored:
            args.k, args.v = stored[0].tensor, stored[1].tensor
        out, args.out = new_out(q, axes, self._value_dim)
        if return_lse:
            lse, args.lse = new_lse(queries, axes)
        self._step(q, library.clattn_cache_attend_host, args)
        return (out, lse) if return_lse else out

    def append(self, k: Array, v: Array, *, left_pad: Array = None, kv_lens: Array = None) -> None:
        """Stores new tokens without attending."""
        k, v = host_arrays(k=k, v=v)
        axes = axes_of("k", k, self._layout)
        count = k.shape[axes.index("s")]
        keys, values = self._keys_and_values(k, v, count)
        arguments = self._arguments(0, count, {"left_pad": left_pad, "kv_lens": kv_lens})
        arguments.args.k, arguments.args.v = keys.tensor, values.tensor
        self._step(k, library.clattn_cache_append_host, arguments.args)

    def rollback(self, sequence: int, tokens: int) -> None:
        """Forgets a sequence's last tokens, such as rejected drafts."""
        with self._lock:
            invoke(
                library.clattn_cache_rollback,
                self._handle,
                self._index(sequence),
                _options.integer("tokens", tokens),
            )

    def reset(self, sequence: int | None = None) -> None:
        """Empties one sequence, or all of them."""
        with self._lock:
            for index in range(self._batch) if sequence is None else [self._index(sequence)]:
                invoke(library.clattn_cache_reset, self._handle, index)

    def copy(self, sequence: int, source: Cache, source_sequence: int) -> None:
        """Makes a sequence a copy of one in `source`, which may be this cache, on the device."""
        if not isinstance(source, Cache):
            raise TypeError(f"source is a {type(source).__name__}, but must be a Cache")
        claim_driver()
        # Locks are taken in one order, or two threads could deadlock.
        first, second = sorted([self._lock, source._lock], key=id)
        with first, second:
            invoke(
                library.clattn_cache_copy,
                self._handle,
                self._index(sequence),
                source._handle,
                source._index(source_sequence),
            )

    @property
    def lengths(self) -> list[int]:
        """Each sequence's tokens so far, without padding: the position of its next one."""
        with self._lock:
            return [self._describe(index).length for index in range(self._batch)]

    @property
    def nbytes(self) -> int:
        """What the keys and values take on the device."""
        with self._lock:
            return int(self._describe(0).bytes)

    def _index(self, sequence: int) -> int:
        return _options.integer("sequence", sequence, 0, self._batch - 1)

    def _describe(self, index: int) -> _abi.CacheInfo:
        info = _abi.CacheInfo()
        invoke(library.clattn_cache_describe, self._handle, index, byref(info))
        return info

    def _arguments(self, q_len: int, kv_len: int, options: Mapping[str, Any]) -> Arguments:
        arguments = Arguments(self._batch, self._heads, q_len, kv_len)
        arguments.set_options(_options.given(options))
        return arguments

    def _tokens(self, name: str, array: Array, heads: int, count: int, dim: int) -> Operand:
        refuse_gradients({name: array}, "but a cache has no backward pass: use torch.no_grad()")
        axes = axes_of(name, array, self._layout)
        return exact_operand(name, array, axes, (self._batch, heads, count, dim), [self._dtype])

    def _keys_and_values(self, k: Array, v: Array, count: int) -> tuple[Operand, Operand]:
        return (
            self._tokens("k", k, self._kv_heads, count, self._head_dim),
            self._tokens("v", v, self._kv_heads, count, self._value_dim),
        )

    def _step(self, tokens: Array, function: Any, args: _abi.Args) -> None:
        claim_driver()
        with self._lock:
            first = self._describe(0)  # stands for all in this estimate
            keys = min(first.length + args.kv_len, first.rows)
            pairs = self._batch * self._heads * args.q_len * keys
            work = pairs * (self._head_dim + self._value_dim)
            compute(tokens, work, function, self._handle, byref(args), args=args)
