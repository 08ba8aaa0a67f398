"""The types, ranks and strides that arrays come in."""

import tracemalloc

import ml_dtypes
import numpy as np
import pytest
import torch

import clattn
from clattn._arrays import Operand
from reference import DIM, arrays, assert_near, expected, inputs


def misaligned(array):
    copy = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


DISGUISES = {
    "float64": lambda a: a.astype(np.float64),
    "swapped bytes": lambda a: a.astype(a.dtype.newbyteorder()),
    "Fortran order": np.asfortranarray,
    "backwards": lambda a: a[:, :, ::-1].copy()[:, :, ::-1],
    "every other column": lambda a: a.repeat(2, -1)[..., ::2],
    "misaligned": misaligned,
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "transposed tensor": lambda a: torch.tensor(a).mT.contiguous().mT,
    "negated tensor": lambda a: torch._neg_view(torch.tensor(-a)),
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_the_same_numbers_give_the_same_result(disguise):
    q, k, v = arrays()
    out = np.asarray(clattn.attention(*map(DISGUISES[disguise], (q, k, v))))
    assert out.dtype == np.float32
    assert (out == clattn.attention(q, k, v)).all()


@pytest.mark.parametrize("kind", [torch.Tensor.numpy, torch.Tensor.clone])
def test_views_of_a_fused_projection(kind):
    fused = kind(torch.randn(2, 26, 3, 4, DIM))
    q, k, v = (fused[:, :, n].swapaxes(1, 2) for n in range(3))
    assert all(Operand("view", view, "bhsd").array is view for view in (q, k, v))
    out = clattn.attention(q, k, v, causal=True)
    assert_near(out, expected(q, k, v, causal=True)[0])
    assert torch.as_tensor(out).transpose(1, 2).is_contiguous()


def test_only_the_result_is_allocated():
    q, k, v = arrays(kv_len=4000)
    k = np.broadcast_to(k[:1], k.shape)
    clattn.attention(q, k, v)
    tracemalloc.start()
    clattn.attention(q, k, v[:, ::-1][:, ::-1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert q.nbytes <= peak < 2 * q.nbytes


def test_a_copy_leaves_out_what_broadcasting_repeats():
    mask = np.broadcast_to(np.ones((26, 1), bool), (8, 16, 26, 37))
    assert Operand("mask", mask, "bhsd", ["bool"]).array.strides == (0, 0, 37, 1)


def test_lower_ranks():
    q, k, v = arrays()
    out, lse = clattn.attention(q, k, v, return_lse=True)
    for index in (0, (0, 0)):
        part = clattn.attention(q[index], k[index], v[index], return_lse=True)
        assert np.array_equal(part[0], out[index]) and np.array_equal(part[1], lse[index])
    part = clattn.attention(*(t[0].swapaxes(0, 1) for t in (q, k, v)), layout="bshd", return_lse=True)
    assert np.array_equal(part[0], out[0].swapaxes(0, 1)) and np.array_equal(part[1], lse[0])


def test_bfloat16_tensors_and_arrays():
    q, k, v = inputs(dtype=torch.bfloat16)
    out = clattn.attention(q, k, v)
    assert out.dtype == torch.bfloat16
    assert_near(out, expected(q, k, v)[0])
    same = clattn.attention(*(tensor.float().numpy().astype(ml_dtypes.bfloat16) for tensor in (q, k, v)))
    assert same.dtype == ml_dtypes.bfloat16
    assert (same.astype(np.float32) == out.float().numpy()).all()


def test_each_tensor_has_its_own_type_and_v_its_own_size():
    q, k, v = inputs()
    k, v = k.half(), v[..., :24].bfloat16()
    assert_near(clattn.attention(q, k, v, kernel="simple"), expected(q, k, v)[0])


def test_tensors_stay_resizable():
    (q, k, v), lengths = inputs(), torch.tensor([5, 6], dtype=torch.int32)
    out = clattn.attention(q, k, v, kv_lens=lengths)
    assert all(tensor.untyped_storage().resizable() for tensor in (q, k, v, lengths, out))


def test_any_array_with_dlpack():
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    host = arrays()
    assert_near(clattn.attention(*map(Foreign, host), causal=True), expected(*host, causal=True)[0])


@pytest.mark.parametrize("queries", [1, 26])
def test_keys_and_values_in_8_bit_floats_and_a_bias_scaled_for_each_head(queries):
    q, k, v = inputs(queries)
    k, v = (tensor.to(torch.float8_e4m3fn) for tensor in (k, v))
    options = {"bias": torch.randn(queries, 37), "bias_scales": torch.rand(4)}
    out = clattn.attention(q, k, v, k_scale=0.5, v_scale=3, **options)
    assert_near(out, expected(q, k.float() * 0.5, v.float() * 3, **options)[0])


def test_a_repeated_call_follows_its_arrays_and_options():
    for make in (arrays, inputs, arrays, inputs):
        for window in (3, 9, 3):
            q, k, v = make()
            for keys in (k, k.swapaxes(0, 1)):
                results = clattn.attention(q, keys, v, window=window, return_lse=True)
                for pair in zip(results, expected(q, keys, v, window=window), strict=False):
                    assert_near(*pair)
    with pytest.raises(TypeError, match="window"):
        clattn.attention(q, k, v, window=3.0, return_lse=True)
