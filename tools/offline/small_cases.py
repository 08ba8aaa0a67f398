"""The kernels that run under Oclgrind, which is about a thousand times slower than a CPU runtime."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    items: int
    local_kib: int


SMALL = Limits(64, 16)


@dataclass(frozen=True)
class Case:
    """Most of its work is the plan's own check, whose problem spans a few tiles each way."""

    kernel: str
    dtype: str
    tiles: str
    head_dim: int = 16
    kv_dtype: str = ""  # if it differs
    all_features: bool = False
    limits: Limits | None = None
    keys: int = 21
    window: int = 0
    queries: int = 5
    is_usual: bool = True  # or else it runs only on request, since another case covers much the same code

    @property
    def is_checked(self) -> bool:
        """A backward twin's check would take minutes, so it has a problem of two tiles each way instead."""
        return not (self.is_twin and self.is_backward)

    @property
    def is_twin(self) -> bool:
        return "mma" in self.kernel

    @property
    def is_backward(self) -> bool:
        return self.kernel.startswith("backward")

    @property
    def forward_flags(self) -> list[str]:
        """For the forward pass that a backward case needs, which also decides the matrix unit."""
        if not self.is_twin:
            return ["--kernel=tiled", "--tiles=rows=1 keys=4 items=4 across=4 depth=4"]
        sizes = [size for size in self.tiles.split() if not size.startswith("v_local")]
        return ["--kernel", self.kernel.removeprefix("backward:"), "--tiles", " ".join(sizes)]

    def __str__(self) -> str:
        notes = ", all features" * self.all_features + f", {self.keys} keys" * (self.keys != Case.keys)
        if self.kv_dtype:
            notes += f", over {self.kv_dtype}"
        if self.limits:
            notes += f", within {self.limits.items} work-items and {self.limits.local_kib} KiB"
        return f"{self.kernel} {self.dtype}-{self.head_dim} [{self.tiles}]{notes}"


# Tiles are small, but leave tiled two pieces in each product, and some twins two subgroups.
CASES = [
    Case("tiled", "f32", "rows=8 keys=16 items=16 across=4 depth=8"),
    Case("tiled", "f16", "rows=4 keys=8 items=8 across=4 depth=4", head_dim=7, all_features=True),
    Case("tiled", "bf16", "keys=16 depth=16", head_dim=8, limits=SMALL, is_usual=False),
    Case("tiled", "f32", "rows=2 keys=16 items=8 across=4 depth=8", head_dim=3, keys=600),  # parks twice
    Case("mma:dpas8", "bf16", "rows=16 keys=32 items=16 team=2", head_dim=7),
    Case("mma:nvidia", "f16", "rows=32 keys=16 items=64", limits=SMALL),
    Case("mma:rdna3", "bf16", "rows=16 keys=16 items=32"),
    Case("mma:rdna4", "f16", "rows=16 keys=16 items=32", is_usual=False),
    Case("mma:cdna", "bf16", "rows=16 keys=16 items=64"),
    Case("mma:dpas8", "f16", "rows=16 keys=16 items=16", head_dim=7, all_features=True),
    Case("mma:dpas16", "bf16", "rows=32 keys=16 items=32", is_usual=False),
    # Its copies of K share each block's scale, and those of V are transposed.
    Case("mma:dpas8", "f16", "rows=16 keys=16 items=16", head_dim=32, kv_dtype="q8_0", is_usual=False),
    Case("decode:mma:dpas8", "f16", "rows=16 keys=16 items=80 split=16", head_dim=7),  # in teams of five
    # Its second split crosses key 4096, and so parks bf16 where its partial result will be.
    Case("decode:tiled", "f16", "rows=4 keys=16 items=8 across=4 depth=8 split=32", 7, keys=4112, window=50),
    Case("decode:tiled", "bf16", "rows=4 keys=8 items=8 across=4 depth=8 k_local=1 split=32"),
    Case(
        "decode:tiled", "f16", "rows=4 keys=16 items=8 across=4 depth=16 split=32", 32, "q8_0", is_usual=False
    ),
    Case("decode:gpu", "f16", "rows=2 keys=8 items=16 across=2 split=32"),
    Case(
        "decode:gpu",
        "f32",
        "rows=2 keys=8 items=16 across=2 split=32",
        head_dim=7,
        all_features=True,
        limits=SMALL,
    ),
    Case("backward:gpu", "f32", "rows=4 keys=8 items=8 across=4 depth=4", head_dim=8),
    Case(
        "backward:gpu",
        "bf16",
        "rows=4 keys=4 items=8 across=4 depth=4",
        head_dim=7,
        all_features=True,
        limits=SMALL,
    ),
    # One unit that sums a transposed tile, and the one that does not.
    Case(
        "backward:mma:dpas8",
        "f16",
        "rows=16 keys=16 items=16 q_local=1 v_local=1",
        head_dim=7,
        all_features=True,
        keys=53,
        queries=17,
    ),
    Case("backward:mma:nvidia", "bf16", "rows=16 keys=16 items=32 q_local=0 v_local=0", queries=17),
    Case("simple", "f32", "rows=4", head_dim=7, all_features=True, limits=SMALL),
]
