"""Each option reaches the library with its meaning."""

import numpy as np
import pytest
import torch

import clattn
from reference import DIM, arrays, assert_near, every_score_option, expected, inputs, visible_pairs

RULES = [
    {},
    {"causal": True},
    {"causal": True, "align": "start", "q_offset": -2},
    {"window": 5, "causal": False},
    {"window": 5, "keep_first": 2},
    {"window_left": 3},
    {"window_left": 0, "window_right": 4},
    {"prefix": 25},
    {"prefix": 0},
    {"prefix": [30, 22]},
    {"causal": True, "chunk": 8},
    {"causal": True, "q_lens": [26, 3], "kv_lens": np.array([30, 9], np.uint8), "left_pad": 4},
    {"left_pad": torch.tensor([37, 1])},
]
# These tests are of the way to the library, so they take the kernel that compiles soonest.
QUICK = {"kernel": "simple"}


def check(q, k, v, options, wanted):
    out, lse = clattn.attention(q, k, v, return_lse=True, **options)
    assert type(out) is type(lse) is type(q)
    assert_near(out, wanted[0])
    assert_near(lse, wanted[1])


@pytest.mark.parametrize("rules", RULES, ids=str)
def test_structured_masks(rules):
    q, k, v = arrays()
    check(q, k, v, rules, expected(q, k, v, **rules))
    assert clattn.count_pairs(26, 37, batch=2, **rules) == visible_pairs(2, 26, 37, **rules)[0].sum()


@pytest.mark.parametrize("make", [arrays, inputs])
def test_score_options_and_weights(make):
    (q, k, v), options = make(), {**every_score_option(), "left_pad": [0, 5]}
    results = clattn.attention(q, k, v, return_lse=True, return_weights=True, **options)
    for result, wanted in zip(results, expected(q, k, v, **options), strict=True):
        assert_near(result, wanted)
    assert (clattn.attention(q, k, v, return_weights=True, **options)[1] == results[2]).all()


def test_a_compute_type_lets_float32_use_a_matrix_unit():
    q, k, v = arrays()
    with pytest.raises(clattn.UnsupportedError, match="compute_type"):
        clattn.attention(q, k, v, kernel="mma")
    with pytest.raises(ValueError, match="compute_dtype is 'q4_0'"):
        clattn.attention(q, k, v, compute_dtype="q4_0")
    out = clattn.attention(q, k, v, kernel="mma:cdna", compute_dtype="f16")
    wanted = np.asarray(expected(q, k, v)[0])
    assert out.dtype == np.float32
    assert 2e-5 < abs(out - wanted).max() / max(abs(wanted).max(), 1) < 2e-3


def test_none_leaves_an_option_unset():
    q, k, v = arrays()
    check(q, k, v, dict.fromkeys(clattn.Options.__optional_keys__), expected(q, k, v))


@pytest.mark.parametrize("scale", [0, 1e-60, -0.1])
def test_a_zero_tiny_or_negative_scale_is_used_as_given(scale):
    q, k, v = arrays()
    check(q, k, v, {"scale": scale}, expected(q, k, v, scale=scale))


@pytest.mark.parametrize("shape", [(), (37,), (26, 1), (4, 1, 37), (2, 1, 26, 37)])
@pytest.mark.parametrize("kind", [torch.Tensor.numpy, torch.Tensor.clone])
def test_dense_rules_broadcast(shape, kind):
    q, k, v = arrays()
    options = {
        **every_score_option(),
        "mask": kind(torch.rand(shape) < 0.7),
        "bias": kind(torch.randn(shape)),
    }
    check(q, k, v, options, expected(q, k, v, **options))


def test_mask_fn():
    q, k, v = arrays(37)
    document = np.arange(37) // 10
    options = {"mask_fn": "aux[p] == aux[j]", "aux": document, **QUICK}
    check(q, k, v, options, expected(q, k, v, mask=document[:, None] == document))


def test_draft_steps():
    q, k, v = arrays(10)
    assert_near(clattn.attention(q, k, v, draft_steps=2), expected(q, k, v, draft_steps=2)[0])


def test_packed_sequences_and_stray_tokens():
    q, k, v = arrays(30, 50, batch=1)
    cu_q, cu_kv = [1, 4, 4, 28], [0, 9, 20, 47]
    seen = torch.zeros(30, 50, dtype=torch.bool)
    for n in range(3):
        block = seen[cu_q[n] : cu_q[n + 1], cu_kv[n] : cu_kv[n + 1]]
        block[:] = visible_pairs(1, *block.shape, causal=True)[0][0, 0]
    out, lse, _ = expected(q, k, v, mask=seen)
    packed = [tensor[0].swapaxes(0, 1) for tensor in (q, k, v)]
    check(*packed, {"cu_q": cu_q, "cu_kv": cu_kv, "causal": True}, (out[0].transpose(0, 1), lse[0]))


def test_pages():
    q, k, v = arrays(kv_len=40)
    order = np.random.default_rng(0).permutation(10)
    pools = [t.reshape(2, 2, 5, 8, DIM).swapaxes(1, 2).reshape(10, 2, 8, DIM)[order] for t in (k, v)]
    paged = {"page_table": order.argsort().reshape(2, 5), **QUICK}
    check(q, *pools, paged, expected(q, k, v))
    check(q, *pools, {**paged, "kv_lens": [33, 21]}, expected(q, k, v, kv_lens=[33, 21]))


def test_rings():
    q, k, v = arrays(3)
    rings = [np.roll(tensor[:, :, -12:], 37 % 12, axis=2) for tensor in (k, v)]
    options = {"ring": True, "kv_lens": 37, "window": 10, **QUICK}
    check(q, *rings, options, expected(q, k, v, window=10))
    with pytest.raises(ValueError, match="has lost key 24"):
        clattn.attention(q, *rings, **{**options, "window": 11})


def test_a_sequence_has_the_same_bits_in_any_batch():
    q, k, v = arrays()
    together = clattn.attention(q, k, v, causal=True, q_lens=[26, 2])
    assert (together[0] == clattn.attention(q[0], k[0], v[0], causal=True)).all()
    assert (together[1, :, :2] == clattn.attention(q[1, :, :2], k[1], v[1], causal=True)).all()


@pytest.mark.parametrize("extent", ["batch", "q_len", "kv_len"])
@pytest.mark.parametrize("make", [arrays, inputs])
def test_empty_extents(extent, make):
    q, k, v = make(**{extent: 0})
    check(q, k, v, {}, expected(q, k, v))


@pytest.mark.parametrize("layout", ["bhsd", "bshd"])
def test_merge(layout):
    q, k, v = arrays()
    arrange = (lambda tensor: tensor.swapaxes(1, 2)) if layout == "bshd" else (lambda tensor: tensor)
    parts = [
        clattn.attention(*map(arrange, (q, k[:, :, keys], v[:, :, keys])), layout=layout, return_lse=True)
        for keys in (slice(10), slice(10, None))
    ]
    out, lse = clattn.merge(*parts[0], *parts[1], layout=layout)
    assert_near(arrange(out), expected(q, k, v)[0])
    assert_near(lse, expected(q, k, v)[1])


def test_backward_on_arrays_with_a_merged_result():
    leaves = [*inputs(grad=True), torch.randn(4, requires_grad=True)]
    dout, dlse = torch.randn(2, 4, 26, DIM), torch.randn(2, 4, 26)
    results = expected(*leaves[:3], sinks=leaves[3])[:2]
    wanted = torch.autograd.grad(results, leaves, [dout.double(), dlse.double()])

    q, k, v, sinks, dout, dlse = (tensor.detach().numpy() for tensor in (*leaves, dout, dlse))
    out, lse = clattn.attention(q, k, v, sinks=sinks, return_lse=True)
    first = clattn.attention_backward(
        dout, q, k[:, :, :9], v[:, :, :9], out, lse, dlse=dlse, merged=True, sinks=sinks
    )
    second = clattn.attention_backward(dout, q, k[:, :, 9:], v[:, :, 9:], out, lse, dlse=dlse, merged=True)
    assert second.dsinks is None
    dk, dv = (np.concatenate([first[n], second[n]], 2) for n in (1, 2))
    for gradient, other in zip((first.dq + second.dq, dk, dv, first.dsinks), wanted, strict=True):
        assert_near(gradient, other, times=3)


def test_a_merged_lse_is_trusted_however_large():
    q, k, v = arrays()
    q[..., 0] = 0
    wanted = expected(q, k, v)[2][..., :9].reshape(2, 2, -1, 9).sum(2)
    k[..., 0], q[..., 0] = 100, 88  # adds 1,100 to every score
    out, lse = clattn.attention(q, k, v, return_lse=True)
    dv = clattn.attention_backward(np.ones_like(out), q, k[:, :, :9], v[:, :, :9], out, lse, merged=True).dv
    # A float32 of that size is good to 1e-4, and so is a weight.
    np.testing.assert_allclose(dv[..., 0], wanted, rtol=2e-3)
