"""Masks as Python functions, which FlexAttention calls mask_mod.

    function --trace--> program and values --+--expression--> mask_fn and aux
                                             +--spans--> the keys of each query --rules--> a structured mask

Tracing may happen inside a compiled graph. All that follows reads the values, so it waits for the call.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import Extents
from .expression import expression_of
from .program import Program
from .rules import bounding_rules, exact_rules
from .spans import Spans, spans_of
from .trace import Traced, trace

__all__ = ["Program", "Spans", "Traced", "lower", "options_of", "spans_of", "trace", "traced"]


def traced(options: Mapping[str, Any]) -> Mapping[str, Any]:
    """The options with the function's program in place of any mask_mod, and its values as aux."""
    function = options.get("mask_mod")
    if function is None:
        return options
    if options.get("mask_fn") is not None or options.get("aux") is not None:
        raise ValueError("mask_mod is given beside mask_fn or aux: give only one kind of programmable mask")
    program, values = function if isinstance(function, Traced) else trace(function)
    return {**options, "mask_mod": program, "aux": values}


def options_of(program: Program, spans: Spans | None, packs: bool = False) -> dict[str, Any]:
    """Without `spans`, the call has rules of its own. With `packs`, the options may have cu_q and cu_kv."""
    if spans is None:
        return expression_of(program)
    rules = exact_rules(spans, program.extents[3], packs) if program.may_specialise else None
    return bounding_rules(spans) | expression_of(program) if rules is None else rules


@functools.lru_cache(4)  # a model's layers, and both passes, ask for the same
def _lower(text: str, values: bytes, extents: Extents, derives_rules: bool) -> dict[str, Any]:
    program = Program(text, np.frombuffer(values, np.int32), extents)
    return options_of(program, spans_of(program) if derives_rules else None)


def lower(text: str, values: NDArray[np.int32], extents: Extents, derives_rules: bool) -> dict[str, Any]:
    """The options that stand for a traced function."""
    return _lower(text, values.tobytes(), extents, derives_rules) if all(extents) else {}
