"""OpenVINO's ScaledDotProductAttention on its CPU plugin."""

from __future__ import annotations

from collections.abc import Iterator

import openvino
import torch
from openvino import opset13
from torch import Tensor

from ..cases import Case
from ..tensors import torch_mask
from . import Call


def forms(case: Case, q: Tensor, k: Tensor, v: Tensor) -> Iterator[Call]:
    """It gets f32 inputs, and may compute in the case's type if the CPU has that."""
    mask = torch_mask(case, q.device)
    arrays = [x.float().numpy() for x in (q, k, v, mask.get("attn_mask")) if x is not None]
    inputs = [opset13.parameter(array.shape, array.dtype) for array in arrays]
    node = opset13.scaled_dot_product_attention(*inputs, causal="is_causal" in mask)
    settings = {"INFERENCE_PRECISION_HINT": case.dtype, "INFERENCE_NUM_THREADS": torch.get_num_threads()}
    settings["ENABLE_HYPER_THREADING"] = True  # or it takes fewer threads than the others
    request = openvino.compile_model(openvino.Model([node], inputs), "CPU", settings).create_infer_request()
    yield lambda: torch.from_numpy(request.infer(arrays, share_inputs=True, share_outputs=True)[0])
