"""The forward pass, the backward pass and merging, with no autograd."""

from __future__ import annotations

import math
from collections.abc import Mapping
from ctypes import byref
from typing import Any, NamedTuple

import numpy as np

from . import _abi, _options, _repeats
from ._arrays import (
    Array,
    Operand,
    adopt,
    axes_of,
    broadcast,
    empty,
    empty_like,
    exact_operand,
    fill,
    host_arrays,
    is_on_queue,
    lse_axes,
    shape_along,
)
from ._devices import Layer, plan_for
from ._library import TYPES, library
from ._problem import Problem
from ._queues import enqueue_forward
from ._threads import compute


class Gradients(NamedTuple):
    """Each has the shape and the type of what it is the gradient of. `dsinks` is float32, or None."""

    dq: Array
    dk: Array
    dv: Array
    dsinks: Array | None


def new_out(like: Array, axes: str, columns: int) -> tuple[Array, _abi.Tensor]:
    out = empty_like(like, columns)
    return out, Operand("out", out, axes).tensor


def new_lse(rows: Operand, axes: str) -> tuple[Array, _abi.Tensor]:
    lse = empty(rows.array, shape_along(lse_axes(axes), rows.extents), float32=True)
    return lse, Operand("lse", lse, lse_axes(axes)).tensor


def _lse_operand(name: str, lse: Array, rows: Operand, axes: str) -> Operand:
    return exact_operand(name, lse, lse_axes(axes), (*rows.extents[:3], 1), ["f32"])


def weights_axes(q_axes: str, packed: bool) -> str:
    return "bhsd" if packed else lse_axes(q_axes) + "d"


def forward(
    q: Array, k: Array, v: Array, options: Mapping[str, Any], with_lse: bool, with_weights: bool
) -> tuple[Array, Array | None, Array | None]:
    signature = None if with_weights else _repeats.signature(q, k, v, options, with_lse)
    if repeat := _repeats.known.get(signature):
        return repeat.run(q, k, v)
    q, k, v = adopt("q", q), adopt("k", k), adopt("v", v)
    problem = Problem(q, k, v, options)
    args = problem.args
    plan = problem.plan(
        (_abi.WITH_DECODE if problem.decodes() else 0) | (_abi.WITH_WEIGHTS if with_weights else 0)
    )
    out, args.out = new_out(q, problem.q_axes, problem.v.extents[3])
    lse = weights = None
    if with_lse or with_weights or args.draft_steps:
        lse, args.lse = new_lse(problem.q, problem.q_axes)
    if with_weights:
        axes = weights_axes(problem.q_axes, "cu_q" in problem.tables)
        weights = empty(q, shape_along(axes, (args.batch, problem.heads, args.q_len, args.kv_len)))
        args.weights = Operand("weights", weights, axes).tensor
    if problem.has_stray_tokens("cu_q"):
        fill(out, 0)
        if lse is not None:
            fill(lse, -math.inf)
    if is_on_queue(q):
        enqueue_forward(problem, plan, [array for array in (out, lse, weights) if array is not None])
    else:
        compute(q, problem.multiply_adds(), library.clattn_forward_host, plan, byref(args), args=args)
    if signature is not None:
        _repeats.remember(signature, problem, (q, k, v), plan, out, lse)
    return out, lse, weights


def _new_dbias(problem: Problem, bias: Array) -> tuple[Array, _abi.Tensor]:
    """In the bias's shape, but with a column for each key."""
    whole = problem.dense["bias"]
    dbias = empty(whole.array, (*np.shape(bias)[:-1], whole.extents[3]))
    problem.features |= _abi.WITH_DBIAS
    return dbias, Operand("dbias", broadcast("dbias", dbias, whole.extents), "bhsd").tensor


def backward(
    dout: Array,
    dlse: Array | None,
    q: Array,
    k: Array,
    v: Array,
    out: Array,
    lse: Array,
    options: Mapping[str, Any],
    merged: bool = False,
    with_dbias: bool = False,
) -> tuple[Gradients, Array | None]:
    dout, dlse, q, k, v, out, lse = host_arrays(dout=dout, dlse=dlse, q=q, k=k, v=v, out=out, lse=lse)
    problem = Problem(q, k, v, options)
    args, axes, gradients = problem.args, problem.q_axes, _abi.Gradients(merged=merged)
    extents = (*problem.q.extents[:3], problem.v.extents[3])
    inputs = {
        "out": exact_operand("out", out, axes, extents, [problem.q.dtype]),
        "dout": exact_operand("dout", dout, axes, extents, [problem.q.dtype]),
        "lse": _lse_operand("lse", lse, problem.q, axes),
    }
    if dlse is not None:
        inputs["dlse"] = _lse_operand("dlse", dlse, problem.q, axes)
    for name, operand in inputs.items():
        setattr(args if name in ("out", "lse") else gradients, name, operand.tensor)

    dbias, bias = None, adopt("bias", options.get("bias"))
    if with_dbias:
        if bias is None:
            raise ValueError("return_dbias needs a bias")
        dbias, gradients.dbias = _new_dbias(problem, bias)
    plan = problem.plan(_abi.WITH_BACKWARD)
    dq, gradients.dq = new_out(q, axes, q.shape[-1])
    dk, gradients.dk = new_out(k, problem.kv_axes, k.shape[-1])
    dv, gradients.dv = new_out(v, problem.kv_axes, v.shape[-1])
    dsinks = None
    if "sinks" in problem.tables:
        dsinks = empty(q, (problem.heads,), float32=True)
        gradients.dsinks.host = Operand("dsinks", dsinks, "h").tensor.host
    if problem.has_stray_tokens("cu_q"):
        dq[...] = 0
    if problem.has_stray_tokens("cu_kv"):
        dk[...] = dv[...] = 0
    work = 5 * problem.multiply_adds() // 2  # five products in place of two
    compute(q, work, library.clattn_backward_host, plan, byref(args), byref(gradients), args=args)
    if dbias is not None and dbias.shape != np.shape(bias):
        dbias = dbias.sum(-1).reshape(np.shape(bias))
    return Gradients(dq, dk, dv, dsinks), dbias


def merge(
    out_a: Array, lse_a: Array, out_b: Array, lse_b: Array, layout: str | None, device: str | int | None
) -> tuple[Array, Array]:
    out_a, lse_a, out_b, lse_b = host_arrays(out_a=out_a, lse_a=lse_a, out_b=out_b, lse_b=lse_b)
    axes = axes_of("out_a", out_a, layout)
    first = Operand("out_a", out_a, axes)
    parts = {
        "out_a": first,
        "lse_a": _lse_operand("lse_a", lse_a, first, axes),
        "out_b": exact_operand("out_b", out_b, axes, first.extents, [first.dtype]),
        "lse_b": _lse_operand("lse_b", lse_b, first, axes),
    }
    batch, heads, q_len, dim = first.extents
    args = _abi.MergeArgs(batch=batch, q_len=q_len, **{name: part.tensor for name, part in parts.items()})
    plan = plan_for(
        Layer(
            heads,
            heads,
            dim,
            dim,
            TYPES[first.dtype],
            features=_abi.WITH_MERGE,
            device=_options.selector(device),
        )
    )
    out, args.out = new_out(out_a, axes, dim)
    lse, args.lse = new_lse(first, axes)
    compute(out_a, 2 * math.prod(first.extents), library.clattn_merge_host, plan, byref(args))
    return out, lse


def requested(out: Array, lse: Array, weights: Array, return_lse: bool, return_weights: bool) -> Any:
    if return_lse:
        return (out, lse, weights) if return_weights else (out, lse)
    return (out, weights) if return_weights else out
