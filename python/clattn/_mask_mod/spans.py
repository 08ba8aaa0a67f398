"""The run of keys that each query sees, found without a look at every pair."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .program import Program

Integers = NDArray[np.int64]
Terms = list[tuple[int, int]]  # signs, and steps to add up

_LARGEST_KEY = 1 << 62


class Spans(NamedTuple):
    """Each is [batch, queries]. A query sees no key outside [begin, end), and if `exact` all of those."""

    begin: Integers
    end: Integers
    exact: NDArray[np.bool_]

    @property
    def sees(self) -> NDArray[np.bool_]:
        return self.begin < self.end

    def loose(self) -> Spans:
        return self._replace(exact=~self.sees)

    def cut(self, begin: Integers, end: Integers, exact: NDArray[np.bool_] | bool = True) -> Spans:
        begin, end = np.maximum(self.begin, begin), np.minimum(self.end, end)
        return Spans(begin, end, self.exact & exact | (begin >= end))


def _union(a: Spans, b: Spans) -> Spans:
    both = a.sees & b.sees
    begin = np.where(both, np.minimum(a.begin, b.begin), np.where(a.sees, a.begin, b.begin))
    end = np.where(both, np.maximum(a.end, b.end), np.where(a.sees, a.end, b.end))
    return Spans(begin, end, a.exact & b.exact & ~(both & ((a.end < b.begin) | (b.end < a.begin))))


def _row_starts(of_keys: Integers) -> Integers:
    return np.arange(0, of_keys.size, of_keys.shape[1], dtype=np.int64).reshape(-1, 1)


def _above_least(of_keys: Integers, of_queries: Integers) -> tuple[Integers, Integers, int]:
    """The same order in small numbers, all from 0 and below the third result."""
    least, most = int(of_keys.min()) - 1, int(of_keys.max()) + 1
    return of_keys - least, of_queries.clip(least, most) - least, most - least + 1


def _equal(of_keys: Integers, of_queries: Integers, within: Spans) -> Spans:
    of_keys, of_queries, count = _above_least(of_keys, of_queries)
    size, starts = of_keys.size, _row_starts(of_keys)
    if count * size > _LARGEST_KEY:
        return within.loose()
    by_value = np.sort(of_keys.ravel() * size + np.arange(size), kind="stable")
    origin = of_queries * size + starts
    first, after = by_value.searchsorted(origin + within.begin), by_value.searchsorted(origin + within.end)
    begin = np.where(first < after, by_value[first.clip(max=size - 1)] - origin, within.end)
    end = by_value[after - 1] - origin + 1
    return within.cut(begin, end, end - begin == after - first)


def _ordered(of_keys: Integers, of_queries: Integers, within: Spans) -> Spans:
    """The keys whose number is at most the query's, where the keys' numbers only rise or only fall."""
    steps = np.diff(of_keys)
    falls = np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0)
    sign = -1 if falls else 1
    of_keys, of_queries, count = _above_least(sign * of_keys, sign * of_queries)
    if count * of_keys.size > _LARGEST_KEY:
        return within.loose()
    turns = np.ones(of_keys.shape, bool)
    turns[:, 1:] = sign * steps < 0
    runs, starts, last = turns.cumsum(), _row_starts(of_keys), of_keys.shape[1] - 1
    run = runs[starts + within.begin.clip(0, last)]
    is_sorted = run == runs[starts + (within.end - 1).clip(0, last)]
    edge = (runs * count + of_keys.ravel()).searchsorted(
        run * count + of_queries, "left" if falls else "right"
    )
    if falls:
        return within.cut(np.where(is_sorted, edge - starts, within.begin), within.end, is_sorted)
    return within.cut(within.begin, np.where(is_sorted, edge - starts, within.end), is_sorted)


class _Analysis:
    def __init__(self, program: Program) -> None:
        self.program, self.steps = program, program.steps

    def along(self, variable: str, terms: Terms) -> Integers:
        """Their sum, as [batch, queries] for "i" or [batch, keys] for "j"."""
        batch, _, queries, keys = self.program.extents
        total = np.zeros((batch, queries if variable == "i" else keys), np.int64)
        for sign, number in terms:
            values = self.program.evaluate(number)
            total += sign * values.reshape(len(values), -1)
        return total

    def terms(self, sign: int, number: int) -> Terms:
        step = self.steps[number]
        signs = {"add": (1, 1), "sub": (1, -1), "neg": (-1,)}.get(step.operation)
        if signs is None or not step.is_pairwise:
            return [(sign, number)]
        return [
            term for own, n in zip(signs, step.operands, strict=True) for term in self.terms(sign * own, n)
        ]

    def compare(self, terms: Terms, most: int | None, within: Spans) -> Spans:
        """Where the terms add up to at most `most`, or without that to 0."""
        for term in terms:
            step = self.steps[term[1]]
            if step.is_pairwise and step.operation == "abs" and term[0] == 1 and most is not None:
                rest = terms.copy()
                rest.remove(term)
                within = self.compare(rest + self.terms(1, step.operands[0]), most, within)
                return self.compare(rest + self.terms(-1, step.operands[0]), most, within)
            if step.is_pairwise or "h" in step.variables or max(map(abs, self.program.ranges[term[1]])) >> 56:
                return within.loose()
        of_keys = self.along("j", [term for term in terms if "j" in self.steps[term[1]].variables])
        of_queries = -self.along("i", [term for term in terms if "j" not in self.steps[term[1]].variables])
        return (
            _equal(of_keys, of_queries, within)
            if most is None
            else _ordered(of_keys, of_queries + most, within)
        )

    def parts(self, number: int, holds: bool, joint: str) -> Iterator[tuple[int, bool]]:
        """What "and" or "or" joins, and whether each part has to hold."""
        step = self.steps[number]
        if step.operation == "not":
            yield from self.parts(step.operands[0], not holds, joint)
        elif step.operation in ("and", "or") and (step.operation == joint) == holds:
            for operand in step.operands:
                yield from self.parts(operand, holds, joint)
        else:
            yield number, holds

    def narrow(self, number: int, holds: bool, within: Spans) -> Spans:
        """Equalities come first: positions that start again in each document are in order only within one."""
        parts = list(self.parts(number, holds, "and"))
        for part in sorted(
            parts, key=lambda p: self.steps[p[0]].is_pairwise and self.steps[p[0]].operation != "eq"
        ):
            within = self.narrow_part(*part, within)
        return within

    def narrow_part(self, number: int, holds: bool, within: Spans) -> Spans:
        step = self.steps[number]
        if step.operation in ("and", "or"):
            first, *others = (self.narrow(*part, within) for part in self.parts(number, holds, "or"))
            for other in others:
                first = _union(first, other)
            return first
        if not step.is_pairwise and "h" not in step.variables:
            if "j" in step.variables:
                return _equal(self.along("j", [(1, number)]), np.full_like(within.end, holds), within)
            return within.cut(within.begin, within.end * (self.along("i", [(1, number)]) == holds))
        if step.operation not in ("lt", "le", "eq" if holds else "ne"):
            return within.loose()
        left, right = step.operands if holds else step.operands[::-1]
        is_strict = (step.operation == "lt") == holds
        most = None if step.operation in ("eq", "ne") else -int(is_strict)
        return self.compare(self.terms(1, left) + self.terms(-1, right), most, within)


def spans_of(program: Program) -> Spans:
    batch, _, queries, keys = program.extents
    zeros = np.zeros((batch, queries), np.int64)
    return _Analysis(program).narrow(program.result, True, Spans(zeros, zeros + keys, zeros == 0))
