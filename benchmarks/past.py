"""Past periods: how long `explain` takes, and what they keep within their budget and beyond it."""

import time
from datetime import timedelta
from functools import partial

import numpy as np

import incremental_info as ii
from benchmarks.harness import at_most, best_times, duration, row, table
from incremental_info.monitor import Monitor
from tests.helpers.streams import agreeing

START, DAY = 1_704_067_200, 86_400


def month(rows, classes, groups):
    monitor = Monitor(by="group", window=ii.Sliding(timedelta(hours=1)))
    keys = np.random.default_rng(1).integers(groups, size=rows)
    times = np.linspace(START, START + 30 * DAY, rows, endpoint=False)
    monitor.update_many(*agreeing(rows, classes), t=times, features={"group": keys})
    return monitor


def targets():
    table("explain: 30 days of 2 million rows, 60 classes and 30 groups", "Days", "Seconds")
    monitor = month(2 * 10**6, 60, 30)
    for first, end in ((0, 30), (15, 30), (11, 12)):
        (seconds,) = best_times(partial(monitor.explain, START + first * DAY, START + end * DAY))
        row(f"{first + 1} to {end}", at_most(seconds, 0.2))


def growth():
    table("A month of past periods", "Rows, classes, groups", "A row", "State", "explain")
    for sizes in ((10**6, 10, 20), (10**7, 10, 20), (10**6, 100, 20), (10**7, 100, 200)):
        start = time.perf_counter()
        monitor = month(*sizes)
        each = (time.perf_counter() - start) / sizes[0]
        (seconds,) = best_times(partial(monitor.explain, START, START + 30 * DAY))
        state = f"{len(monitor.to_bytes()) / 1e6:.1f} MB"
        row("; ".join(f"{size:,}" for size in sizes), duration(each), state, duration(seconds))
