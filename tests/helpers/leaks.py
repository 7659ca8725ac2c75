"""Labels that come and go must all be let go. `make leaks` runs this over 10^7 updates."""

import gc
import sys
import warnings
from datetime import timedelta

import incremental_info as ii
from incremental_info import drift, metrics
from incremental_info.feature_selection import MutualInfoSelector


class Label:
    alive = 0

    def __init__(self):
        Label.alive += 1

    def __del__(self):
        Label.alive -= 1


def churn(steps):
    """Seven updates a step. Gives the most labels that the objects held at the end."""
    plain, divergence = ii.Contingency(), drift.Divergence({0: 1}, pseudocount=1)
    windows = ii.Sliding(50), ii.Sliding(timedelta(seconds=50)), ii.Fading(5)
    windowed = [metrics.Report(["nmi", "purity"], window=window) for window in windows]
    detector, selector = drift.InfoDrift(), MutualInfoSelector(1, window=ii.Sliding(50))
    for step in range(steps):
        label = Label()
        plain.update(label, (label, step))
        plain.score("q0")
        plain.revert(label, (label, step))
        for metric in windowed:
            metric.update(step % 3, label, t=step - step % 7 * 9)
            metric.get()
        divergence.update(label)
        divergence.score("kl")
        detector.update(label)
        selector.learn_one({"a": label, "b": step % 2}, label)
        if step % 1000 == 0:
            windowed[0].update_many([label] * 9, [Label()] * 9)
    return Label.alive


def check(steps):
    with warnings.catch_warnings(action="ignore"):
        churn(2000)
        gc.collect()
        blocks, references = sys.getallocatedblocks(), sys.getrefcount(None)
        held = churn(steps)
    gc.collect()
    grown = sys.getallocatedblocks() - blocks, abs(sys.getrefcount(None) - references)
    assert held < 67_000, held  # The detector's history is most of it.
    assert Label.alive == 0, Label.alive
    assert max(grown) < 500, grown
    return f"{7 * steps:,} updates: {held:,} labels held at the end, and none left after it"


if __name__ == "__main__":
    print(check(1_430_000))
