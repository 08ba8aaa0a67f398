"""The cache helper."""

import copy

import numpy as np
import pytest
import torch

import clattn
from reference import DIM, arrays, assert_near, expected, inputs

LAYER = {"batch": 2, "heads": 4, "kv_heads": 2, "head_dim": DIM}


def rows(tensors, first, end):
    return [tensor[:, :, first:end] for tensor in tensors]


def test_a_padded_prompt_and_then_tokens():
    tensors, sinks = arrays(30, 30), np.float32([0, 1, 2, 3])
    out, lse, _ = expected(*tensors, causal=True, left_pad=[0, 7], sinks=sinks, scale=0.1)
    cache = clattn.Cache(**LAYER, capacity=30, sinks=sinks, scale=0.1)
    sinks[:] = 9  # the cache has its own copy
    assert_near(cache.attend(*rows(tensors, 0, 26), left_pad=[0, 7]), out[:, :, :26])
    for n in range(26, 30):
        results = cache.attend(*rows(tensors, n, n + 1), return_lse=True)
        assert_near(results[0], out[:, :, n : n + 1])
        assert_near(results[1], lse[:, :, n : n + 1])
    with pytest.raises(ValueError, match="capacity is 30 tokens"):
        cache.attend(*rows(tensors, 0, 1))
    assert cache.lengths == [30, 23]


def test_append_rollback_and_reset():
    q, k, v = inputs(3, 20)
    cache = clattn.Cache(**LAYER, capacity=32, layout="bshd")
    cache.append(k.transpose(1, 2), v.transpose(1, 2), kv_lens=[20, 15])
    cache.rollback(0, 2)
    out = cache.attend(q.transpose(1, 2))
    assert_near(out.transpose(1, 2), expected(q, k, v, causal=True, kv_lens=[18, 15])[0])
    cache.reset(1)
    assert cache.lengths == [18, 0]
    cache.reset()
    assert cache.lengths == [0, 0]


def test_a_quantised_window():
    tensors = arrays(40, 40)
    cache = clattn.Cache(
        **LAYER, window=8, keep_first=2, step=4, rollback=1, kv_dtype="q8_0", kernel="simple"
    )
    assert cache.nbytes == 2 * (2 * 2 * 14) * (DIM // 32 * 34)
    wanted = expected(*tensors, window=8, keep_first=2)[0].numpy()
    assert abs(cache.attend(*tensors) - wanted).max() < 2e-2 * abs(wanted).max()


def test_refusals():
    with pytest.raises(ValueError, match="needs a capacity, a window or both"):
        clattn.Cache(**LAYER)
    with pytest.raises(ValueError, match="dtype is 'q8_0'"):
        clattn.Cache(**LAYER, capacity=8, dtype="q8_0")
    with pytest.raises(ValueError, match="layout is 'sbhd'"):
        clattn.Cache(**LAYER, capacity=8, layout="sbhd")
    cache, (q, k, v) = clattn.Cache(**LAYER, capacity=8), inputs(2, 2)
    with pytest.raises(ValueError, match=r"k has the shape \(2, 1, 2, 64\)"):
        cache.attend(q, k[:, :1], v)
    with pytest.raises(ValueError, match="v is float16, but must be float32"):
        cache.append(k, v.half())
    with pytest.raises(TypeError, match="v is a NoneType"):
        cache.attend(q, k)
    with pytest.raises(clattn.UnsupportedError, match="q requires a gradient"):
        cache.attend(torch.nn.Parameter(q), k, v)
    with pytest.raises(ValueError, match="sequence is 2"):
        cache.rollback(2, 0)
    with pytest.raises(TypeError):
        copy.deepcopy(cache)
    assert cache.lengths == [0, 0]


def test_a_sequence_is_copied_with_its_8_bit_floats():
    q, k, v = inputs(3, 20)
    first, second = (
        clattn.Cache(**LAYER, capacity=n, kv_dtype="f8_e4m3", k_scale=0.5, v_scale=2) for n in (20, 64)
    )
    first.append(k, v, kv_lens=[20, 15])
    second.copy(0, first, 1)
    second.copy(1, first, 0)
    assert second.lengths == [15, 20]
    k, v = ((x / scale).to(torch.float8_e4m3fn).float().flip(0) * scale for x, scale in ((k, 0.5), (v, 2)))
    assert_near(second.attend(q), expected(q, k, v, causal=True, kv_lens=[15, 20])[0])
