"""Fused, masked attention on OpenCL devices, for NumPy arrays and PyTorch tensors."""

from ._cache import Cache
from ._devices import DeviceInfo, devices
from ._functions import attention, attention_backward, count_pairs, merge
from ._library import UnsupportedError
from ._library import library as _c_library
from ._options import Options, Rules
from ._passes import Gradients

__all__ = [
    "Cache",
    "DeviceInfo",
    "Gradients",
    "Options",
    "Rules",
    "UnsupportedError",
    "attention",
    "attention_backward",
    "count_pairs",
    "devices",
    "merge",
]
__version__: str = _c_library.clattn_version().decode()
