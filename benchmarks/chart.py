"""Draws the README's chart, docs/cost.png."""

from pathlib import Path

import river.metrics
from matplotlib.figure import Figure

from benchmarks.harness import duration
from benchmarks.per_sample import NMI, costs, pairs_of

LABELS = [2, 10, 30, 100, 300, 1000]


def run():
    ours, _, theirs = zip(
        *(
            costs(
                NMI(),
                pairs_of(k, count=max(20_000, 200 * k)),
                peer=river.metrics.NormalizedMutualInfo(),
            )
            for k in LABELS
        ),
        strict=True,
    )
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, times, colour in (
        ("River", theirs, "#d9730d"),
        ("incremental_info", ours, "#2a78d6"),
    ):
        axes.loglog(LABELS, times, "o-", color=colour)
        axes.annotate(
            name,
            (LABELS[2], times[2]),
            (0, 12),
            textcoords="offset points",
            color=colour,
            ha="center",
        )
    axes.set(title="Updating and reading NMI, for one sample", xlabel="labels on each side")
    axes.set_xticks(LABELS, [f"{k:,}" for k in LABELS])
    ticks = [1e-7, 1e-5, 1e-3, 1e-1]
    axes.set_yticks(ticks, map(duration, ticks))
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(Path(__file__).parents[1] / "docs" / "cost.png", dpi=110)
