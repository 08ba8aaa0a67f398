"""NumPy's, PyTorch's and PyOpenCL's arrays as the library sees them. It imports neither of the last two."""

from __future__ import annotations

import functools
import sys
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _abi
from ._library import UnsupportedError

Array: TypeAlias = Any  # a numpy.ndarray, a torch.Tensor or a pyopencl.array.Array
Kind = TypeVar("Kind")  # the same, where results follow an argument
Extents: TypeAlias = tuple[int, int, int, int]  # batch, heads, rows, columns

FLOATS = ("f32", "f16", "bf16")
KEY_TYPES = (*FLOATS, "f8_e4m3")
_FULL_NAMES = {
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "f8_e4m3": "float8_e4m3fn",
    "bool": "bool",
}
_SHORT_NAMES = {full: short for short, full in _FULL_NAMES.items()}

# An array's axes are a string with a letter for each: batch, heads, sequence, dim.
_AXES = {"bhsd": {4: "bhsd", 3: "hsd", 2: "sd"}, "bshd": {4: "bshd", 3: "shd", 2: "sd"}}
_AXIS_NAMES = {"b": "batch", "h": "heads", "s": "sequence", "d": "dim"}
_LSE_AXES = {"bhsd": "bhs", "bshd": "bhs", "hsd": "hs", "shd": "hs", "sd": "s"}


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_on_queue(value: object) -> bool:
    module = sys.modules.get("pyopencl.array")
    return module is not None and isinstance(value, module.Array)


def adopt(name: str, value: Any) -> Any:
    """Another library's array becomes a NumPy view of its memory."""
    if isinstance(value, np.ndarray) or is_tensor(value) or not hasattr(value, "__dlpack__"):
        return value
    try:
        return np.from_dlpack(value)
    except (BufferError, RuntimeError, TypeError) as error:
        raise UnsupportedError(
            f"{name} is a {type(value).__name__} that NumPy cannot view: {error}"
        ) from None


def wants_gradient(value: object) -> bool:
    return getattr(value, "requires_grad", False) and bool(sys.modules["torch"].is_grad_enabled())


def refuse_gradients(values: Mapping[str, object], reason: str) -> None:
    """For a call that autograd does not see, which would cut the graph in silence."""
    for name, value in values.items():
        if wants_gradient(value):
            raise UnsupportedError(f"{name} requires a gradient, {reason}")


def _check_is_array(name: str, value: object) -> None:
    if not isinstance(value, np.ndarray) and not is_tensor(value) and not is_on_queue(value):
        raise TypeError(
            f"{name} is a {type(value).__name__}, but must be a NumPy array, a PyTorch tensor "
            "or an array with __dlpack__"
        )


def host_arrays(**arrays: Array) -> list[Array]:
    for name, array in arrays.items():
        if is_on_queue(array):
            raise UnsupportedError(f"{name} is a PyOpenCL array, which only clattn.attention takes")
    return [adopt(name, array) for name, array in arrays.items()]


def check_is_tensor(name: str, value: object) -> None:
    if not is_tensor(value):
        raise TypeError(f"{name} is a {type(value).__name__}, but must be a PyTorch tensor")


def _spell(axes: str) -> str:
    return "[" + ", ".join(_AXIS_NAMES[axis] for axis in axes) + "]"


def layout_of(value: Any) -> str:
    """The option's value, or its default."""
    if value not in (None, *_AXES):
        raise ValueError(f"layout is {value!r}, but must be 'bhsd' or 'bshd'")
    return value or "bhsd"


def axes_of(name: str, array: Array, layout: str | None, packed: bool = False) -> str:
    _check_is_array(name, array)
    by_rank = _AXES[layout_of(layout)]
    if packed:
        by_rank = {3: "shd"}
    axes = by_rank.get(array.ndim)
    if axes is None:
        wanted = (
            "[tokens, heads, dim], as it is packed" if packed else " or ".join(map(_spell, by_rank.values()))
        )
        raise ValueError(f"{name} has the shape {tuple(array.shape)}, but must be {wanted}")
    return axes


def lse_axes(axes: str) -> str:
    return _LSE_AXES[axes]


@functools.cache
def _positions(axes: str) -> Extents:
    """Where each of the four axes is. A missing one is at -1."""
    return axes.find("b"), axes.find("h"), axes.find("s"), axes.find("d")


def shape_along(axes: str, extents: Extents) -> tuple[int, ...]:
    return tuple([extents["bhsd".index(axis)] for axis in axes])


@functools.cache
def _type_name(dtype: object) -> str:
    name = dtype.name if isinstance(dtype, np.dtype) else str(dtype).removeprefix("torch.")
    return _SHORT_NAMES.get(name, name)


def _distinct(array: Array, strides: Sequence[int]) -> Array:
    """The array without the repeats that broadcasting made, but for those of the last axis."""
    return array[tuple(slice(None) if stride else slice(1) for stride in strides[:-1])]


def _readable_array(array: NDArray[Any]) -> NDArray[Any]:
    dtype, strides = array.dtype, array.strides
    if dtype.char == "d":
        dtype = np.dtype(np.float32)
    elif not dtype.isnative:
        dtype = dtype.newbyteorder("=")
    elif (strides[-1] == dtype.itemsize or array.shape[-1] < 2) and min(strides) >= 0 and array.flags.aligned:
        return array
    return np.broadcast_to(_distinct(array, strides).astype(dtype, order="C"), array.shape)


def check_on_host(name: str, tensor: Array) -> None:
    if not tensor.is_cpu:
        raise UnsupportedError(f"{name} is on the device '{tensor.device}', but clattn takes CPU tensors")
    if tensor.is_nested or tensor.layout is not sys.modules["torch"].strided:
        raise UnsupportedError(f"{name} is nested or sparse, but clattn takes dense tensors")


def _readable_tensor(name: str, tensor: Array) -> Array:
    check_on_host(name, tensor)
    if type(tensor).__torch_dispatch__ is not sys.modules["torch"].Tensor.__torch_dispatch__:
        raise UnsupportedError(f"{name} is a {type(tensor).__name__}, which has no memory of its own to read")
    if (tensor.stride(-1) == 1 or tensor.shape[-1] < 2) and not tensor.is_neg():
        return tensor
    return _distinct(tensor, tensor.stride()).contiguous().resolve_neg().expand(tensor.shape)


def _buffer_of(name: str, array: Array) -> int | None:
    if (array.shape[-1] > 1 and array.strides[-1] != array.dtype.itemsize) or min(array.strides) < 0:
        raise UnsupportedError(
            f"{name} has the strides {array.strides}, but on a device it must run forwards, "
            "with its last axis contiguous"
        )
    if array.size and not isinstance(array.base_data, sys.modules["pyopencl"].MemoryObjectHolder):
        raise UnsupportedError(f"{name} lies in SVM, but clattn takes PyOpenCL arrays that lie in buffers")
    return int(array.base_data.int_ptr) if array.size else None


class Operand:
    """An array with its description for the library. It is a copy only if kernels cannot read the array."""

    __slots__ = ("array", "dtype", "extents", "tensor")

    def __init__(self, name: str, array: Array, axes: str, dtypes: Sequence[str] = FLOATS) -> None:
        _check_is_array(name, array)
        if array.ndim != len(axes):
            raise ValueError(f"{name} has the shape {tuple(array.shape)}, but must be {_spell(axes)}")
        buffer, offset = None, 0
        if is_on_queue(array):
            buffer, offset = _buffer_of(name, array), array.offset
            address, strides, unit = None, (*array.strides, 0), 1
        elif isinstance(array, np.ndarray):
            array = _readable_array(array)
            address, strides, unit = array.ctypes.data, (*array.strides, 0), 1
        else:
            array = _readable_tensor(name, array)
            address, strides, unit = array.data_ptr(), (*array.stride(), 0), array.element_size()
        self.array = array
        self.dtype = _type_name(array.dtype)
        if self.dtype not in dtypes:
            found = _FULL_NAMES.get(self.dtype, self.dtype)
            wanted = " or ".join(map(_FULL_NAMES.__getitem__, dtypes))
            raise ValueError(f"{name} is {found}, but must be {wanted}")

        b, h, s, d = _positions(axes)
        shape = (*array.shape, 1)
        self.extents: Extents = shape[b], shape[h], shape[s], shape[d]
        if max(shape) > _abi.MAX_LENGTH:
            raise ValueError(f"{name} has the shape {shape[:-1]}, but no axis may exceed {_abi.MAX_LENGTH}")
        self.tensor = _abi.Tensor(
            buffer, address, offset, _abi.STRIDED, strides[b] * unit, strides[h] * unit, strides[s] * unit
        )


def exact_operand(name: str, array: Array, axes: str, extents: Extents, dtypes: Sequence[str]) -> Operand:
    """An operand whose extents follow from the others'."""
    operand = Operand(name, array, axes, dtypes)
    if operand.extents != extents:
        raise ValueError(
            f"{name} has the shape {tuple(array.shape)}, but the other arguments make its batch, heads, "
            f"sequence and dim {extents}"
        )
    return operand


def _broadcast_on_queue(array: Array, extents: Extents) -> Array:
    shadow = np.lib.stride_tricks.as_strided(np.empty(1, array.dtype), array.shape, array.strides)
    strides = np.broadcast_to(shadow, extents).strides
    placed = {"strides": strides, "data": array.base_data, "offset": array.offset, "events": array.events}
    return type(array)(array.queue or array.context, extents, array.dtype, **placed)


def broadcast(name: str, array: Array, extents: Extents) -> Array:
    array = adopt(name, array)
    try:
        if is_on_queue(array):
            return _broadcast_on_queue(array, extents)
        return array.expand(extents) if is_tensor(array) else np.broadcast_to(array, extents)
    except (ValueError, RuntimeError):
        raise ValueError(
            f"{name} has the shape {tuple(np.shape(array))}, which does not broadcast to "
            f"[batch, heads, queries, keys] {extents}"
        ) from None


def empty(like: Array, shape: Sequence[int], float32: bool = False) -> Array:
    """A dense array of the kind of `like`, and of its type unless that is float32."""
    if isinstance(like, np.ndarray):
        return np.empty(shape, np.float32 if float32 or like.dtype.char == "d" else like.dtype.type)
    if is_on_queue(like):
        return type(like)(
            like.queue, tuple(shape), np.float32 if float32 else like.dtype, allocator=like.allocator
        )
    return like.new_empty(shape, dtype=sys.modules["torch"].float32 if float32 else None)


def fill(array: Array, value: float) -> None:
    """Fills an array that `empty` made."""
    if not is_on_queue(array):
        array[...] = value
    elif array.size:
        pattern = np.array(value, array.dtype).tobytes()
        array.add_event(
            sys.modules["pyopencl"].enqueue_fill_buffer(array.queue, array.data, pattern, 0, array.nbytes)
        )


def empty_like(like: Array, columns: int) -> Array:
    """An `empty` array with the shape of `like` but for the last axis, and its order of heads and rows."""
    *outer, _ = like.shape
    if is_on_queue(like):
        return empty(like, (*outer, columns))
    strides = like.strides if isinstance(like, np.ndarray) else like.stride()
    if len(outer) < 2 or outer[-2] < 2 or outer[-1] < 2 or not 0 < strides[-3] < strides[-2]:
        return empty(like, (*outer, columns))
    *batch, first, second = outer
    if isinstance(like, np.ndarray):
        return empty(like, (*batch, second, first, columns)).swapaxes(-3, -2)
    batch_strides = [first * second * columns for _ in batch]
    return like.new_empty_strided((*outer, columns), (*batch_strides, columns, first * columns, 1))
