"""Devices, and the plans that are kept for them."""

from __future__ import annotations

import dataclasses
import functools
import logging
import threading
from ctypes import byref, c_size_t, c_void_p
from typing import Any, NamedTuple

from . import _abi
from ._library import Handle, claim_driver, invoke, library
from ._signals import interruptibly

_MOST_DEVICES = 128
_MOST_PLANS = 128

logger = logging.getLogger("clattn")


@dataclasses.dataclass(frozen=True, kw_only=True)
class DeviceInfo:
    """An OpenCL device. Its `index` selects it."""

    __module__ = "clattn"

    index: int
    name: str
    kind: str  # "discrete", "integrated", "accelerator" or "cpu"
    vendor: str
    platform: str
    driver: str
    matrix_unit: str  # empty without one
    compute_units: int
    shares_host_memory: bool
    global_bytes: int
    max_buffer_bytes: int


def _describe(index: int, device_id: c_void_p) -> DeviceInfo:
    info = _abi.DeviceInfo()
    invoke(library.clattn_device_describe, device_id, byref(info))
    values: dict[str, Any] = {"index": index, "kind": _abi.device_kinds[info.kind]}
    for field in dataclasses.fields(DeviceInfo):
        if field.name not in values:
            value = getattr(info, field.name)
            values[field.name] = value.decode(errors="replace") if isinstance(value, bytes) else value
    return DeviceInfo(**values)


def devices() -> list[DeviceInfo]:
    """Lists the usable devices. With none, it raises a RuntimeError that says what to install."""
    claim_driver()
    ids, count = (c_void_p * _MOST_DEVICES)(), c_size_t()
    invoke(library.clattn_device_list, ids, c_size_t(len(ids)), byref(count))
    return [_describe(n, c_void_p(device_id)) for n, device_id in enumerate(ids[: count.value])]


@functools.cache
def warn_once(message: str) -> None:
    logger.warning("%s", message)


def _log(_user: int | None, level: int, message: bytes) -> None:
    severity = logging.WARNING if level == _abi.LOG_WARNING else logging.INFO
    logger.log(severity, "%s", message.decode(errors="replace"))
    if message.startswith(b"compiling kernel"):
        warn_once(
            "clattn is compiling kernels, which takes some seconds for each. Later runs find them on disk."
        )


_log_function = _abi.LogFunction(_log)


def _encoded(text: str | None) -> bytes | None:
    return None if text is None else text.encode()


def create(kind: str, *arguments: object) -> Handle:
    """A device, a plan or a cache. Making one logs, and may compile."""
    return interruptibly(lambda: Handle(kind, *arguments))


@functools.cache
def open_device(selector: str | tuple[int, int] | None) -> Handle:
    """A pair is the caller's own context, and a device of it."""
    if isinstance(selector, tuple):
        return create(
            "device", byref(_abi.DeviceOptions(context=selector[0], id=selector[1], log=_log_function))
        )
    return create("device", byref(_abi.DeviceOptions(selector=_encoded(selector), log=_log_function)))


class Layer(NamedTuple):
    """All that a plan depends on."""

    heads: int
    kv_heads: int
    head_dim: int
    value_dim: int
    type: int
    k_type: int = 0
    v_type: int = 0
    bias_type: int = 0
    compute_type: int = 0
    features: int = 0
    mask_fn: str | None = None
    kernel: str | None = None
    device: str | tuple[int, int] | None = None


# A thread that waits here finds the kernel that another was compiling in the cache on disk.
_planning = threading.RLock()


@functools.lru_cache(_MOST_PLANS)
def _create_plan(layer: Layer) -> Handle:
    options = layer._asdict() | {"mask_fn": _encoded(layer.mask_fn), "kernel": _encoded(layer.kernel)}
    for name in ("kv_heads", "value_dim"):  # the library would take 0 for its default
        if options[name] == 0:
            raise ValueError(f"{name} is 0, but must be at least 1")
    with _planning:
        device = open_device(options.pop("device"))
        return create("plan", device, byref(_abi.PlanOptions(**options)))


def plan_for(layer: Layer) -> Handle:
    claim_driver()
    return _create_plan(layer)
