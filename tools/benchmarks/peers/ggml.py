"""ggml's CPU backend, with llama.cpp's two attention paths. The loader has to find libggml-cpu."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from ctypes import c_bool, c_float, c_int, c_int64, c_size_t, c_void_p
from typing import Any, ClassVar

import torch
from torch import Tensor

from ..cases import Case
from ..tensors import additive_mask
from . import Call

_TYPES = {torch.float32: 0, torch.float16: 1, torch.bfloat16: 30}
_F32_PRECISION = 10

_ggml = ctypes.CDLL("libggml-cpu.so")


class _Memory(ctypes.Structure):
    _fields_: ClassVar = [("bytes", c_size_t), ("start", c_void_p), ("no_alloc", c_bool)]


def _pointer_from(name: str, *arguments: Any) -> c_void_p:
    function = getattr(_ggml, f"ggml_{name}")
    function.restype = c_void_p
    return c_void_p(function(*arguments))


class _Graph:
    def __init__(self, size: int) -> None:
        self.memory = torch.empty(size, dtype=torch.uint8)  # only what is written takes pages
        self.context = _pointer_from("init", _Memory(size, self.memory.data_ptr(), False))
        self.graph = self.make("new_graph")

    def make(self, name: str, *arguments: Any) -> c_void_p:
        return _pointer_from(name, self.context, *arguments)

    def view(self, node: c_void_p, like: Tensor) -> Tensor:
        start = (_pointer_from("get_data", node).value or 0) - self.memory.data_ptr()
        return self.memory[start : start + like.nbytes].view(like.dtype).view(like.shape)

    def copy(self, tensor: Tensor | None) -> c_void_p:
        if tensor is None:
            return c_void_p()
        node = self.make("new_tensor_4d", c_int(_TYPES[tensor.dtype]), *map(c_int64, reversed(tensor.shape)))
        self.view(node, tensor).copy_(tensor)
        return node

    def call(self, last: c_void_p, out: Tensor) -> Call:
        _ggml.ggml_build_forward_expand(self.graph, last)
        _ggml.ggml_backend_cpu_set_n_threads(_backend, torch.get_num_threads())

        def compute() -> Tensor:
            if _ggml.ggml_backend_graph_compute(_backend, self.graph):
                raise RuntimeError("ggml could not compute the graph")
            return out

        return compute


_backend = _pointer_from("backend_cpu_init")


def forms(case: Case, q: Tensor, k: Tensor, v: Tensor) -> Iterator[Call]:
    """Q is always f32. As in llama.cpp, V is transposed beforehand for the path that is not fused."""
    q, scale, zero = q.float(), c_float(case.dim**-0.5), c_float(0)
    mask = None if case.mask in ("full", "decode") else additive_mask(case, q.device).half()[None, None]
    scores = q.nbytes // case.dim * case.tokens
    graph = _Graph(2 * (scores + 2 * q.nbytes + 2 * k.nbytes + 2 * q.shape[2] * case.tokens) + 2**24)
    queries, keys, values, bias = map(graph.copy, (q, k, v, mask))

    out = graph.make("flash_attn_ext", queries, keys, values, bias, scale, zero, zero)
    _ggml.ggml_flash_attn_ext_set_prec(out, _F32_PRECISION)
    yield graph.call(out, graph.view(out, q.transpose(1, 2)).transpose(1, 2))

    graph = _Graph(len(graph.memory))
    queries, keys, values, bias = map(graph.copy, (q, k, v.mT, mask))
    weights = graph.make("soft_max_ext_inplace", graph.make("mul_mat", keys, queries), bias, scale, zero)
    out = graph.make("mul_mat", values, weights)
    yield graph.call(out, graph.view(out, q))
