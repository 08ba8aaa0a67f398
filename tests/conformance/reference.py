"""Attention as the manual defines it, in float64, one head of one sequence at a time."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

Array = np.ndarray


@dataclass
class Problem:
    """Logical tensors, [batch, heads, sequence, dim], and `clattn run` options by flag name."""

    q: Array
    k: Array
    v: Array
    options: dict[str, Any] = field(default_factory=dict)
    dout: Array | None = None

    def per_sequence(self, name: str, b: int, default: int) -> int:
        value = self.options.get(name, default)
        return int(value[b] if np.ndim(value) else value)

    def lengths(self, b: int) -> tuple[int, int, int]:
        """Returns sequence b's query count, key count and left padding."""
        pad = self.per_sequence("left_pad", b, 0)
        slots = self.k.shape[2] - self.options.get("draft_steps", 0) * self.q.shape[2]
        return (
            self.per_sequence("q_lens", b, self.q.shape[2]),
            self.per_sequence("kv_lens", b, slots - pad),
            pad,
        )

    def positions(self, b: int) -> tuple[Array, Array]:
        """Returns the position of each query row (a column) and of each key slot (a row)."""
        q_len, kv_len, pad = self.lengths(b)
        first = 0 if self.options.get("align") == "start" else kv_len - q_len
        first += self.options.get("q_offset", 0)
        return first + np.arange(self.q.shape[2])[:, None], np.arange(self.k.shape[2])[None, :] - pad

    def dense(self, name: str, b: int, h: int) -> Array:
        return np.broadcast_to(self.options[name], (*self.q.shape[:3], self.k.shape[2]))[b, h]

    def visible(self, b: int, h: int) -> Array:
        o = self.options
        q_len, kv_len, _ = self.lengths(b)
        rows, slots = self.q.shape[2], self.k.shape[2]
        i = np.arange(rows)[:, None]
        p, j = self.positions(b)

        seen = (i < q_len) & (j >= 0) & (j < kv_len)
        if o.get("causal") or "window" in o or "prefix" in o or "draft_steps" in o:
            seen &= (j <= p) | (j < self.per_sequence("prefix", b, 0))
        near = np.ones_like(seen)
        if "window" in o:
            near &= p - j < o["window"]
        if o.get("window_left", -1) >= 0:
            near &= p - j <= o["window_left"]
        if o.get("window_right", -1) >= 0:
            near &= j - p <= o["window_right"]
        if "chunk" in o:
            near &= p // o["chunk"] == j // o["chunk"]
        seen &= near | (j < o.get("keep_first", 0))
        if "mask_fn" in o:  # the cases' expressions mean the same in C and in Python
            r, c = np.nonzero(seen)
            names = {"b": b, "h": h, "i": r, "p": p[r, 0], "j": j[0, c], "aux": np.ravel(o.get("aux", 0))}
            seen[r, c] = eval(o["mask_fn"], {"__builtins__": {}}, names)
        for step in range(1, o.get("draft_steps", 0) + 1):
            seen[np.arange(q_len), slots - step * rows + np.arange(q_len)] = True
        if "mask" in o:
            seen &= self.dense("mask", b, h).astype(bool)
        if "bias" in o:
            seen &= self.dense("bias", b, h) != -np.inf
        return seen


def solve(x: Problem, kept: Array | None = None) -> dict[str, Array]:
    """Returns every output of `clattn run`. `kept` says which weights survive dropout."""
    o = x.options
    batch, heads, rows, dim = x.q.shape
    scale, cap = o.get("scale", dim**-0.5), o.get("softcap", 0)
    r = {"out": np.zeros((batch, heads, rows, x.v.shape[3])), "lse": np.zeros((batch, heads, rows))}
    if o.get("weights"):
        r["weights"] = np.zeros((batch, heads, rows, x.k.shape[2]))
    if x.dout is not None:
        r |= {"dq": np.zeros(x.q.shape), "dk": np.zeros(x.k.shape), "dv": np.zeros(x.v.shape)}
        if "sinks" in o:
            r["dsinks"] = np.zeros(heads)

    for b, h in np.ndindex(batch, heads):
        g = h // (heads // x.k.shape[1])
        q, k, v = (t.astype(np.float64) for t in (x.q[b, h], x.k[b, g], x.v[b, g]))
        capped = cap * np.tanh(scale * q @ k.T / cap) if cap else scale * q @ k.T
        bias_scale = float(o["bias_scales"][h]) if "bias_scales" in o else 1
        s = capped + bias_scale * x.dense("bias", b, h).astype(np.float64) if "bias" in o else capped
        if "alibi" in o:
            p, j = x.positions(b)
            s = s - float(o["alibi"][h]) * np.abs(p - j)
        s = np.where(x.visible(b, h), s, -np.inf)
        s = np.hstack([s, np.full((rows, 1), o["sinks"][h] if "sinks" in o else -np.inf)])
        top = s.max(axis=1, keepdims=True)
        e = np.exp(s - np.where(top == -np.inf, 0, top))
        total = np.maximum(e.sum(axis=1, keepdims=True), 1)
        prob, sink_prob = e[:, :-1] / total, e[:, -1:] / total
        dropout = 1 if kept is None else kept[b, h] / (1 - o["dropout"])
        r["out"][b, h] = prob * dropout @ v
        r["lse"][b, h] = (top + np.log(total))[:, 0]
        if "weights" in r:
            r["weights"][b, h] = prob * dropout
        if x.dout is None:
            continue
        dout = x.dout[b, h].astype(np.float64)
        delta = (dout * r["out"][b, h]).sum(axis=1, keepdims=True)
        ds = prob * (dout @ v.T * dropout - delta) * (1 - (capped / cap) ** 2 if cap else 1) * scale
        r["dq"][b, h] = ds @ k
        r["dk"][b, g] += ds.T @ q
        r["dv"][b, g] += (prob * dropout).T @ dout
        if "sinks" in o:
            r["dsinks"][h] -= (sink_prob * delta).sum()
    return r
