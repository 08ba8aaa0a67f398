"""The problems that both PyTorch and clattn run. This file needs only the standard library."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Case:
    dtype: str
    tokens: int
    mask: str  # "full", "causal", "window", "prefix", or "decode": a few queries, which see every token
    keys: int = 0  # in the window or the prefix
    dim: int = 128
    heads: int = 8
    batch: int = 1
    rival: str = ""  # the backend that the ratio is against; default the fastest that takes the case
    group: int = 1  # the query heads that share a key head
    last: int = 0  # only so many last tokens are queries; default all
    backward: bool = False

    @property
    def decodes(self) -> bool:
        return self.mask == "decode"

    @property
    def queries(self) -> int:
        return self.last or self.tokens

    @property
    def query_shape(self) -> tuple[int, int, int, int]:
        return self.batch, self.heads, self.queries, self.dim

    @property
    def key_shape(self) -> tuple[int, int, int, int]:
        return self.batch, self.heads // self.group, self.tokens, self.dim

    @property
    def name(self) -> str:
        heads = f"{self.heads}/{self.heads // self.group}" if self.group > 1 else self.heads
        shape = f"{self.batch}x{heads}x{self.tokens}x{self.dim}"
        mask = f"{self.mask} {self.keys}" if self.keys else self.mask
        queries = f", {self.last} queries" if self.last > 1 else ""
        return f"{self.dtype} {shape} {mask}{queries}"

    @property
    def flags(self) -> list[str]:
        mask = [] if self.mask in ("full", "decode") else [f"--{self.mask}"]
        return ["--dtype", self.dtype, *mask, *([str(self.keys)] if self.keys else [])]

    @property
    def bench_flags(self) -> list[str]:
        """Returns the flags with which `clattn bench` makes this problem up."""
        sizes = ["--batch", str(self.batch), "--queries", str(self.queries), "--keys", str(self.tokens)]
        return [*self.flags, *self.head_flags, *sizes, *["--backward"] * self.backward]

    @property
    def head_flags(self) -> list[str]:
        return [
            "--heads",
            str(self.heads),
            "--kv-heads",
            str(self.heads // self.group),
            "--dim",
            str(self.dim),
        ]


def decoding(dtype: str, batch: int = 1, queries: int = 1) -> Case:
    return Case(dtype, 16384, "decode", heads=32, group=4, batch=batch, last=queries)


def against_flash(dtype: str, tokens: int, mask: str = "causal", **others: Any) -> Case:
    return Case(dtype, tokens, mask, **{"heads": 16, "rival": "flash", **others})


# By device, then by group.
SUITES = {
    "cpu": {
        "prefill": [
            Case("f32", 2048, "full", dim=64),
            Case("f32", 2048, "causal", dim=64),
            Case("f32", 2048, "full"),
            Case("f32", 2048, "causal"),
            Case("f16", 2048, "causal"),
            Case("bf16", 2048, "causal"),
            Case("f32", 4096, "window", 512),
            Case("f32", 4096, "prefix", 1024),
        ],
        "short": [Case("f32", tokens, mask) for tokens in (128, 512) for mask in ("full", "causal")],
        "batches": [
            Case("f32", 128, "full", dim=64, batch=32),
            Case("f32", 128, "causal", batch=32),
            Case("f32", 512, "causal", batch=8),
            Case("bf16", 512, "causal", batch=8),
        ],
        "sizes": [Case("f32", 2048, mask, dim=dim) for dim in (80, 96, 256) for mask in ("full", "causal")],
        "decoding": [decoding("f32"), decoding("f16")],
        "few": [decoding(dtype, queries=queries) for dtype in ("f32", "f16") for queries in (2, 4, 8, 16)],
        "training": [
            Case("f32", 2048, "causal", backward=True),
            Case("f32", 4096, "window", 512, backward=True),
            Case("f32", 4096, "causal", last=1024, backward=True),
        ],
    },
    "gpu": {
        "prefill": [
            against_flash("f16", 4096, batch=4),
            against_flash("f16", 8192, batch=2),
            against_flash("f16", 16384),
            against_flash("bf16", 8192),
            against_flash("f16", 8192, heads=32, dim=64),
            against_flash("f16", 8192, "full"),
            Case("f32", 4096, "causal", heads=16),
            Case("f16", 8192, "window", 1024, heads=16),
            Case("f16", 8192, "prefix", 2048, heads=16),
        ],
        "short": [against_flash("f16", tokens) for tokens in (128, 512)],
        "batches": [against_flash("f16", 128, batch=128), against_flash("f16", 512, batch=32)],
        "sizes": [against_flash("f16", 8192, dim=dim) for dim in (80, 96, 256)],
        "decoding": [decoding("f32"), decoding("f16"), decoding("f32", batch=8), decoding("f16", batch=16)],
        "few": [decoding("f16", batch=8, queries=queries) for queries in (2, 4, 8, 16)],
        "training": [
            against_flash("bf16", 4096, batch=4, backward=True),
            Case("f32", 4096, "causal", heads=16, backward=True),
            Case("bf16", 8192, "window", 1024, heads=16, backward=True),
            against_flash("bf16", 8192, last=2048, backward=True),
        ],
    },
}
