"""Calls a mask function on symbols, and writes down what it does with them.

A program is steps with semicolons between. A step is an operation and its operands, which are earlier steps'
numbers. The values are a header, and then the elements of the captured tensors. The header has each Python
integer, and each tensor's offset and shape, so that none of those is in the program.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .._arrays import Array, check_on_host, is_tensor
from .._library import UnsupportedError

SPECIALISE = "specialise"

_HAS_AXES = "computes with a tensor that has axes left. Give each of them an index"
_ARITHMETIC = ("add", "sub", "mul", "floordiv", "mod", "and", "or", "xor", "lshift", "rshift")
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
_BINARY = (*_ARITHMETIC, *_COMPARISONS, "min", "max")
_SYNONYMS = {
    **{f"bitwise_{name}": name for name in ("and", "or", "xor")},
    "bitwise_not": "invert",
    "bitwise_left_shift": "lshift",
    "bitwise_right_shift": "rshift",
    "floor_divide": "floordiv",
    "remainder": "mod",
    "minimum": "min",
    "maximum": "max",
    "clip": "clamp",
    "absolute": "abs",
    "negative": "neg",
    "subtract": "sub",
    "multiply": "mul",
    "true_divide": "truediv",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
    "not_equal": "ne",
}


class Traced(NamedTuple):
    program: str
    values: Array


def _refuse(what: str) -> NoReturn:
    raise UnsupportedError(f"mask_mod cannot be translated: it {what}")


def _is_integer(value: object) -> bool:
    torch = sys.modules.get("torch")
    return isinstance(value, int | np.integer) or (torch is not None and isinstance(value, torch.SymInt))


class Symbol:
    """An integer or a truth value that depends on the indices. It behaves like a tensor with no axes."""

    device, ndim, shape = "cpu", 0, ()
    __array_ufunc__ = None  # so that NumPy's scalars defer to the reflected operators

    def __init__(self, tape: Tape, step: int, is_bool: bool) -> None:
        self.tape, self.step, self.is_bool = tape, step, is_bool

    def __bool__(self) -> bool:
        _refuse("branches on an index. Write & | ~ and torch.where in place of and, or, not and if")

    def __index__(self) -> int:
        _refuse(
            "needs an index as a Python integer. Look values up in PyTorch tensors, not in lists or arrays"
        )

    def __hash__(self) -> int:
        _refuse("looks an index up in a set or a dictionary. Use == or a PyTorch tensor")

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        _refuse("passes an index to NumPy. Use PyTorch's tensors and functions")

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *operands, **keywords: self.tape.method(name, (self, *operands), keywords)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, keywords = function.__name__, kwargs or {}
        if name.endswith("_") and not name.endswith("__"):
            _refuse(f"changes a tensor in place with '{name}'")
        tape = find_tape((*args, *keywords.values()))
        if function is sys.modules["torch"].Tensor.where:
            return tape.method("where", args, keywords)
        return tape.call(name.strip("_"), args, keywords)


def _method(name: str) -> Callable[..., Any]:
    return lambda self, *others: self.tape.call(name, (self, *others), {})


for _name in (*_ARITHMETIC, "truediv", "pow"):
    setattr(Symbol, f"__r{_name}__", _method(f"r{_name}"))
for _name in (*_ARITHMETIC, *_COMPARISONS, "truediv", "pow", "neg", "pos", "abs", "invert"):
    setattr(Symbol, f"__{_name}__", _method(_name))


def find_tape(values: Any) -> Any:
    for value in values:
        if isinstance(value, Symbol):
            return value.tape
        tape = find_tape(value) if isinstance(value, tuple) else None
        if tape is not None:
            return tape
    return None


class Row:
    """A tensor that has only its first indices so far."""

    def __init__(self, tape: Tape, tensor: Array, indices: tuple[Any, ...]) -> None:
        self.tape, self.tensor, self.indices = tape, tensor, indices

    def __getitem__(self, more: Any) -> Symbol | Row:
        return self.tape.read(self.tensor, (*self.indices, *(more if isinstance(more, tuple) else (more,))))

    def __len__(self) -> int:
        return int(self.tensor.shape[len(self.indices)])

    def __iter__(self) -> Iterator[Symbol | Row]:
        return iter([self[n] for n in range(len(self))])

    def _refuse_value(self, *_: Any) -> NoReturn:
        _refuse(_HAS_AXES)

    __bool__ = __eq__ = __ne__ = _refuse_value  # Python's defaults would give a constant

    def __getattr__(self, name: str) -> NoReturn:
        _refuse(f"takes '{name}' of a tensor's row. Give each of the tensor's axes an index")


class Tape:
    def __init__(self) -> None:
        self.steps: list[str] = []
        self.header: list[Any] = []
        self.tensors: list[Array] = []
        self.places: list[int] = []  # of each tensor's offset in the header

    def write(self, step: str, is_bool: bool = False, *operands: Symbol) -> Symbol:
        self.steps.append(" ".join([step, *[f"{operand.step}" for operand in operands]]))
        return Symbol(self, len(self.steps) - 1, is_bool)

    def symbol(self, value: Any, is_literal: bool = False) -> Symbol:
        """A literal is compiled in, which makes a division by it fast."""
        if isinstance(value, Symbol):
            return value
        if isinstance(value, Row) or (is_tensor(value) and value.ndim):
            _refuse(_HAS_AXES)
        if is_tensor(value):
            return self.symbol(self.read(value, ()))
        if isinstance(value, bool | np.bool_):
            return self.write(f"literal:{int(value)}", True)
        if not _is_integer(value):
            _refuse(f"computes with {value!r}, which is not an integer")
        if isinstance(value, int | np.integer) and (is_literal or not -(2**31) <= value < 2**31):
            return self.write(f"literal:{int(value)}")
        self.header.append(value)
        return self.write(f"number:{len(self.header) - 1}")

    def read(self, tensor: Array, indices: tuple[Any, ...]) -> Symbol | Row:
        if tensor.dtype.is_floating_point or tensor.dtype.is_complex:
            _refuse(f"reads a tensor of {tensor.dtype}, but only integers and booleans can be translated")
        if len(indices) < tensor.ndim:
            return Row(self, tensor, indices)
        if len(indices) > tensor.ndim:
            raise IndexError(f"mask_mod gives {len(indices)} indices to a tensor of {tensor.ndim} axes")
        operands = [self.symbol(index) for index in indices]
        if any(operand.is_bool for operand in operands):
            _refuse("uses a truth value as an index")
        known = [place for other, place in zip(self.tensors, self.places, strict=True) if other is tensor]
        if not known:
            known = [len(self.header)]
            self.tensors.append(tensor)
            self.places.append(len(self.header))
            self.header.extend([0, *tensor.shape])
        return self.write(f"read:{known[0]}", tensor.dtype == sys.modules["torch"].bool, *operands)

    def binary(self, name: str, left: Any, right: Any) -> Symbol:
        a, b = self.symbol(left), self.symbol(right, name in ("floordiv", "mod"))
        if name in ("gt", "ge"):
            return self.write("lt" if name == "gt" else "le", True, b, a)
        both_bool = a.is_bool and b.is_bool
        if both_bool and name in ("add", "sub"):
            _refuse("adds or subtracts two truth values, on which Python and PyTorch disagree")
        keeps_bool = both_bool and name in ("and", "or", "xor", "mul", "min", "max")
        return self.write(name, keeps_bool or name in _COMPARISONS, a, b)

    def truth(self, value: Any) -> Symbol:
        x = self.symbol(value)
        return x if x.is_bool else self.write("ne", True, x, self.symbol(0, True))

    def convert(self, x: Symbol, targets: tuple[Any, ...]) -> Symbol:
        """A device changes nothing."""
        for name in [f"{target}".removeprefix("torch.") for target in targets]:
            if name == "bool":
                return self.truth(x)
            if name in ("int", "long", "int32", "int64"):
                return Symbol(self, x.step, False)
            if name not in ("cpu", "False", "True", "None"):
                _refuse(f"converts a value to {name}")
        return x

    def clamp(self, x: Any, min: Any = None, max: Any = None) -> Symbol:
        x = x if min is None else self.binary("max", x, min)
        return self.symbol(x if max is None else self.binary("min", x, max))

    def unary(self, name: str, x: Symbol) -> Symbol | None:
        if name == "logical_not" or (name == "invert" and x.is_bool):
            return self.write("not", True, self.truth(x))
        if name in ("neg", "abs", "invert"):
            return self.write(name, False, x)
        if name in ("bool", "int", "long"):
            return self.convert(x, (name,))
        return x if name in ("pos", "clone", "detach") else None

    def method(self, name: str, operands: tuple[Any, ...], keywords: dict[str, Any]) -> Symbol | Row:
        if name == "where":  # x.where(condition, y) is torch.where(condition, x, y)
            operands = (*operands[1::-1], *operands[2:])
        return self.call(name, operands, keywords)

    def call(self, name: str, operands: tuple[Any, ...], keywords: dict[str, Any]) -> Symbol | Row:
        """An operator, a method or one of PyTorch's functions."""
        name = _SYNONYMS.get(name, name)
        first, others = operands[0], operands[1:]
        if name == "getitem":
            return self.read(first, others[0] if isinstance(others[0], tuple) else others)
        if name in ("new_ones", "new_zeros", "ones_like", "zeros_like"):
            constant = self.write(f"literal:{int('ones' in name)}", first.is_bool)
            return self.convert(constant, (keywords.get("dtype"),))
        if name == "to":
            return self.convert(first, (*others, *keywords.values()))
        if name == "clamp":
            return self.clamp(*operands, **keywords)
        if name == "div" and keywords == {"rounding_mode": "floor"}:
            return self.binary("floordiv", *operands)
        found = None if keywords else self.plain_call(name, first, others)
        if found is None and name in ("truediv", "rtruediv", "div"):
            _refuse("divides into a float. Write // in place of /")
        return _refuse(f"calls '{name}'") if found is None else found

    def plain_call(self, name: str, first: Any, others: tuple[Any, ...]) -> Symbol | None:
        if not others:
            return self.unary(name, self.symbol(first))
        if name == "where" and len(others) == 2:
            a, b = self.symbol(others[0]), self.symbol(others[1])
            return self.write("where", a.is_bool and b.is_bool, self.truth(first), a, b)
        if len(others) > 1 or (name in ("min", "max") and _is_integer(others[0])):  # that would be an axis
            return None
        if name in ("logical_and", "logical_or", "logical_xor"):
            return self.binary(name.removeprefix("logical_"), self.truth(first), self.truth(others[0]))
        if name == "pow" and isinstance(others[0], int) and others[0] == 2:
            return self.binary("mul", first, first)
        if name in _BINARY:
            return self.binary(name, first, others[0])
        return self.binary(name[1:], others[0], first) if name[0] == "r" and name[1:] in _ARITHMETIC else None

    def values(self) -> Array:
        header, offset = list(self.header), len(self.header)
        for tensor, place in zip(self.tensors, self.places, strict=True):
            check_on_host("a tensor of mask_mod", tensor)
            header[place], offset = offset, offset + tensor.numel()
        torch = sys.modules.get("torch")
        if torch is None:
            return np.array(header, np.int64)
        parts = [tensor.reshape(-1).long() for tensor in self.tensors]
        return torch.cat([torch.tensor(header, dtype=torch.int64, device="cpu"), *parts])


def _watching_tensors() -> Any:
    """A compiler hands a tensor's operators to a symbol only through a mode."""
    torch = sys.modules.get("torch")
    if torch is None or not torch.compiler.is_dynamo_compiling():
        return contextlib.nullcontext()
    from ..torch._symbols import SymbolMode

    return SymbolMode()


def trace(function: Any, specialise: bool = False) -> Traced:
    """With `specialise`, the kernel may depend on the tensors' values, so new ones may compile another."""
    if not callable(function):
        raise TypeError(f"mask_mod is {function!r}, but must be a function of (b, h, q_idx, kv_idx)")
    tape = Tape()
    with _watching_tensors():
        returned = function(tape.write("b"), tape.write("h"), tape.write("i"), tape.write("j"))
    result = tape.symbol(returned)
    if not result.is_bool:
        raise TypeError("mask_mod returns an integer, but must return a truth value")
    tape.write(SPECIALISE if specialise or not tape.tensors else "return", True, result)
    return Traced(";".join(tape.steps), tape.values())
