"""Rows into a new `Monitor`, which is read at the end: one by one, in bulk, and in 100 columns."""

import threading
import time
from functools import partial

import numpy as np

import incremental_info as ii
from benchmarks.harness import at_most, best_times, duration, row, table
from benchmarks.per_sample import Empty, own_copy, pairs_of, scored
from incremental_info.monitor import Monitor
from tests.helpers.streams import agreeing

WINDOWS = {"no window": None, "Sliding(1000)": ii.Sliding(1000), "Fading(500)": ii.Fading(500)}
YEAR = 365 * 86_400


def one_by_one(pairs):
    monitor = Monitor(window=ii.Sliding(1000))
    for true, pred in pairs:
        monitor.update(true, pred)
    monitor.snapshot()


def in_bulk(true, pred, columns=None, **settings):
    monitor = Monitor(**settings)
    monitor.update_many(true, pred, features=columns)
    monitor.snapshot()


def in_batches(size, true, pred, columns=None, **settings):
    monitor = Monitor(window=ii.Sliding(1000), **settings)
    for start in range(0, len(pred), size):
        rows = slice(start, start + size)
        features = columns and {name: each[rows] for name, each in columns.items()}
        monitor.update_many(None if true is None else true[rows], pred[rows], features=features)
    monitor.snapshot()
    return monitor


def embeddings(count):
    random = np.random.default_rng(0)
    clusters = random.integers(10, size=count)
    vectors = random.normal(size=(10, 384))[clusters] + 2 * random.normal(size=(count, 384))
    return clusters, vectors.astype(np.float32)


def compared(name, work, count, target):
    pairs, empty, floor = pairs_of(10, count=200_000), Empty(), own_copy(scored)
    ours, calls = best_times(work, lambda: floor(empty, pairs), seconds=2)
    row(name, duration(ours / count), at_most(ours / count / (calls / len(pairs)), target))


def longest_wait(pred, features, times):
    """Of a reader for a snapshot, from a new monitor's first row on."""
    monitor = Monitor(drift=features, window=ii.Sliding(100_000))
    feeder = threading.Thread(
        target=monitor.update_many, args=(pred, pred), kwargs={"features": features, "t": times}
    )
    feeder.start()
    waits, is_feeding = [], True
    while is_feeding:
        is_feeding, start = feeder.is_alive(), time.perf_counter()
        monitor.snapshot()
        waits.append(time.perf_counter() - start)
        time.sleep(0.05)
    return max(waits)


def short_batches():
    table("Feeding a monitor in batches, Sliding(1000)", "Work", "Each", "Over empty calls")
    true, pred = agreeing(200_000, 10)
    for size, target in ((10, 40), (100, 12), (1000, 8)):
        work = partial(in_batches, size, true, pred)
        compared(f"Batches of {size:,}, a row", work, len(pred), target)
    work = partial(in_batches, 100, true[:50_000], pred[:50_000], on_event=lambda event: None)
    compared("Batches of 100 with on_event, a row", work, 50_000, 80)
    clusters, vectors = embeddings(30_000)

    def watch_embeddings():
        return in_batches(
            1000, None, clusters, {"embedding": vectors}, labelled=False, features=["embedding"]
        )

    compared("Batches of 1,000 embeddings of 384, a value", watch_embeddings, vectors.size, 1)
    monitor = watch_embeddings()

    def one_more():
        monitor.update(None, clusters[0], features={"embedding": vectors[0]})
        monitor.snapshot()

    row("A snapshot of that monitor after one more row", duration(*best_times(one_more)), "")


def targets():
    table("Feeding a monitor, k = 10", "Work", "Each", "Over empty calls")
    pairs, (true, pred) = pairs_of(10, count=200_000), agreeing(10**6, 10)
    compared("update, a row", partial(one_by_one, pairs), len(pairs), 12)
    for name, window in WINDOWS.items():
        work = partial(in_bulk, true, pred, window=window)
        compared(f"update_many, {name}, a row", work, len(pred), 2.5)
    segments = {"site": np.random.default_rng(0).integers(20, size=len(pred))}
    work = partial(in_bulk, true, pred, segments, by="site", window=ii.Sliding(1000))
    compared("update_many, 20 segments, a row", work, len(pred), 6)
    numbers = np.random.default_rng(0).normal(size=(100, 200_000))
    features, pred = {f"x{n}": column for n, column in enumerate(numbers)}, pred[:200_000]
    work = partial(in_bulk, pred, pred, features, drift=features)
    compared("update_many, 100 drift columns, a value", work, numbers.size, 1)
    times = 1.7e9 + np.arange(len(pred)) / 100
    times[[150_000, -1]] += YEAR
    for name, own in (("window of 100,000", None), ("with rows dated a year ahead", times)):
        wait = longest_wait(pred, features, own)
        row(f"Its longest wait for a snapshot, in seconds: {name}", at_most(wait, 0.3), "")
