"""Checks both passes of a small causal problem against float64: `check_passes.py COMMAND...`.

It needs no NumPy, works in a new folder under the current one, and prints the command's log.
"""

import math
import random
import struct
import subprocess
import sys
from pathlib import Path

# No code page has all of these letters.
FOLDER = Path("grüß 注意 😀")
TOKENS, DIM = 40, 16
INPUTS, RESULTS = ("q", "k", "v", "dout"), ("out", "dq", "dk", "dv")
# Text mode would change the first of these bytes, and stop reading at the second.
(AWKWARD,) = struct.unpack("<f", b"\n\x1a\x80?")


def path_of(tensor):
    return FOLDER / f"{tensor}值.npy"


def load(tensor):
    return list(struct.iter_unpack(f"<{DIM}f", path_of(tensor).read_bytes()[128:]))


def save_inputs():
    FOLDER.mkdir()
    random.seed(0)
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({TOKENS}, {DIM})}}".ljust(118).encode()
    for tensor in INPUTS:
        values = [AWKWARD] + [random.gauss(0, 1) for _ in range(TOKENS * DIM - 1)]
        data = struct.pack(f"<{len(values)}f", *values)
        path_of(tensor).write_bytes(b"\x93NUMPY\x01\x00\x76\x00" + header + data)


def run(command, status=0, **other_paths):
    """Returns the log."""
    paths = {tensor: path_of(tensor) for tensor in INPUTS + RESULTS} | other_paths
    flags = [f"--{flag}={path}" for flag, path in paths.items()]
    result = subprocess.run([*command, "run", "--causal", "--verbose", *flags], capture_output=True)
    log = result.stderr.decode()
    assert result.returncode == status, log
    return log


def dot(a, b):
    return math.fsum(x * y for x, y in zip(a, b, strict=True))


def product(a, b):
    return [[dot(row, column) for column in zip(*b, strict=True)] for row in a]


def check_results():
    q, k, v, dout = map(load, INPUTS)
    scale, tokens = DIM**-0.5, range(TOKENS)
    p = [[math.exp(scale * dot(q[i], k[j])) * (j <= i) for j in tokens] for i in tokens]
    p = [[weight / sum(row) for weight in row] for row in p]
    out = product(p, v)
    ds = [[scale * p[i][j] * (dot(dout[i], v[j]) - dot(dout[i], out[i])) for j in tokens] for i in tokens]
    dk, dv = product(zip(*ds, strict=True), q), product(zip(*p, strict=True), dout)
    for tensor, expected in zip(RESULTS, (out, product(ds, k), dk, dv), strict=True):
        for found_row, row in zip(load(tensor), expected, strict=True):
            assert math.dist(found_row, row) < 2e-5, (tensor, found_row, row)


if __name__ == "__main__":
    save_inputs()
    print(run(sys.argv[1:]), end="")
    check_results()
    print("The output and the gradients are right.")
