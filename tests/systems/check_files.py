"""Runs the command line on files with non-ASCII names: `check_files.py CACHE_FOLDER COMMAND...`.

The current folder must be empty, and so must the folder in which the command is expected to keep its kernels.
"""

import math
import struct
import subprocess
import sys
from pathlib import Path

CACHE, COMMAND = Path(sys.argv[1]), sys.argv[2:]
FOLDER = Path("grüß 注意 😀")
TOKENS, DIM = 40, 64
# Text mode would change the first of these bytes, and stop reading at the second.
(AWKWARD,) = struct.unpack("<f", b"\n\x1a\x80?")


def save(name, rows):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({TOKENS}, {DIM})}}".ljust(118).encode()
    data = b"".join(struct.pack(f"<{DIM}f", *row) for row in rows)
    (FOLDER / name).write_bytes(b"\x93NUMPY\x01\x00\x76\x00" + header + data)


def assert_rows(name, expected):
    found = struct.iter_unpack(f"<{DIM}f", (FOLDER / name).read_bytes()[128:])
    for row, value in zip(found, expected, strict=True):
        assert all(math.isclose(x, value, rel_tol=2e-5) for x in row), (name, row, value)


def run(status=0, **changes):
    files = {"q": "零.npy", "k": "零.npy", "v": "值.npy", "dout": "一.npy", "out": "é.npy", "dv": "梯.npy"}
    flags = [f"--{flag}={FOLDER / name}" for flag, name in (files | changes).items()]
    result = subprocess.run([*COMMAND, "run", "--causal", "--verbose", *flags], capture_output=True)
    errors = result.stderr.decode()
    assert result.returncode == status, errors
    return errors


def check_results():
    """With Q = 0, a query takes the mean of the values up to its own."""
    assert_rows("é.npy", [AWKWARD + i / 2 for i in range(TOKENS)])
    assert_rows("梯.npy", [sum(1 / (i + 1) for i in range(j, TOKENS)) for j in range(TOKENS)])
    assert not list(FOLDER.glob(".clattn-*"))


def kernels():
    return {file: file.stat().st_mtime_ns for file in CACHE.glob("kernels/*")}


FOLDER.mkdir()
save("零.npy", [[0] * DIM] * TOKENS)
save("一.npy", [[1] * DIM] * TOKENS)
save("值.npy", [[AWKWARD + j] * DIM for j in range(TOKENS)])
assert not kernels()
assert "warning" not in run()
check_results()
kept = kernels()
assert kept and all(file.suffix == ".bin" for file in kept), kept

# The second run loads its kernels, and replaces its outputs.
(FOLDER / "é.npy").write_text("earlier")
assert "warning" not in run()
check_results()
assert kernels() == kept

damaged = min(kept, key=lambda file: file.stat().st_size)
damaged.write_text("damaged")
assert "is damaged" in run()
assert damaged.read_bytes().startswith(b"clattn") and kernels().keys() == kept.keys()

assert "无.npy: cannot read" in run(2, k="无.npy")
assert "the same file" in run(2, dv="é.npy")
assert "cannot write" in run(2, dv="无/梯.npy")
assert "directory" in run(2, dv=".")
check_results()
print("Files with non-ASCII names and the kernel cache work.")
