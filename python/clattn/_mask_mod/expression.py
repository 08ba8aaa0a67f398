"""A program as the kernel's mask_fn."""

from __future__ import annotations

from typing import Any

from .._library import UnsupportedError
from .program import Program, Step

_LONGEST = 1 << 16

_INFIX = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "and": "&",
    "or": "|",
    "xor": "^",
    "lshift": "<<",
    "rshift": ">>",
}
_INFIX |= {"lt": "<", "le": "<=", "eq": "==", "ne": "!="}
_FORMS = {name: f"({{0}} {sign} {{1}})" for name, sign in _INFIX.items()}
_FORMS |= {"neg": "(-{0})", "invert": "(~{0})", "not": "(!{0})", "where": "({0} ? {1} : {2})"}
_FORMS |= {
    "abs": "({int})abs({0})",
    "min": "min(({int}){0}, ({int}){1})",
    "max": "max(({int}){0}, ({int}){1})",
}
_FORMS |= {"floordiv": "({int})floor_div({0}, {1})", "mod": "({int})floor_mod({0}, {1})"}


def _needs_64_bits(program: Program) -> bool:
    shifts = [step.operands[1] for step in program.steps if step.operation in ("lshift", "rshift")]
    return any(program.ranges[n][1] > 31 for n in shifts) or any(
        not -(2**31) < low <= high < 2**31 for low, high in program.ranges
    )


def _element(program: Program, step: Step, indices: list[str]) -> str:
    flat = ""
    for axis, (number, index) in enumerate(zip(step.operands, indices, strict=True)):
        size = f"aux[{step.constant + 1 + axis}]"
        from_start = f"floor_mod({index}, {size})" if program.ranges[number][0] < 0 else index
        flat = f"({flat} * {size} + {from_start})" if flat else from_start
    return f"aux[aux[{step.constant}] + {flat or 0}]"


def _text(program: Program, step: Step, operands: list[str], integer: str) -> str:
    name = step.operation
    if name in ("floordiv", "mod"):
        divisor = program.steps[step.operands[1]]
        if divisor.operation == "literal" and divisor.constant > 0 and divisor.constant.bit_count() == 1:
            bits = divisor.constant.bit_length() - 1
            return f"({operands[0]} >> {bits})" if name == "floordiv" else f"({operands[0]} & {2**bits - 1})"
    if name in _FORMS:
        return _FORMS[name].format(*operands, int=integer)
    if name == "read":
        return _element(program, step, operands)
    return {"literal": f"({step.constant})", "number": f"aux[{step.constant}]"}.get(name, name)


def expression_of(program: Program) -> dict[str, Any]:
    """The options mask_fn and aux."""
    integer = "long" if _needs_64_bits(program) else "int"
    texts: list[str] = []
    for step in program.steps[:-1]:
        text = _text(program, step, [texts[n] for n in step.operands], integer)
        if len(text) > _LONGEST:
            raise UnsupportedError(f"mask_mod cannot be translated: its expression exceeds {_LONGEST} bytes")
        texts.append(f"(long){text}" if integer == "long" else text)
    return {"mask_fn": texts[program.result]} | ({"aux": program.values} if program.values.size else {})
