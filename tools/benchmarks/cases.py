"""The problems that both PyTorch and clattn run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch

TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


@dataclass(frozen=True)
class Case:
    dtype: str
    tokens: int
    mask: str  # "full", "causal", "window", "prefix", or "decode": one query, which sees every token
    keys: int = 0  # in the window or the prefix
    dim: int = 128
    heads: int = 8
    batch: int = 1
    rival: str = ""  # the backend that the ratio is against; default the fastest that takes the case
    group: int = 1  # the query heads that share a key head

    @property
    def decodes(self) -> bool:
        return self.mask == "decode"

    @property
    def query_shape(self) -> tuple[int, int, int, int]:
        return self.batch, self.heads, 1 if self.decodes else self.tokens, self.dim

    @property
    def key_shape(self) -> tuple[int, int, int, int]:
        return self.batch, self.heads // self.group, self.tokens, self.dim

    @property
    def name(self) -> str:
        heads = f"{self.heads}/{self.heads // self.group}" if self.group > 1 else self.heads
        shape = f"{self.batch}x{heads}x{self.tokens}x{self.dim}"
        return f"{self.dtype} {shape} {self.mask} {self.keys or ''}".strip()

    @property
    def flags(self) -> list[str]:
        mask = [] if self.mask in ("full", "decode") else [f"--{self.mask}"]
        return ["--dtype", self.dtype, *mask, *([str(self.keys)] if self.keys else [])]

    def visible(self, device: str) -> tuple[torch.Tensor, torch.Tensor]:
        """Returns the first key that each query sees, and one past the last."""
        after = torch.arange(self.tokens if self.decodes else 1, self.tokens + 1, device=device)
        begin = (after - self.keys).clamp(min=0) if self.mask == "window" else torch.zeros_like(after)
        least_end = {"full": self.tokens, "prefix": self.keys}.get(self.mask, 0)
        return begin, after.clamp(min=least_end)

    @property
    def flops(self) -> int:
        begin, end = self.visible("cpu")
        return 4 * self.dim * self.batch * self.heads * int((end - begin).sum())

    @property
    def key_bytes(self) -> int:
        """Returns the size of K and V together."""
        return 2 * int(TYPES[self.dtype].itemsize * torch.Size(self.key_shape).numel())

    def random_inputs(self, device: str) -> list[torch.Tensor]:
        torch.manual_seed(0)
        shapes = self.query_shape, self.key_shape, self.key_shape
        return [torch.randn(shape, device=device).to(TYPES[self.dtype]) for shape in shapes]

    def torch_mask(self, device: str) -> dict[str, Any]:
        if self.mask in ("full", "causal", "decode"):
            return {"is_causal": self.mask == "causal"}
        begin, end = self.visible(device)
        keys = torch.arange(self.tokens, device=device)
        return {"attn_mask": (begin[:, None] <= keys) & (keys < end[:, None])}


def decoding(dtype: str, batch: int = 1) -> Case:
    return Case(dtype, 16384, "decode", heads=32, group=4, batch=batch)


SUITES = {
    "cpu": [
        Case("f32", 2048, "causal", dim=64),
        Case("f32", 2048, "full"),
        Case("f32", 2048, "causal"),
        Case("f16", 2048, "causal"),
        Case("bf16", 2048, "causal"),
        Case("f32", 4096, "window", 512),
        Case("f32", 4096, "prefix", 1024),
        decoding("f32"),
        decoding("f16"),
    ],
    "gpu": [
        Case("f16", 4096, "causal", heads=16, batch=4, rival="flash"),
        Case("f16", 8192, "causal", heads=16, batch=2, rival="flash"),
        Case("f16", 16384, "causal", heads=16, rival="flash"),
        Case("bf16", 8192, "causal", heads=16, rival="flash"),
        Case("f16", 8192, "causal", heads=32, dim=64, rival="flash"),
        Case("f16", 8192, "full", heads=16, rival="flash"),
        Case("f32", 4096, "causal", heads=16),
        Case("f16", 8192, "window", 1024, heads=16),
        Case("f16", 8192, "prefix", 2048, heads=16),
        decoding("f32"),
        decoding("f16"),
        decoding("f32", batch=8),
        decoding("f16", batch=16),
    ],
}
