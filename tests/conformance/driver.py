"""Stores a Problem as files, runs `clattn run` on them and compares with the reference."""

import subprocess
from pathlib import Path
from typing import Any

import numpy as np

from reference import Array, Problem, solve

# Largest error allowed, as a fraction of the largest expected magnitude (at least 1).
TOLERANCE = {"f32": 2e-5, "f16": 2e-3, "bf16": 1.6e-2}
# Options that steer this driver; every other option is a flag of the same name.
DRIVER_OPTIONS = {"packed", "gap", "page_size", "ring", "weights", "tolerance"}


class Mismatch(Exception):
    pass


def has_blocks(x: Problem) -> bool:
    """Blocks hold no NaN."""
    return "q" in x.options.get("kv_dtype", "")


def poison_unseen(x: Problem) -> tuple[Array, Array]:
    """Returns K and V with NaN in every slot that no query may see."""
    k, v = x.k.copy(), x.v.copy()
    if has_blocks(x):
        return k, v
    for b in range(len(k)):
        seen = np.any([x.visible(b, h).any(axis=0) for h in range(x.q.shape[1])], axis=0)
        k[b][:, ~seen] = v[b][:, ~seen] = np.nan
    return k, v


def to_pages(x: Problem, k: Array, v: Array) -> tuple[Array, Array, Array]:
    """Scatters K and V over a pool. Pages that hold nothing visible are freed (-1)."""
    size = x.options["page_size"]
    table = np.full((len(k), -(-k.shape[2] // size)), -1, np.int32)
    order = iter(np.random.default_rng(0).permutation(table.size + 1))
    filler = 0 if has_blocks(x) else np.nan
    pools = [np.full((table.size + 1, t.shape[1], size, t.shape[3]), filler, t.dtype) for t in (k, v)]
    for b, page in np.ndindex(*table.shape):
        parts = [t[b, :, page * size : (page + 1) * size] for t in (k, v)]
        if not np.isnan(parts[0]).all():
            table[b, page] = next(order)
            for pool, part in zip(pools, parts, strict=True):
                pool[table[b, page], :, : part.shape[1]] = part
    return pools[0], pools[1], table


def to_ring(x: Problem, t: Array) -> Array:
    capacity, keep = x.options["ring"], x.options.get("keep_first", 0)
    filler = 0 if has_blocks(x) else np.nan
    ring = np.full((*t.shape[:2], capacity, t.shape[3]), filler, t.dtype)
    for b in range(len(t)):
        for j in range(x.lengths(b)[1]):
            ring[b, :, j if j < keep else keep + (j - keep) % (capacity - keep)] = t[b, :, j]
    return ring


def store(x: Problem, name: str, t: Array) -> Array:
    """Puts an input or an expected output in the layout that the options ask for."""
    if name in ("weights", "dsinks"):
        return t
    keys = name in ("k", "v", "dk", "dv")
    if x.options.get("packed") and not (keys and "page_size" in x.options):
        filler = -np.inf if name == "lse" else np.nan if name in ("q", "k", "v", "dout") else 0
        gap = np.full((t.shape[1], x.options.get("gap", 0), *t.shape[3:]), filler, t.dtype)
        parts = [part for b in range(len(t)) for part in (t[b][:, : x.lengths(b)[keys]], gap)]
        packed = np.concatenate(parts, axis=1)
        return packed if name == "lse" else packed.swapaxes(0, 1)
    return t.swapaxes(1, 2) if x.options.get("layout") == "bshd" and name != "lse" else t


def flags_for(x: Problem) -> dict[str, Any]:
    o = x.options
    flags = {name: value for name, value in o.items() if name not in DRIVER_OPTIONS}
    q_lens, kv_lens, _ = zip(*(x.lengths(b) for b in range(len(x.q))), strict=True)
    k, v = poison_unseen(x)
    gap = o.get("gap", 0)
    if o.get("packed"):
        flags.pop("q_lens", None)
        flags["cu_q"] = [0, *np.cumsum(np.add(q_lens, gap))]
    if "page_size" in o:
        k, v, flags["page_table"] = to_pages(x, k, v)
        flags["kv_lens"] = list(kv_lens)
    elif "ring" in o:
        k, v = to_ring(x, k), to_ring(x, v)
        flags |= {"ring": True, "kv_lens": list(kv_lens)}
    elif o.get("packed"):
        flags.pop("kv_lens", None)
        flags["cu_kv"] = [0, *np.cumsum(np.add(kv_lens, gap))]
    if gap:
        flags |= {"q_lens": list(q_lens), "kv_lens": list(kv_lens)}
    tensors = {"q": x.q, "k": k, "v": v} | ({} if x.dout is None else {"dout": x.dout})
    return flags | {name: np.ascontiguousarray(store(x, name, t)) for name, t in tensors.items()}


def launch(command: list[str], flags: dict[str, Any], folder: Path) -> subprocess.CompletedProcess[str]:
    argv = list(command)
    for name, value in flags.items():
        argv.append("--" + name.replace("_", "-"))
        if isinstance(value, np.ndarray):
            np.save(folder / f"{name}.npy", value)
            argv.append(str(folder / f"{name}.npy"))
        elif value is not True:
            argv.append(",".join(map(str, value)) if isinstance(value, list) else str(value))
    return subprocess.run(argv, capture_output=True, text=True, errors="replace", timeout=600, check=False)


def execute(command: list[str], flags: dict[str, Any], outputs: list[str], folder: Path) -> dict[str, Array]:
    paths = {name: folder / f"{name}.npy" for name in outputs}
    for path in paths.values():
        path.unlink(missing_ok=True)
    done = launch(command, flags | paths, folder)
    if done.returncode:
        raise Mismatch(f"exit {done.returncode}: {done.stderr.strip()[-300:]}")
    return {name: np.load(path) for name, path in paths.items()}


def compare(name: str, got: Array, want: Array, tolerance: float) -> None:
    if got.shape != want.shape:
        raise Mismatch(f"{name} has shape {got.shape}, expected {want.shape}")
    with np.errstate(invalid="ignore"):
        error = np.where(got == want, 0, np.abs(got.astype(np.float64) - want))
    size = np.abs(np.where(np.isfinite(want), want, 0))
    limit = tolerance * np.maximum(1, size if name == "lse" else size.max(initial=0))
    wrong = np.argwhere(~(error <= limit))
    if len(wrong):
        at = tuple(int(n) for n in wrong[0])
        raise Mismatch(
            f"{name}{list(at)} is {got[at]}, expected {want[at]} ({len(wrong)} of {want.size} differ)"
        )


def check(command: list[str], x: Problem, folder: Path) -> None:
    o = x.options
    want = solve(x)
    got = execute(command, flags_for(x), list(want), folder)
    if o.get("dropout"):  # the returned weights must explain the output and all gradients
        kept, possible = got["weights"] != 0, want["weights"] > 1e-30
        rate, count = 1 - kept[possible].mean(), possible.sum()
        if abs(rate - o["dropout"]) > 5 * (o["dropout"] * (1 - o["dropout"]) / count) ** 0.5:
            raise Mismatch(f"dropped {rate:.3f} of the weights, expected {o['dropout']}")
        fused = {name: t for name, t in want.items() if name != "weights"}
        got |= execute(command, flags_for(x), list(fused), folder)
        want = solve(x, kept)
    # The cases' keys and values are exact in their storage type, so that type earns no slack.
    tolerance = o.get("tolerance") or max(TOLERANCE[o.get(t, "f32")] for t in ("dtype", "compute_dtype"))
    for name, expected in want.items():
        compare(name, got[name], store(x, name, expected), tolerance * (3 if name[0] == "d" else 1))
