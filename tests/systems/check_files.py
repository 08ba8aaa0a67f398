"""Checks the kernel cache and the outputs' paths: `check_files.py CACHE_FOLDER COMMAND...`.

It follows check_passes.py, whose run must have filled the cache folder.
"""

import sys
from pathlib import Path

from check_passes import FOLDER, check_results, path_of, run

CACHE, COMMAND = Path(sys.argv[1]), sys.argv[2:]


def kernels():
    return {file: file.stat().st_mtime_ns for file in CACHE.glob("kernels/*")}


kept = kernels()
assert kept and all(file.suffix == ".bin" for file in kept), kept

# A second run loads its kernels, and replaces its outputs.
path_of("out").write_text("earlier")
assert "warning" not in run(COMMAND)
check_results()
assert kernels() == kept

damaged = min(kept, key=lambda file: file.stat().st_size)
damaged.write_text("damaged")
assert "is damaged" in run(COMMAND)
assert damaged.read_bytes().startswith(b"clattn") and kernels().keys() == kept.keys()

assert "无.npy: cannot read" in run(COMMAND, 2, k="无.npy")
assert "the same file" in run(COMMAND, 2, dv=path_of("out"))
assert "cannot write" in run(COMMAND, 2, dv="无/dv.npy")
assert "directory" in run(COMMAND, 2, dv=FOLDER)
check_results()
assert not list(FOLDER.glob(".clattn-*"))
print("The kernel cache and files with non-ASCII names work.")
