"""The Python mirror of the C interface, as the C compiler sees it."""

import ctypes
import re
import subprocess
from pathlib import Path
from typing import get_args, get_type_hints

from clattn import Cache, _abi
from clattn._arrays import FLOATS
from clattn._library import TYPES

INCLUDE = Path(__file__).parents[2] / "include"


def struct_facts(struct):
    name = "clattn" + re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), struct.__name__)
    # A struct that starts with its size may have grown since.
    yield f"sizeof({name}) {'>=' if issubclass(struct, _abi.Sized) else '=='} {ctypes.sizeof(struct)}"
    for field, kind in struct._fields_:
        if field == "_padding":
            continue
        member = f"(({name} *)0)->{field}"
        yield f"offsetof({name}, {field}) == {getattr(struct, field).offset}"
        yield f"sizeof({member}) == {ctypes.sizeof(kind)}"
        yield f"_Generic({member}, float: 1, default: 0) == {int(kind is ctypes.c_float)}"


def facts():
    for name, value in vars(_abi).items():
        if isinstance(value, int):
            yield f"CLATTN_{name} == {value}"
        elif isinstance(value, type) and hasattr(value, "_fields_") and value is not _abi.Sized:
            yield from struct_facts(value)
    yield from (f"CLATTN_{name.upper()} == {value}" for name, value in TYPES.items())
    yield from (f"CLATTN_ALIGN_{name.upper()} == {value}" for name, value in _abi.alignments.items())
    for value, name in _abi.device_kinds.items():
        yield f"CLATTN_{name.upper()}{'_GPU' if name in ('discrete', 'integrated') else ''} == {value}"


def test_structs_and_constants_are_the_headers():
    claims = [f'_Static_assert({fact}, "{fact}");' for fact in facts()]
    assert any("offsetof(clattn_args, weights)" in claim for claim in claims)
    source = "\n".join(["#include <clattn/clattn.h>", *claims])
    command = ["cc", "-std=c11", "-fsyntax-only", f"-I{INCLUDE}", "-xc", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_cache_s_annotations_name_every_type():
    hints = get_type_hints(Cache.__init__)
    assert get_args(hints["dtype"]) == FLOATS
    assert get_args(get_args(hints["kv_dtype"])[0]) == tuple(TYPES)
