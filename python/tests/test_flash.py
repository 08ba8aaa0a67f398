"""FlashAttention's signatures."""

import math
from itertools import pairwise

import pytest
import torch

import clattn
from clattn.torch import flash_attn_func, flash_attn_varlen_func
from reference import DIM, assert_near, assert_same_gradients, expected, inputs

CU_Q, CU_K = [0, 26, 26, 51], [0, 30, 35, 60]


def bshd(tensors):
    return [tensor.transpose(1, 2) for tensor in tensors]


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({}, {}),
        ({"causal": True, "softmax_scale": 0.3, "deterministic": True}, {"causal": True, "scale": 0.3}),
        ({"window_size": (4, 2)}, {"window_left": 4, "window_right": 2}),
        ({"window_size": (4, -1), "causal": True}, {"window": 5}),
    ],
    ids=str,
)
def test_masks_align_to_the_end(theirs, ours):
    leaves = inputs(grad=True)
    out = flash_attn_func(*bshd(leaves), **theirs)
    assert_same_gradients(bshd([out]), expected(*leaves, **ours)[:1], leaves)


@pytest.mark.parametrize("shape", [(4,), (2, 4)])
def test_softcap_and_slopes(shape):
    tensors, slopes = inputs(), torch.rand(shape) / 4
    out = flash_attn_func(*bshd(tensors), softcap=3.0, alibi_slopes=slopes).transpose(1, 2)
    for b in range(2):
        assert_near(out[b], expected(*tensors, softcap=3.0, alibi=slopes.expand(2, 4)[b])[0][b])


def test_lse_is_infinite_for_a_row_that_sees_nothing():
    tensors = inputs(37, 20)
    _, lse, scores = flash_attn_func(*bshd(tensors), causal=True, return_attn_probs=True)
    assert (lse[..., :17] == math.inf).all() and scores.numel() == 0
    assert_near(lse[..., 17:], expected(*tensors, causal=True)[1][..., 17:])


def test_results_merge_though_a_row_of_one_sees_nothing():
    q, k, v = tensors = inputs(37, 50)
    early = flash_attn_func(
        *bshd([q, k[:, :, :30], v[:, :, :30]]), window_size=(-1, 20), return_attn_probs=True
    )
    late = flash_attn_func(*bshd([q, k[:, :, 30:], v[:, :, 30:]]), causal=True, return_attn_probs=True)
    assert late[1].isposinf().any()
    out, lse = clattn.merge(*early[:2], *late[:2], layout="bshd")
    wanted = expected(*tensors, causal=True)
    assert_near(out.transpose(1, 2), wanted[0])
    assert_near(lse, wanted[1])


def test_dropout():
    tensors, state = bshd(inputs()), torch.get_rng_state()
    out = flash_attn_func(*tensors, 0.25)
    torch.set_rng_state(state)
    assert torch.equal(out, clattn.attention(*tensors, layout="bshd", dropout=0.25))


def varlen(q, k, v, **options):
    return flash_attn_varlen_func(q, k, v, torch.tensor(CU_Q), torch.tensor(CU_K), 26, 30, **options)


def packed(tensors):
    return [tensor[0].transpose(0, 1) for tensor in tensors]


def one_by_one(q, k, v, options):
    """Returns out and lse of the packed sequences, with `options` for each."""
    parts = [
        expected(q[:, :, slice(*rows)], k[:, :, slice(*keys)], v[:, :, slice(*keys)], **own)
        for rows, keys, own in zip(pairwise(CU_Q), pairwise(CU_K), options, strict=True)
    ]
    out, lse = (torch.cat([part[n] for part in parts], 2)[0] for n in range(2))
    return out.transpose(0, 1), lse


def test_varlen():
    leaves = inputs(51, 60, batch=1, grad=True)
    results = varlen(*packed(leaves), causal=True, window_size=(7, 0), return_attn_probs=True)
    assert_same_gradients(results[:2], one_by_one(*leaves, 3 * [{"window": 8}]), leaves)


def test_varlen_with_each_sequences_own_slopes():
    tensors, slopes = inputs(51, 60, batch=1), torch.rand(3, 4) / 4
    out, lse, _ = varlen(*packed(tensors), softcap=3.0, alibi_slopes=slopes, return_attn_probs=True)
    wanted = one_by_one(*tensors, [{"softcap": 3.0, "alibi": own} for own in slopes])
    assert_near(out, wanted[0])
    assert_near(lse, wanted[1])


def test_no_sequences_with_slopes_of_their_own():
    (q, k, v), slopes, offsets = bshd(inputs(batch=0)), torch.ones(0, 4), torch.tensor([0])
    assert flash_attn_func(q, k, v, alibi_slopes=slopes).shape == q.shape
    q, k, v = (tensor.flatten(0, 1) for tensor in (q, k, v))
    assert flash_attn_varlen_func(q, k, v, offsets, offsets, 0, 0, alibi_slopes=slopes).shape == q.shape


def test_varlen_with_pages():
    tensors = inputs(51, 60, batch=1, grad=True)
    q, k, v = packed(tensors)
    table = torch.tensor([[11, 10, 9, 8, 7, 6], [5, -1, -1, -1, -1, -1], [4, 3, 2, 1, 0, -1]])
    out = varlen(q, *(tensor.reshape(12, 5, 2, DIM).flip(0) for tensor in (k, v)), block_table=table)
    assert_near(out, one_by_one(*tensors, 3 * [{}])[0])
    with pytest.raises(clattn.UnsupportedError, match="does not take paged keys"):
        out.sum().backward()


def test_varlen_compiles_whole():
    tensors = packed(inputs(51, 60, batch=1))
    compiled = torch.compile(varlen, fullgraph=True, backend="aot_eager")
    assert torch.equal(compiled(*tensors, causal=True), varlen(*tensors, causal=True))


def test_refusals():
    tensors = inputs(51, 60)
    with pytest.raises(clattn.UnsupportedError, match="return_attn_probs with dropout"):
        flash_attn_func(*bshd(tensors), 0.1, return_attn_probs=True)
    with pytest.raises(ValueError, match="alibi_slopes has 3 rows, but there are 2 sequences"):
        flash_attn_func(*bshd(tensors), alibi_slopes=torch.ones(3, 4))
    with pytest.raises(ValueError, match="max_seqlen_k is 29, but a sequence has 30 tokens"):
        flash_attn_varlen_func(*packed(tensors), torch.tensor(CU_Q), torch.tensor(CU_K), 26, 29)


def test_packed_arguments():
    qkv, offsets = torch.randn(2, 26, 3, 4, DIM, requires_grad=True), torch.tensor([0, 26, 52])
    flat, options = qkv.flatten(0, 1), {"causal": True, "window_size": (5, 0)}
    for out in (
        clattn.torch.flash_attn_qkvpacked_func(qkv, **options),
        clattn.torch.flash_attn_kvpacked_func(qkv[:, :, 0], qkv[:, :, 1:], **options),
        clattn.torch.flash_attn_varlen_qkvpacked_func(flat, offsets, 26, **options),
        clattn.torch.flash_attn_varlen_kvpacked_func(
            flat[:, 0], flat[:, 1:], offsets, offsets, 26, 26, **options
        ),
    ):
        wanted = expected(*bshd(qkv.unbind(2)), window=6)[:1]
        assert_same_gradients(bshd([out.view(2, 26, 4, DIM)]), wanted, [qkv])
