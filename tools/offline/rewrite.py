"""Overrides functions in a kernel's source. test_roofline.py checks that their names still exist in cl/."""

import re


def definition_of(function: str) -> re.Pattern[str]:
    return re.compile(rf"^(?:INLINE|BRANCHING) [^(\n]*\b{function}\([^;{{]*\{{", re.MULTILINE)


def override(source: str, statements: dict[str, str]) -> str:
    """Starts each of the functions that the source has with its statement."""
    for function, statement in statements.items():
        source = definition_of(function).sub(rf"\g<0> {statement}", source)
    return source
