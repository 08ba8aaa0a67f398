"""ONNX Runtime's two fused attention operators on its CPU provider."""

from __future__ import annotations

from collections.abc import Iterator

import onnxruntime
import torch
from onnx import helper
from torch import Tensor

from ..cases import Case
from ..tensors import torch_mask
from . import Call


def _call(operator: str, inputs: list[Tensor | None], outputs: int, heads: int, **attributes: int) -> Call:
    names = ["" if tensor is None else f"in{n}" for n, tensor in enumerate(inputs)]
    arrays = {name: x.contiguous().numpy() for name, x in zip(names, inputs, strict=True) if x is not None}
    types = {name: helper.np_dtype_to_tensor_dtype(array.dtype) for name, array in arrays.items()}
    results = [f"out{n}" for n in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(operator, names, results, domain="com.microsoft", num_heads=heads, **attributes)],
        operator,
        [helper.make_tensor_value_info(name, types[name], array.shape) for name, array in arrays.items()],
        [helper.make_tensor_value_info("out0", types["in0"], None)],
    )
    versions = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=versions, ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or it takes the next peer's cores
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return lambda: torch.from_numpy(session.run(None, arrays)[0]).unflatten(2, (heads, -1)).transpose(1, 2)


def forms(case: Case, q: Tensor, k: Tensor, v: Tensor) -> Iterator[Call]:
    """On a CPU these compute in f32, so they get f32 inputs."""
    heads, mask = q.shape[1], torch_mask(case, q.device)
    q, rows_k, rows_v = (x.float().transpose(1, 2).flatten(2) for x in (q, k, v))
    bias = mask["attn_mask"].float()[None, None] if "attn_mask" in mask else None
    inputs = [q, k.float(), v.float(), None, None, bias]
    yield _call("MultiHeadAttention", inputs, 1, heads, unidirectional=int("is_causal" in mask))
    if case.mask in ("causal", "window"):
        total = torch.tensor(case.tokens, dtype=torch.int32)
        inputs = [q, rows_k, rows_v, None, None, (total - 1).expand(case.batch), total[None]]
        yield _call(
            "GroupQueryAttention", inputs, 3, heads, kv_num_heads=heads, local_window_size=case.keys or -1
        )
