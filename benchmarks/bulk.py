"""Whole columns at a time."""

from datetime import timedelta
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import sklearn.metrics

import incremental_info as ii
from benchmarks.harness import at_least, at_most, best_times, duration, row, table
from benchmarks.per_sample import Empty, own_copy, pairs_of, scored
from incremental_info import batch
from tests.helpers.streams import agreeing

ROWS = 10**7


def counted(true, pred, window=None, **options):
    return lambda: ii.Contingency(window).update_many(true, pred, **options)


def grouped(true, pred):
    frame = pl.DataFrame({"true": true, "pred": pred})
    return lambda: frame.group_by("true", "pred").len()


def heading(title):
    table(title, "Work", "A row", "Over a bare read", "Peer", "Times as fast")


def report(name, work, integers, target=None, peer=None):
    """The floor is a sum of the same labels as int64, whatever form the work has them in."""
    works = [work, lambda: integers[0].sum() + integers[1].sum(), *([peer[1]] if peer else [])]
    ours, floor, *theirs = (each / len(integers[0]) for each in best_times(*works))
    beside = (
        [f"{peer[0]} {duration(theirs[0])}", at_least(theirs[0] / ours, peer[2])]
        if peer
        else ["", ""]
    )
    row(name, duration(ours), at_most(ours / floor, target), *beside)


def windows():
    labels, seconds = agreeing(ROWS, 100), 1.7e9 + np.arange(ROWS) / 100
    for window in (ii.Fading(500), ii.Fading(10**6), ii.Sliding(10**6), ii.Sliding(ROWS)):
        target = 12 if isinstance(window, ii.Sliding) else 15
        report(f"Into {window}", counted(*labels, window), labels, target)
    for name, hours in (("a tenth", ROWS / 3.6e6), ("all", ROWS / 3.6e5)):
        work = counted(*labels, ii.Sliding(timedelta(hours=hours)), t=seconds)
        report(f"By time, in order, holding {name}", work, labels, 25)


def targets():
    heading("Bulk, 10^7 rows")
    for k in (10, 100, 1000):
        labels = agreeing(ROWS, k)
        peer = "Polars", grouped(*labels), None
        report(f"int64, k = {k:,}", counted(*labels), labels, 2 if k < 1000 else 8, peer)
    for k in (10, 100):
        labels = agreeing(ROWS, k)
        texts = ["cluster " + pl.Series(side).cast(pl.String) for side in labels]
        peer = "Polars", grouped(*texts), 1
        report(f"Polars strings, k = {k}", counted(*texts), labels, peer=peer)
    report("Arrow strings", counted(*(side.to_arrow() for side in texts)), labels, 12, peer)
    windows()

    table("Traces and batch references", "Work", "Ours", "Beside", "Ratio")
    true, pred = agreeing(200_000, 10)
    pairs, loop, empty = pairs_of(10, count=len(true)), own_copy(scored), Empty()
    times = best_times(
        lambda: ii.Contingency().trace(true, pred, ["nmi"]), lambda: loop(empty, pairs)
    )
    ours, floor = (each / len(true) for each in times)
    row(
        "trace of NMI, a sample",
        duration(ours),
        f"empty calls {duration(floor)}",
        at_most(ours / floor, 1),
    )
    labels = agreeing(10**6, 100)
    for name, target in (
        ("normalized_mutual_info_score", None),
        ("adjusted_mutual_info_score", 500),
    ):
        ours, theirs = (
            best_times(partial(getattr(module, name), *labels), least_rounds=1)[0]
            for module in (batch, sklearn.metrics)
        )
        beside = f"scikit-learn {duration(theirs)}"
        row(f"{name}, 10^6 rows, k = 100", duration(ours), beside, at_least(theirs / ours, target))


def ordinary():
    heading("Other columns, 10^7 rows (k = 100 unless named)")
    labels = agreeing(ROWS, 100)
    for name, spell in {
        "int8": lambda side: side.astype(np.int8),
        "int32": lambda side: side.astype(np.int32),
        "Strided int64": lambda side: np.repeat(side, 2)[::2],
        "Widely spaced int64": lambda side: side * 10**14,
        "float64": lambda side: side.astype(float),
        "pandas categorical": lambda side: pd.Series(side).astype("category"),
        "List of ints": np.ndarray.tolist,
    }.items():
        report(name, counted(*map(spell, labels)), labels)
    weights = np.random.default_rng(0).random(ROWS) + 0.5
    report("Weights", counted(*labels, w=weights), labels)
    report("Into Sliding(1000)", counted(*labels, ii.Sliding(1000)), labels)
    labels = agreeing(ROWS, 10**6)
    report("k = 10^6", counted(*labels), labels, peer=("Polars", grouped(*labels), None))
