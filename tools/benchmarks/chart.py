"""The README's chart: one bar for each row of the benchmark."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from matplotlib import pyplot

from .against_torch import Comparison
from .peers import TITLES


def draw_chart(rows: Sequence[Comparison], path: Path) -> None:
    pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "clattn", "font.family": "sans-serif"}
    figure, axes = pyplot.subplots(figsize=(8.5, 0.9 + 0.3 * len(rows)), layout="constrained")
    bars = axes.barh(
        [f"{row.group}: {row.case}" for row in rows], [row.ratio for row in rows], color="#2a6fb0"
    )
    axes.bar_label(bars, [f"{row.ratio:.2f}x {TITLES.get(row.rival, 'PyTorch')}" for row in rows], padding=4)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(
        xlabel="Speed, where the fastest peer in each row is 1",
        xlim=(0, 1.4 * max(row.ratio for row in rows)),
    )
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None})
