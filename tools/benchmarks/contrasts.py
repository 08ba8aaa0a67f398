"""What a feature costs or saves: pairs of `clattn bench` problems that differ in that alone."""

from __future__ import annotations

import itertools
import math
import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

from .executable import Clattn


@dataclass(frozen=True)
class Pair:
    name: str
    flags: str
    baseline: str


def decode_pairs(batch: int) -> list[Pair]:
    f16 = f"--heads 32 --kv-heads 8 --queries 1 --keys 16384 --dtype f16 --batch {batch}"
    changes = {
        "q8_0 against f16": "--kv-dtype q8_0",
        "q4_0 against f16": "--kv-dtype q4_0",
        "q8_0 in integers against f16": "--kv-dtype q8_0 --compute-dtype q8_0",
        "q4_0 in integers against f16": "--kv-dtype q4_0 --compute-dtype q8_0",
        "pages of 16 against contiguous": "--page-size 16",
        "tokens first against heads first": "--layout bshd",
        "tokens first in pages against heads first": "--layout bshd --page-size 16",
    }
    return [Pair(f"decode, batch {batch}: {name}", f"{f16} {flags}", f16) for name, flags in changes.items()]


def window_pair(batch: int, paged: bool = False) -> Pair:
    window = f"--heads 32 --kv-heads 8 --queries 1 --window 1024 --dtype f16 --batch {batch}"
    window += " --page-size 16" if paged else ""
    name = f"decode, batch {batch}{', paged' if paged else ''}: window 1,024 at 160k keys against 16k"
    return Pair(name, f"{window} --keys 163840", f"{window} --keys 16384")


def hidden_pair() -> Pair:
    one = "--heads 32 --kv-heads 8 --queries 1 --dtype f16"
    name = "decode: 700 keys of 32,900 by dense mask against those alone"
    return Pair(name, f"{one} --keys 32900 --documents 47 --dense", f"{one} --keys 700")


def document_pairs(layer: str) -> list[Pair]:
    one = f"{layer} --tokens 4096 --causal"
    return [
        Pair("8 documents by mask_fn against one", f"{one} --documents 8", one),
        Pair("8 documents by dense mask against one", f"{one} --documents 8 --dense", one),
    ]


def training_pairs(layer: str) -> list[Pair]:
    causal = f"{layer} --causal"
    both = f"{causal} --backward"
    return [
        Pair("forward: 6 draft steps against causal", f"{causal} --draft-steps 6", causal),
        Pair("both passes: 6 draft steps against causal", f"{both} --draft-steps 6", both),
        Pair("both passes: dropout against none", f"{both} --dropout 0.1", both),
    ]


# By device, then by group.
PAIRS = {
    "cpu": {
        "caches": [*decode_pairs(1), window_pair(1), hidden_pair()],
        "documents": document_pairs("--heads 8"),
        "training": training_pairs("--heads 8 --tokens 2048"),
    },
    "gpu": {
        "caches": [
            *decode_pairs(1),
            *decode_pairs(32),
            window_pair(1),
            window_pair(256, paged=True),  # only with the pages behind the window freed do so many fit
        ],
        "documents": document_pairs("--heads 16 --batch 4 --dtype f16"),
        "training": training_pairs("--heads 16 --batch 4 --tokens 4096 --dtype bf16"),
    },
}


@dataclass
class Timing:
    flags: str
    kernel: str = ""
    ms: float = math.inf
    rounds_ms: list[float] = field(default_factory=list)  # each round's median call
    summary_ms: float | None = None
    gb_per_s: float | None = None
    read_gb_per_s: float = 0  # the device's best, of those measured just before these calls

    def try_again(self, clattn: Clattn) -> None:
        print(self.flags, file=sys.stderr)
        answer = clattn.bench(*self.flags.split())
        result = answer["results"][0]
        self.read_gb_per_s = max(self.read_gb_per_s, answer.get("read_gb_per_s", 0))
        self.rounds_ms.append(result["median_ms"])
        if result["min_ms"] < self.ms:
            self.kernel, self.ms, self.gb_per_s = result["kernel"], result["min_ms"], result.get("gb_per_s")
        if "summary_ms" in result:
            self.summary_ms = min(result["summary_ms"], self.summary_ms or math.inf)


@dataclass
class Contrast:
    group: str
    name: str
    timing: Timing
    baseline: Timing


def measure_contrasts(group: str, pairs: list[Pair], clattn: Clattn, rounds: int) -> Iterator[Contrast]:
    """A baseline takes turns with its own rivals alone, so that they meet the same load on the machine."""
    for flags, sharing in itertools.groupby(pairs, key=lambda pair: pair.baseline):
        baseline = Timing(flags)
        rows = [Contrast(group, pair.name, Timing(pair.flags), baseline) for pair in sharing]
        for _ in range(rounds):
            for timing in (baseline, *(row.timing for row in rows)):
                timing.try_again(clattn)
        yield from rows


def contrast_cells(row: Contrast) -> dict[str, str]:
    ms, summary_ms, gb_per_s = row.timing.ms, row.timing.summary_ms, row.timing.gb_per_s
    # The best of thousands of short calls is a matter of luck, and neighbours in time meet the same load.
    ratios = [base / own for base, own in zip(row.baseline.rounds_ms, row.timing.rounds_ms, strict=True)]
    return {
        "clattn against itself": row.name,
        "ms": f"{ms:.3f}",
        "Baseline ms": f"{row.baseline.ms:.3f}",
        "Speed": f"{row.baseline.ms / ms:.2f}x",
        "Median of rounds": f"{statistics.median(ratios):.2f}x",
        "Range": f"{min(ratios):.2f} to {max(ratios):.2f}",
        "Summary ms": "-" if summary_ms is None else f"{summary_ms:.3f}",
        "Speed with it": "-" if summary_ms is None else f"{row.baseline.ms / (ms + summary_ms):.2f}x",
        "Of bandwidth": "-" if gb_per_s is None else f"{gb_per_s / row.timing.read_gb_per_s:.0%}",
        "Kernel": row.timing.kernel,
    }
