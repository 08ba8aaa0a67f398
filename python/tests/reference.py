"""Attention as docs/masks.md defines it, in float64, and comparisons with it."""

import math

import numpy as np
import torch

DIM = 64
TOLERANCES = {torch.float32: 2e-5, torch.float16: 2e-3, torch.bfloat16: 1.6e-2}


def inputs(q_len=26, kv_len=37, batch=2, heads=4, kv_heads=2, dtype=torch.float32, grad=False):
    shapes = [(batch, heads, q_len, DIM), *2 * [(batch, kv_heads, kv_len, DIM)]]
    return [torch.randn(shape).to(dtype).requires_grad_(grad) for shape in shapes]


def arrays(*args, **kwargs):
    return [tensor.numpy() for tensor in inputs(*args, **kwargs)]


def every_score_option(heads=4, q_len=26, kv_len=37):
    bias = torch.randn(heads, 1, kv_len)
    bias[..., 3] = -math.inf
    return {
        "scale": 0.2,
        "softcap": 5.0,
        "alibi": torch.rand(heads) / 4,
        "sinks": torch.randn(heads),
        "mask": torch.rand(q_len, kv_len) < 0.8,
        "bias": bias,
    }


def visible_pairs(batch, rows, slots, **o):
    """Returns what is seen and each pair's distance, both [batch, 1, rows, slots]."""

    def each(name, default):
        return torch.as_tensor(o.get(name, default)).reshape(-1, 1, 1, 1).expand(batch, 1, 1, 1)

    drafts, pad = o.get("draft_steps", 0), each("left_pad", 0)
    q_len, kv_len = each("q_lens", rows), each("kv_lens", slots - drafts * rows - pad)
    i, j = torch.arange(rows)[:, None], torch.arange(slots) - pad
    p = i + o.get("q_offset", 0) + (0 if o.get("align") == "start" else kv_len - q_len)
    seen = (i < q_len) & (j >= 0) & (j < kv_len)
    if o.get("causal") or "window" in o or "prefix" in o or drafts:
        seen &= (j <= p) | (j < each("prefix", 0))
    near = (p - j < o.get("window", math.inf)) & (p - j <= o.get("window_left", math.inf))
    near &= j - p <= o.get("window_right", math.inf)
    if "chunk" in o:
        near &= p // o["chunk"] == j // o["chunk"]
    seen &= near | (j < o.get("keep_first", 0))
    for step in range(1, drafts + 1):
        seen |= j + pad == slots - step * rows + i
    return seen, (p - j).abs()


def expected(q, k, v, kept=1, **o):
    """Returns out, lse and the weights, differentiably. `kept` multiplies the weights."""
    q, k, v = (torch.as_tensor(tensor).double() for tensor in (q, k, v))
    k, v = (tensor.repeat_interleave(q.shape[1] // tensor.shape[1], 1) for tensor in (k, v))
    seen, distance = visible_pairs(len(q), q.shape[2], k.shape[2], **o)
    scores = q @ k.mT * o.get("scale", q.shape[3] ** -0.5)
    if "softcap" in o:
        scores = o["softcap"] * torch.tanh(scores / o["softcap"])
    bias_scales = torch.as_tensor(o.get("bias_scales", 1)).reshape(-1, 1, 1)
    scores = scores + bias_scales * torch.as_tensor(o.get("bias", 0))
    scores = scores - torch.as_tensor(o.get("alibi", 0)).reshape(-1, 1, 1) * distance
    powers = (seen & torch.as_tensor(o.get("mask", True))) * scores.exp()
    total = powers.sum(-1) + torch.as_tensor(o.get("sinks", -math.inf)).double().exp().reshape(-1, 1)
    divisor = torch.where(total > 0, total, 1)
    weights = kept * powers / divisor[..., None]
    return weights @ v, torch.where(total > 0, divisor.log(), -math.inf), weights


def assert_near(actual, wanted, times=1, dtype=None):
    """Holds `actual` to the library's bound for its type. Gradients may be three `times` as far off."""
    actual = torch.from_numpy(actual.copy()) if isinstance(actual, np.ndarray) else actual.detach()
    wanted = torch.as_tensor(wanted).detach().double()
    largest = max([1, *wanted[wanted.isfinite()].abs().tolist()])
    bound = times * TOLERANCES[dtype or actual.dtype] * largest
    torch.testing.assert_close(actual.double(), wanted, rtol=0, atol=bound)


def assert_same_gradients(actual, wanted, leaves):
    """Compares two lists of results, and their gradients under the same random loss."""
    weights = [torch.randn(result.shape).to(result.dtype) for result in actual]
    for one, other in zip(actual, wanted, strict=True):
        assert_near(one, other, dtype=actual[0].dtype)
    ours = torch.autograd.grad(actual, leaves, weights)
    theirs = torch.autograd.grad(
        wanted, leaves, [w.to(r.dtype) for w, r in zip(weights, wanted, strict=True)]
    )
    for one, other in zip(ours, theirs, strict=True):
        assert_near(one, other, times=3)
