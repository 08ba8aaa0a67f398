"""The block formats against ggml's own encoders and decoders."""

import ctypes
import shutil
from pathlib import Path

import numpy as np
import pytest

TYPES = {"q8_0": 4, "q4_0": 5, "q4_1": 6, "q5_0": 7, "q5_1": 8, "iq4_nl": 9}


@pytest.mark.parametrize("name", TYPES)
def test_the_bits_are_those_of_ggml(name):
    programs = Path(shutil.which("llama-completion")).parent
    ggml = ctypes.CDLL(next(programs.parent.glob("[bl]i[nb]/libggml-base.so")))
    clattn = ctypes.CDLL(Path(__file__).parents[2] / "build/libclattn.so")
    random = np.random.default_rng(0)
    values = (random.standard_normal((300, 32)) * 10 ** random.uniform(-4, 3, (300, 1))).astype(np.float32)
    values[0] = -3
    if name != "iq4_nl":  # for which ggml leaves the codes of such a block uninitialised
        values[1] = 0
    count = ctypes.c_size_t(values.size)

    theirs, ours = np.zeros((2, values.nbytes), np.uint8)
    ggml[f"quantize_row_{name}_ref"](values.ctypes, theirs.ctypes, count)
    assert clattn.clattn_from_floats(TYPES[name], values.ctypes, count, ours.ctypes, None) == 0
    assert theirs.any()
    np.testing.assert_array_equal(ours, theirs)

    expected, found = np.zeros((2, values.size), np.float32)
    ggml[f"dequantize_row_{name}"](theirs.ctypes, expected.ctypes, count)
    assert clattn.clattn_to_floats(TYPES[name], theirs.ctypes, count, found.ctypes, None) == 0
    np.testing.assert_array_equal(found, expected)
