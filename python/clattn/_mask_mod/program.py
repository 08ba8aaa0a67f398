"""A traced function with its values, over the indices of one call."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._arrays import Extents
from .._library import UnsupportedError
from .trace import SPECIALISE

VARIABLES = "bhij"
Range = tuple[int, int]  # the least and the greatest

_PAIRS_AT_A_TIME = 1 << 22
_TRUTHS = ("lt", "le", "eq", "ne", "not")
_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(operator, name)
        for name in ("add", "sub", "mul", "floordiv", "mod", "xor", "neg", "abs")
    },
    **{name: getattr(operator, name) for name in ("lshift", "rshift", "invert", "lt", "le", "eq", "ne")},
    "and": operator.and_,
    "or": operator.or_,
    "not": np.logical_not,
    "min": np.minimum,
    "max": np.maximum,
    "where": np.where,
}


class Step(NamedTuple):
    operation: str
    constant: int  # a literal, or a place in the header
    operands: tuple[int, ...]
    variables: frozenset[str]

    @property
    def is_pairwise(self) -> bool:
        """Whether it has a value for each pair, which is too many to hold."""
        return self.variables >= {"i", "j"}


@functools.lru_cache(64)
def _parse(text: str) -> tuple[Step, ...]:
    steps: list[Step] = []
    for line in text.split(";"):
        head, *numbers = line.split()
        operation, _, constant = head.partition(":")
        operands = tuple(map(int, numbers))
        own = frozenset([operation] if operation in tuple(VARIABLES) else [])
        steps.append(
            Step(operation, int(constant or 0), operands, own.union(*(steps[n].variables for n in operands)))
        )
    return tuple(steps)


def _hull(values: Any) -> Range:
    listed = list(values)
    return min(listed), max(listed)


class Program:
    """Raises what Python would for a bad index or a division by zero, at any pair. Kernels check nothing."""

    def __init__(self, text: str, values: NDArray[np.int32], extents: Extents) -> None:
        self.steps, self.values, self.extents = _parse(text), values, extents
        self.result = self.steps[-1].operands[0]
        self.may_specialise = self.steps[-1].operation == SPECIALISE
        self.ranges: list[Range] = []
        for step in self.steps[:-1]:
            self._check(step)
            self.ranges.append(self._bound(step))
            if max(map(abs, self.ranges[-1])) >= 2**63:
                raise UnsupportedError("mask_mod cannot be translated: its integers may exceed 64 bits")

    def table(self, step: Step) -> NDArray[np.int32]:
        offset, *shape = self.values[step.constant : step.constant + 1 + len(step.operands)].tolist()
        return self.values[offset : offset + math.prod(shape)].reshape(shape)

    def evaluate(self, number: int, queries: slice = slice(None)) -> NDArray[np.int64]:
        """As [batch, heads, queries, keys], with an extent of 1 for each index that it does not depend on."""
        step = self.steps[number]
        if step.operation in tuple(VARIABLES):
            axis = VARIABLES.index(step.operation)
            indices = np.arange(self.extents[axis])[queries if step.operation == "i" else slice(None)]
            return indices.reshape([-1 if n == axis else 1 for n in range(4)])
        operands = tuple(self.evaluate(n, queries) for n in step.operands)
        if step.operation in _OPERATIONS:
            value = _OPERATIONS[step.operation](*operands)
        else:
            value = self.table(step)[operands] if step.operation == "read" else self.ranges[number][0]
        array = np.asarray(value, np.int64)
        return array if array.ndim else array.reshape(1, 1, 1, 1)

    def _pieces(self, number: int) -> Any:
        batch, heads, queries, keys = self.extents
        rows = (
            max(1, _PAIRS_AT_A_TIME // (batch * heads * keys)) if self.steps[number].is_pairwise else queries
        )
        return (self.evaluate(number, slice(first, first + rows)) for first in range(0, queries, rows))

    def _leaves(self, number: int, least: int, most: int) -> bool:
        """Bounds may be loose, so before it says yes this looks at the values."""
        if not least <= self.ranges[number][0] <= self.ranges[number][1] <= most:
            ends = ((int(piece.min()), int(piece.max())) for piece in self._pieces(number))
            self.ranges[number] = _hull(itertools.chain.from_iterable(ends))
        return self.ranges[number][0] < least or self.ranges[number][1] > most

    def _check(self, step: Step) -> None:
        if step.operation == "read":
            for number, size in zip(step.operands, self.table(step).shape, strict=True):
                if self._leaves(number, 0, size - 1) and self._leaves(number, -size, size - 1):
                    low, high = self.ranges[number]
                    raise IndexError(
                        f"mask_mod reads index {high if high >= size else low} of a tensor of the shape "
                        f"{self.table(step).shape}, in a call whose [batch, heads, queries, keys] "
                        f"are {self.extents}"
                    )
        elif step.operation in ("floordiv", "mod"):
            low, high = self.ranges[step.operands[1]]
            if low <= 0 <= high and not all(piece.all() for piece in self._pieces(step.operands[1])):
                raise ZeroDivisionError("mask_mod divides by zero")
        elif step.operation in ("lshift", "rshift") and self._leaves(step.operands[1], 0, 63):
            low, high = self.ranges[step.operands[1]]
            raise ValueError(
                f"mask_mod shifts by {low if low < 0 else high} bits, but must by 0 to 63: clamp the count"
            )

    def _bound(self, step: Step) -> Range:
        name, ranges = step.operation, [self.ranges[n] for n in step.operands]
        if name in tuple(VARIABLES):
            return 0, self.extents[VARIABLES.index(name)] - 1
        if name in ("literal", "number"):
            value = step.constant if name == "literal" else int(self.values[step.constant])
            return value, value
        if name == "read":
            return int(self.table(step).min()), int(self.table(step).max())
        if name in _TRUTHS:
            return 0, 1
        if name == "where":
            return _hull((*ranges[1], *ranges[2]))
        largest = max(map(abs, ranges[0]))
        if name == "abs":
            return 0, largest
        if name == "mod":
            return min(ranges[1][0] + 1, 0), max(ranges[1][1] - 1, 0)
        if name == "floordiv" and ranges[1][0] <= 0 <= ranges[1][1]:
            return -largest, largest
        if name in ("and", "or", "xor"):
            low, high = _hull((*ranges[0], *ranges[1]))
            power = 1 << max(high, ~low).bit_length()
            return -power if low < 0 else 0, power - 1
        function = {"min": min, "max": max}.get(name, _OPERATIONS[name])  # all these are monotonic
        return _hull(itertools.starmap(function, itertools.product(*ranges)))
