"""The operators under autograd, compilers and transforms."""

import math
from functools import partial

import ml_dtypes
import numpy as np
import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import checkpoint

import clattn
from clattn.torch import _attention, _operator, attention, merge
from reference import DIM, assert_near, assert_same_gradients, every_score_option, expected, inputs


def test_the_operator_takes_every_option():
    assert set(_operator.OPTION_TYPES) == clattn.Options.__optional_keys__


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"window": 6, "keep_first": 1},
        {"prefix": [30, 2], "left_pad": 3, "q_lens": [26, 7]},
        {"prefix": 25},
    ],
    ids=str,
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_gradients(options, dtype):
    leaves = inputs(dtype=dtype, grad=True)
    results = clattn.attention(*leaves, return_lse=True, **options)
    assert_same_gradients(results, expected(*leaves, **options)[:2], leaves)


def test_gradients_with_every_score_option():
    leaves, options = inputs(grad=True), every_score_option()
    sinks = options["sinks"] = options["sinks"].double().requires_grad_()
    options["bias"] = options["bias"].double().numpy()
    *results, _ = attention(*leaves, return_lse=True, return_weights=True, **options)
    wanted = expected(*leaves, **options)[:2]
    gradients = [torch.autograd.grad(r[0].sum(), sinks, retain_graph=True)[0] for r in (results, wanted)]
    assert_near(*gradients, times=3, dtype=torch.float32)
    assert_same_gradients(results, wanted, leaves)


def test_options_have_the_same_spellings_with_and_without_autograd():
    leaves = inputs(grad=True)
    options = {"causal": 1, "window": np.int64(7), "scale": np.float32(0.5), "softcap": 0, "device": "cpu"}
    options |= {
        "kv_lens": np.array([9, 30])[::-1],
        "q_lens": (26, 25),
        "prefix": np.int32(3),
        "q_offset": torch.tensor(1),
    }
    with torch.no_grad():
        plain = attention(*leaves, **options)
    assert torch.equal(attention(*leaves, **options), plain)


@pytest.mark.parametrize("default", [torch.bfloat16, torch.float64], ids=str)
def test_lists_are_float32_whatever_pytorchs_default_type(default):
    leaves = inputs(grad=True)
    options = {name: value.tolist() for name, value in every_score_option().items() if torch.is_tensor(value)}
    wanted = attention(*leaves, softcap=5.0, **options)
    torch.set_default_dtype(default)
    try:
        assert torch.equal(attention(*leaves, softcap=5.0, **options), wanted)
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("shape", [(2, 4, 26, 37), (4, 26, 37), (2, 1, 1, 37), (26, 1), ()], ids=str)
def test_the_gradient_of_a_bias_is_summed_over_its_broadcast_axes(shape):
    leaves, bias = inputs(grad=True), torch.randn(shape, requires_grad=True)
    options = {"bias": bias, "window": 20, "kv_lens": [37, 30]}
    results = attention(*leaves, return_lse=True, **options)
    assert_same_gradients(results, expected(*leaves, **options)[:2], [*leaves, bias])


def test_gradients_for_each_sample():
    samples = [torch.stack(parts) for parts in zip(inputs(), inputs(), strict=True)]

    def of_samples(attend):
        gradients = torch.func.grad(lambda *qkv: attend(*qkv, window=9)[0].square().sum(), (0, 1, 2))
        return torch.func.vmap(gradients, (0, 0, None))(*samples[:2], samples[2][0])

    for pair in zip(of_samples(partial(attention, return_lse=True)), of_samples(expected), strict=True):
        assert_near(*pair, times=3)


def test_merge_under_a_transform():
    q, k, v = inputs()

    def in_parts(q):
        parts = [attention(q, k[:, :, s], v[:, :, s], return_lse=True) for s in (slice(9), slice(9, None))]
        return clattn.merge(*parts[0], *parts[1])[0].square().sum()

    wanted = torch.func.grad(lambda q: expected(q, k, v)[0].square().sum())(q)
    assert_near(torch.func.grad(in_parts)(q), wanted, times=3)


@pytest.mark.parametrize("name", ["bias_scales", "alibi"])
def test_a_gradient_that_is_not_computed_is_refused_by_the_backward_pass(name):
    options = every_score_option() | {"bias_scales": torch.rand(4)}
    options[name].requires_grad_()
    out, _ = attention(*inputs(), return_weights=True, **options)
    with pytest.raises(clattn.UnsupportedError, match=f"{name} requires a gradient"):
        out.sum().backward()


@pytest.mark.parametrize("compiled", [False, True])
def test_a_loss_of_the_weights_is_refused(compiled):
    leaves, options = inputs(grad=True), every_score_option()
    layer = torch.compile(attention, fullgraph=True, backend="aot_eager") if compiled else attention
    out, _ = layer(*leaves, return_weights=True, **options)
    assert_same_gradients([out], expected(*leaves, **options)[:1], leaves)
    out, weights = layer(*leaves, return_weights=True, **options)
    with pytest.raises(clattn.UnsupportedError, match="depends on attention weights"):
        (out.sum() + weights[..., 0].sum()).backward()


@pytest.mark.parametrize(
    ("given", "passed"),
    [
        (bool, torch.bool),
        (">f4", torch.float32),
        (">f8", torch.float32),
        (ml_dtypes.bfloat16, torch.bfloat16),
    ],
    ids=str,
)
def test_a_numpy_option_reaches_the_operator_without_its_repeats(given, passed):
    tensor = _attention.as_tensor(np.broadcast_to(np.arange(37).astype(given)[::-1], (2, 4, 26, 37)))
    assert tensor.dtype == passed and tensor.untyped_storage().nbytes() == 37 * passed.itemsize
    assert torch.equal(tensor, torch.arange(37).to(passed).flip(0).expand(2, 4, 26, 37))


def test_a_loss_of_lse_alone():
    q, k, v = inputs(grad=True)
    assert_same_gradients([attention(q, k, v, return_lse=True)[1]], [expected(q, k, v)[1]], [q, k])


def test_stray_tokens_get_no_gradient():
    leaves = inputs(30, 50, batch=1, grad=True)
    seen = torch.zeros(30, 50, dtype=torch.bool)
    seen[2:25, 3:40] = True
    out = attention(*(leaf[0].transpose(0, 1) for leaf in leaves), cu_q=[2, 25], cu_kv=[3, 40])
    assert_same_gradients([out], [expected(*leaves, mask=seen)[0][0].transpose(0, 1)], leaves)


@pytest.mark.parametrize("seed", [None, 2**64 - 3])
def test_dropout_is_the_same_in_both_passes(seed):
    leaves = inputs(grad=True)
    out, weights = attention(*leaves, dropout=0.25, seed=seed, return_weights=True)
    assert (weights == 0).float().mean() == pytest.approx(0.25, abs=0.03)
    assert_same_gradients([out], [expected(*leaves, kept=(weights != 0) / 0.75)[0]], leaves)
    if seed:
        assert torch.equal(out, attention(*(leaf.detach() for leaf in leaves), dropout=0.25, seed=seed))


def test_dropout_follows_the_generator():
    leaves, state = inputs(grad=True), torch.get_rng_state()
    first, second = attention(*leaves, dropout=0.25), attention(*leaves, dropout=0.25)
    torch.set_rng_state(state)
    again = checkpoint(attention, *leaves, dropout=0.25, use_reentrant=False)
    assert torch.equal(first, again) and not torch.equal(first, second)
    assert torch.equal(*(torch.autograd.grad(out.sum(), leaves)[0] for out in (first, again)))


@pytest.mark.parametrize("layout", ["bhsd", "bshd"])
def test_merge_is_differentiable(layout):
    leaves = inputs(30, 30, grad=True)
    arrange = (lambda tensor: tensor.transpose(1, 2)) if layout == "bshd" else (lambda tensor: tensor)
    parts = []
    for first, end in ((0, 12), (12, 30)):  # the first queries see nothing of the second part
        tensors = map(arrange, (leaves[0], *(leaf[:, :, first:end] for leaf in leaves[1:])))
        parts += attention(
            *tensors, causal=True, align="start", q_offset=-first, layout=layout, return_lse=True
        )
    parts[2] = parts[2].masked_fill(arrange(parts[3][..., None] == -math.inf), math.nan)
    out, lse = merge(*parts, layout=layout)
    assert_same_gradients([arrange(out), lse], expected(*leaves, causal=True)[:2], leaves)


def opcheck_cases():
    transposed = [t.detach().transpose(1, 2).contiguous().transpose(1, 2).requires_grad_() for t in inputs()]
    scores = every_score_option()
    learned = scores | {"sinks": scores["sinks"].clone().requires_grad_()}
    packed = [t[0].transpose(0, 1).requires_grad_() for t in inputs(54, 54)]
    offsets = torch.tensor([0, 26, 54])
    return {
        "transposed": (transposed, {"window": 5, "left_pad": torch.tensor([0, 3])}),
        "scores": (inputs(grad=True), learned),
        "weights": ([*inputs(), True], scores),  # no gradients: opcheck's loss would include the weights
        "dropout": (inputs(grad=True), {"dropout": 0.25, "seed": torch.tensor(7)}),
        "packed": (packed, {"cu_q": offsets, "cu_kv": offsets}),
        "packed weights": ([*(t.detach() for t in packed), True], {"cu_q": offsets, "cu_kv": offsets}),
    }


@pytest.mark.parametrize("case", opcheck_cases())
def test_opcheck(case):
    torch.library.opcheck(torch.ops.clattn.attention.default, *opcheck_cases()[case])


def test_opcheck_of_the_other_operators():
    (q, k, v), options = inputs(), {"causal": True, "sinks": torch.randn(4)}
    out, lse = attention(q, k, v, return_lse=True, **options)
    arguments = (torch.randn_like(out), None, None, q, k, v, out, lse)
    torch.library.opcheck(torch.ops.clattn.attention_backward.default, arguments, options)
    parts = [torch.randn_like(tensor, requires_grad=True) for tensor in 2 * (out, lse)]
    torch.library.opcheck(torch.ops.clattn.merge.default, (*parts, None, None))


def test_one_compiled_graph_serves_any_length():
    def layer(q, k, v):
        return clattn.attention(q, k, v, window=k.shape[2] - 9, left_pad=[1, 2])

    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend="aot_eager")
    with torch._dynamo.config.patch(error_on_recompile=True):
        for lengths in ((26, 37), (33, 50)):
            leaves = inputs(*lengths, grad=True)
            wanted = expected(*leaves, window=lengths[1] - 9, left_pad=[1, 2])
            assert_same_gradients([compiled(*leaves)], wanted[:1], leaves)


def test_the_default_compiler_takes_both_passes_and_merge(monkeypatch, tmp_path):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))

    def layer(q, k, v):
        return attention(q, k, v, layout="bshd", device="cpu", kernel="blocked")

    leaves = inputs(grad=True)
    tensors = [leaf.transpose(1, 2) for leaf in leaves]
    out = torch.compile(layer, fullgraph=True)(*tensors)
    assert_same_gradients([out.transpose(1, 2)], expected(*leaves)[:1], leaves)
    with torch.no_grad():
        parts = 2 * attention(*tensors, layout="bshd", return_lse=True)
        assert_near(torch.compile(merge, fullgraph=True)(*parts, layout="bshd", device="cpu")[0], out)


class Causal(torch.nn.Module):
    def forward(self, q, k, v):
        return attention(q, k, v, causal=True)


TRACERS = {
    "export": lambda example: torch.export.export(Causal(), example).module(),
    "make_fx": lambda example: make_fx(Causal())(*example),
}


@pytest.mark.parametrize("tracer", TRACERS)
def test_a_trace_holds_the_operator(tracer):
    traced, others = TRACERS[tracer](tuple(inputs())), inputs()
    assert_near(traced(*others), expected(*others, causal=True)[0])


def test_vmap():
    tensors = inputs()
    assert_near(torch.vmap(Causal())(*tensors), expected(*tensors, causal=True)[0])


def test_meta_tensors_give_shapes():
    results = attention(*(tensor.to("meta") for tensor in inputs()), return_lse=True, return_weights=True)
    assert all(result.is_meta for result in results)
    assert [result.shape for result in results] == [(2, 4, 26, DIM), (2, 4, 26), (2, 4, 26, 37)]


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_other_derivatives_are_refused():
    q, k, v = inputs(grad=True)
    (dq,) = torch.autograd.grad(attention(q, k, v).sum(), q, create_graph=True)
    with pytest.raises(clattn.UnsupportedError, match="only once"):
        dq.sum().backward()
    with forward_ad.dual_level(), pytest.raises(clattn.UnsupportedError, match="forward-mode"):
        attention(forward_ad.make_dual(q.detach(), q.detach()), k.detach(), v.detach())
