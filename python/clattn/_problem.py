"""What the shapes of q, k and v mean, given how sequences are stored."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _abi, _mask_mod, _options
from ._arguments import Arguments
from ._arrays import KEY_TYPES, Array, Operand, axes_of, exact_operand, is_on_queue
from ._devices import plan_for
from ._library import Handle, library

# No decode kernel serves more, so longer sequences need not wait for one to compile.
MOST_DECODE_QUERIES: int = library.clattn_max_decode_queries()

# With any of these, a query's position is not its index, or matters to more than mask_mod.
_OWN_POSITIONS = _options.Rules.__optional_keys__ | {"alibi", "cu_q", "cu_kv", "page_table", "ring"}


def _offsets(name: str, value: Any) -> NDArray[np.int32] | None:
    if value is None:
        return None
    offsets = _options.integers(name, value)
    if offsets.ndim != 1 or not offsets.size:
        raise ValueError(f"{name} has the shape {offsets.shape}, but must be a list of batch + 1 offsets")
    return offsets


def _bound(longest: int, options: Mapping[str, Any], axis: int) -> int:
    """An extent that q and k do not give. A dense mask or bias may be wider than the longest sequence."""
    shapes = [(1, 1, *np.shape(options[name])) for name in ("mask", "bias") if name in options]
    return max([longest, *(shape[axis] for shape in shapes)])


class Problem(Arguments):
    """The inputs and options that the forward and the backward pass share."""

    def __init__(self, q: Array, k: Array, v: Array, options: Mapping[str, Any]) -> None:
        options = _options.given(options)
        derives_rules = _OWN_POSITIONS.isdisjoint(options)
        layout = options.pop("layout", None)
        cu_q = _offsets("cu_q", options.pop("cu_q", None))
        cu_kv = _offsets("cu_kv", options.pop("cu_kv", None))
        self.q_axes = axes_of("q", q, layout, cu_q is not None)
        self.kv_axes = axes_of("k", k, layout, cu_kv is not None)
        self.q = Operand("q", q, self.q_axes)
        self.k = Operand("k", k, self.kv_axes, KEY_TYPES)
        axes_of("v", v, layout, cu_kv is not None)
        self.v = exact_operand("v", v, self.kv_axes, (*self.k.extents[:3], v.shape[-1]), KEY_TYPES)
        batch, heads, q_len, head_dim = self.q.extents
        if self.k.extents[3] != head_dim:
            raise ValueError(f"k has a head size of {self.k.extents[3]}, but q of {head_dim}")

        super().__init__(batch, heads, q_len, self.k.extents[2])
        self.args.q, self.args.k, self.args.v = self.q.tensor, self.k.tensor, self.v.tensor
        if cu_q is not None:
            self.set_table("cu_q", cu_q)
            self.args.batch, self.args.q_tokens = len(cu_q) - 1, q_len
            longest = self._packed_lengths("cu_q", options).clip(0, q_len).max(initial=0)
            self.args.q_len = _bound(int(longest), options, -2)
        self._find_keys(cu_kv, options)
        if "mask_mod" in options:
            values = _options.integers("a tensor of mask_mod", options.pop("aux"))
            extents = self.args.batch, heads, self.args.q_len, self.args.kv_len
            options |= _mask_mod.lower(options.pop("mask_mod"), values, extents, derives_rules)
        self.set_options(options)
        self._find_queue()

    def _find_queue(self) -> None:
        q = self.q.array
        for name, operand in {"k": self.k, "v": self.v, **self.dense}.items():
            if is_on_queue(operand.array) != is_on_queue(q):
                raise TypeError(f"only one of q and {name} is a PyOpenCL array, but both or neither must be")
        if not is_on_queue(q):
            return
        if q.queue is None or "device" in self.plan_options:
            raise ValueError("q is a PyOpenCL array, so it needs a queue, which takes the place of device")
        self.plan_options["device"] = q.context.int_ptr, q.queue.device.int_ptr

    def _find_keys(self, cu_kv: NDArray[np.int32] | None, options: dict[str, Any]) -> None:
        args = self.args
        page_table, ring = options.pop("page_table", None), _options.flag("ring", options.pop("ring", False))
        source, sequences, slots = "k", self.k.extents[0], args.kv_len
        if ring:
            args.ring_slots = _options.integer("the length of k's ring", slots, 1)
            self.features |= _abi.WITH_RING
        if page_table is not None:
            table = _options.integers("page_table", page_table)
            if table.ndim != 2:
                raise ValueError(f"page_table has the shape {table.shape}, but must be [batch, pages]")
            self.set_table("page_table", table)
            args.page_count, args.page_size, args.page_table_width = sequences, slots, table.shape[1]
            source, sequences, slots = "page_table", len(table), slots * table.shape[1]
            self.features |= _abi.WITH_PAGES
        if cu_kv is not None:
            self.set_table("cu_kv", cu_kv)
            args.kv_tokens = slots
            source, sequences = "cu_kv", len(cu_kv) - 1
        if sequences != args.batch:
            raise ValueError(f"{source} has {sequences} sequences, but the queries are of {args.batch}")

        if cu_kv is not None:
            longest = self._packed_lengths("cu_kv", options).clip(0, slots).max(initial=0)
            slots = _bound(int(longest), options, -1)
        elif (ring or page_table is not None) and "kv_lens" in options:
            lengths = options["kv_lens"] = _options.per_sequence("kv_lens", options["kv_lens"], args.batch)
            slots = _bound(int(lengths.max(initial=0)), options, -1)
        args.kv_len = _options.integer("the longest sequence", slots, 0, _abi.MAX_LENGTH)

    def has_stray_tokens(self, offsets: str) -> bool:
        """Whether packed tensors have tokens of no sequence, whose results the library does not write."""
        tokens = (self.q if offsets == "cu_q" else self.k).extents[2]
        return offsets in self.tables and int(self._packed_lengths(offsets, self.tables).sum()) != tokens

    def _packed_lengths(self, offsets: str, options: Mapping[str, Any]) -> NDArray[np.int32]:
        name = "q_lens" if offsets == "cu_q" else "kv_lens"
        if name in options:
            return _options.per_sequence(name, options[name], self.args.batch)
        return np.diff(self.tables[offsets])

    def decodes(self) -> bool:
        if self.features & _abi.WITH_DROPOUT:
            return False
        tables = self.tables
        lengths = self._packed_lengths("cu_q", tables) if "cu_q" in tables else tables.get("q_lens")
        fewest = self.args.q_len if lengths is None else lengths[lengths > 0].min(initial=self.args.q_len)
        return bool(0 < fewest <= MOST_DECODE_QUERIES)

    def multiply_adds(self) -> int:
        """Of the forward pass, if it had no mask."""
        batch, heads, rows, head_dim = self.q.extents
        return batch * heads * rows * int(self.args.kv_len) * (head_dim + self.v.extents[3])

    def plan(self, features: int) -> Handle:
        self.features |= features
        q, k, v = self.q, self.k, self.v
        return plan_for(self.layer(k.extents[1], q.extents[3], v.extents[3], q.dtype, k.dtype, v.dtype))
