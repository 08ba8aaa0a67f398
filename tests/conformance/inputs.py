"""Files as users really save them must give the clean file's result; bad input must be refused."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from cases import make, noise
from driver import Mismatch, compare, execute, launch

from reference import Array, solve

Check = Callable[[list[str], Path], None]
BASE = make(9, 12, batch=1, heads=(2, 2), causal=True)
CLEAN: dict[str, Any] = {"q": BASE.q, "k": BASE.k, "v": BASE.v, "causal": True}


def accepts(change: Callable[[Array], Array], command: list[str], folder: Path) -> None:
    flags = CLEAN | {name: change(CLEAN[name]) for name in "qkv"}
    want = change(solve(BASE)["out"])
    compare("out", execute(command, flags, ["out"], folder)["out"], want.astype(np.float64), 2e-3)


def accepts_version(version: tuple[int, int], command: list[str], folder: Path) -> None:
    path = folder / "requête 1.npy"
    with path.open("wb") as file:
        np.lib.format.write_array(file, BASE.q, version=version)
    compare("out", execute(command, CLEAN | {"q": path}, ["out"], folder)["out"], solve(BASE)["out"], 2e-5)


def refuses(change: dict[str, Any], cause: str, command: list[str], folder: Path) -> None:
    out = folder / "out.npy"
    out.write_text("earlier result")
    flags = CLEAN | change | {"out": out}
    if isinstance(flags["q"], bytes):
        (folder / "broken.npy").write_bytes(flags["q"])
        flags["q"] = folder / "broken.npy"
    done = launch(command, flags, folder)
    if done.returncode != 2 or not re.search(cause, done.stderr, re.IGNORECASE):
        raise Mismatch(
            f"expected exit 2 naming /{cause}/, got {done.returncode}: {done.stderr.strip()[-200:]}"
        )
    if out.read_bytes() != b"earlier result":
        raise Mismatch("the earlier output file was overwritten")


def npy_header(shape: str) -> bytes:
    text = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({shape}), }}".ljust(117) + "\n"
    return b"\x93NUMPY\x01\x00\x76\x00" + text.encode()


def checks() -> Iterator[tuple[str, Check]]:
    forms: dict[str, Callable[[Array], Array]] = {
        "float64": lambda t: t.astype("f8"),
        "float16": lambda t: t.astype("f2"),
        "big_endian": lambda t: t.astype(">f4"),
        "fortran_order": np.asfortranarray,
        "no_batch_axis": lambda t: t[0],
        "one_head_matrix": lambda t: t[0, 0],
    }
    for name, change in forms.items():
        yield name, partial(accepts, change)
    for version in ((2, 0), (3, 0)):
        yield f"npy_version_{version[0]}", partial(accepts_version, version)

    bad: dict[str, tuple[dict[str, Any], str]] = {
        "window_zero": ({"window": 0}, "window"),
        "window_not_a_number": ({"window": "4k"}, "window"),
        "window_given_twice": ({"window": 4, "window_left": 4}, "window"),
        "negative_prefix": ({"prefix": -1}, "prefix"),
        "length_past_the_keys": ({"kv_lens": 13}, "kv.len"),
        "too_many_lengths": ({"kv_lens": [3, 4]}, "kv.len"),
        "scale_not_finite": ({"scale": "nan"}, "scale"),
        "heads_not_a_multiple": ({"q": noise(1, 3, 9, 64)}, "head"),
        "dims_differ": ({"k": noise(1, 2, 12, 32)}, "dim"),
        "mask_shape": ({"mask": noise(9, 11) > 0}, "mask"),
        "float_mask": ({"mask": noise(9, 12)}, "bias"),
        "complex_values": ({"q": BASE.q.astype("c8")}, "type"),
        "unknown_flag": ({"casual": True}, "casual"),
        "missing_file": ({"q": "absent.npy"}, "absent.npy"),
        "empty_file": ({"q": b""}, "broken.npy"),
        "zip_archive": ({"q": b"PK\x03\x04" + bytes(200)}, "npz|zip"),
        "truncated_file": ({"q": npy_header("1, 2, 9, 64") + bytes(100)}, "truncated|short"),
        "shape_overflows": ({"q": npy_header("4294967296, 4294967296, 9, 64")}, "broken.npy"),
    }
    for name, (flags, cause) in bad.items():
        yield name, partial(refuses, flags, cause)
