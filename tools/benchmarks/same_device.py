"""Finds, among PyTorch's devices, the one that clattn runs on."""

from __future__ import annotations

import sys
from typing import Any

import torch


def is_same_model(properties: Any, device: dict[str, Any]) -> bool:
    """OpenCL's name for a card may differ from CUDA's or HIP's."""
    architecture = getattr(properties, "gcnArchName", "").partition(":")[0]
    if architecture.startswith("gfx"):
        return bool(architecture == device["architecture"])
    if device["architecture"].startswith("sm_") and hasattr(properties, "major"):
        model = f"sm_{properties.major}{properties.minor}", properties.multi_processor_count
        if model == (device["architecture"], device["compute_units"]):
            return True
    return bool(properties.name.strip() == device["name"].strip())


def use_same_device(device: dict[str, Any]) -> torch.device:
    """`device` is clattn's description. Of several cards of that model, PyTorch gets the first."""
    if device["kind"] == "CPU":
        torch.set_num_threads(device["compute_units"])
        return torch.device("cpu")
    names = []
    for kind, module in (("cuda", torch.cuda), ("xpu", torch.xpu)):
        for index in range(module.device_count() if module.is_available() else 0):
            properties = module.get_device_properties(index)
            if is_same_model(properties, device):
                module.set_device(index)
                return torch.device(kind, index)
            names.append(properties.name)
    found = ", ".join(names) or "no GPU; install a build of it for CUDA, ROCm or XPU"
    sys.exit(f"clattn runs on {device['name']}, and PyTorch {torch.__version__} finds {found}")
