"""ONNX's own cases for its Attention operator, at its own tolerances."""

import numpy as np
import onnx
import onnx.backend.test.case.node.attention  # generates this operator's cases; collect_testcases makes all
import pytest
from onnx.backend.test.case.node import _NodeTestCases
from onnx.backend.test.runner import Runner

import clattn

# An "expanded" case is the same data with the operator spelt out as others.
CASES = {
    case.name: case for case in _NodeTestCases if [n.op_type for n in case.model.graph.node] == ["Attention"]
}
SCORES_AFTER_SOFTMAX = 3


def dense_rule(attn_mask, keys):
    """ONNX hides the keys past a mask's last column."""
    name, hidden = ("mask", False) if attn_mask.dtype == bool else ("bias", -np.inf)
    missing = np.full((*attn_mask.shape[:-1], keys - attn_mask.shape[-1]), hidden, attn_mask.dtype)
    return {name: np.concatenate([attn_mask, missing], -1)}


def onnx_attention(
    q,
    k,
    v,
    attn_mask=None,
    past_key=None,
    past_value=None,
    nonpad_kv_seqlen=None,
    *,
    is_causal=0,
    scale=None,
    softcap=None,
    left_window_size=None,
    right_window_size=None,
    q_num_heads=None,
    kv_num_heads=None,
    qk_matmul_output_mode=0,
    softmax_precision=None,  # clattn's is always float32
):
    """Returns the operator's four outputs. Scores before the softmax are None: clattn never stores them."""
    flat = q.ndim == 3
    if flat:
        counts = (q_num_heads, kv_num_heads, kv_num_heads)
        q, k, v = (
            x.reshape(*x.shape[:2], n, -1).swapaxes(1, 2) for x, n in zip((q, k, v), counts, strict=True)
        )
    options = {"kv_lens": nonpad_kv_seqlen, "align": "start" if nonpad_kv_seqlen is None else "end"}
    if past_key is not None:
        k, v = np.concatenate([past_key, k], 2), np.concatenate([past_value, v], 2)
        options["q_offset"] = past_key.shape[2]
    if attn_mask is not None:
        options.update(dense_rule(attn_mask, k.shape[2]))
    options.update(causal=is_causal, window_left=left_window_size, window_right=right_window_size)
    options.update(scale=scale, softcap=softcap)

    if qk_matmul_output_mode == SCORES_AFTER_SOFTMAX:
        out, weights = clattn.attention(q, k, v, return_weights=True, **options)
    else:
        out, weights = clattn.attention(q, k, v, **options), None
    return out.swapaxes(1, 2).reshape(len(q), q.shape[2], -1) if flat else out, k, v, weights


def test_the_cases_are_there():
    assert len(CASES) >= 60


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    case = CASES[name]
    (node,) = case.model.graph.node
    attributes = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
    for given, wanted in case.data_sets:
        values = iter(given)
        results = onnx_attention(*(next(values) if slot else None for slot in node.input), **attributes)
        named = [result for result, slot in zip(results, node.output, strict=False) if slot]
        for result, reference in zip(named, wanted, strict=True):
            if result is not None:
                Runner.assert_similar_outputs([reference], [result], case.rtol, case.atol)
