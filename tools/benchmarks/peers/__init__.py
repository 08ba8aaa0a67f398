"""Other attention libraries. Each is imported only on request.

A peer's module has a function `forms`. It yields every way in which the peer can compute a case, as a call
that returns the output as [batch, heads, queries, dim]. Masks and layouts are prepared before the call.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator

import torch

from ..cases import Case

Call = Callable[[], torch.Tensor]

TITLES = {"flex": "FlexAttention", "openvino": "OpenVINO", "onnxruntime": "ONNX Runtime", "ggml": "ggml"}


def forms_of(peer: str, case: Case, inputs: list[torch.Tensor]) -> Iterator[Call]:
    """These calls are for inference, and only FlexAttention's runs on a GPU."""
    if not case.backward and (peer == "flex" or inputs[0].is_cpu):
        yield from importlib.import_module(f"{__name__}.{peer}").forms(case, *inputs)
