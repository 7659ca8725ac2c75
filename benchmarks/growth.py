"""Whether time and memory grow faster than the job, at ten times its size."""

import tracemalloc
from functools import partial

import numpy as np

import incremental_info as ii
from benchmarks.harness import best_times, duration, row, table
from incremental_info import batch
from tests.helpers.streams import agreeing


def filled(true, pred, window=None):
    counted = ii.Contingency(window)
    counted.update_many(true, pred)
    return counted


def one_by_one(true, pred):
    counted = ii.Contingency()
    for pair in zip(true, pred, strict=True):
        counted.update(*pair)
    return counted


def small_groups(count):
    groups, rows = ii.Grouped(), np.arange(4 * count)
    groups.update_many(rows // 4, rows % 2, rows // 2 % 2)
    return groups


JOBS = {
    "Cells of a full grid": lambda n: partial(filled, *np.divmod(np.arange(n), 1000)),
    "Cells that each bring two new labels": lambda n: partial(one_by_one, range(n), range(n)),
    "Samples in a sliding window": lambda n: partial(filled, *agreeing(n, 10), ii.Sliding(n)),
    "Cells saved and loaded": lambda n: partial(
        lambda table: ii.Contingency.from_bytes(table.to_bytes()),
        filled(*np.divmod(np.arange(n), 1000)),
    ),
    "Rows of batch.scores, k = 100": lambda n: partial(batch.scores, *agreeing(n, 100)),
}


def bytes_kept(work):
    tracemalloc.start()
    result = work()
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    del result
    return size


def report(name, job, sizes):
    works = {size: job(size) for size in sizes}
    times = [duration(t / n) for t, n in zip(best_times(*works.values()), works, strict=True)]
    row(name, *times, *(f"{bytes_kept(work) / size:.0f}" for size, work in works.items()))


def run():
    table(
        "Growth",
        "For each of",
        "Time at 300,000",
        "at 3,000,000",
        "Bytes kept at 300,000",
        "at 3,000,000",
    )
    for name, job in JOBS.items():
        report(name, job, (300_000, 3_000_000))
    name = "Groups of four cells, at 100,000 and 1,000,000"
    report(name, lambda n: partial(small_groups, n), (10**5, 10**6))
