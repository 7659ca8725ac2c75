"""A table for each of many keys."""

from datetime import timedelta

import numpy as np
import polars as pl

import incremental_info as ii
from benchmarks.growth import bytes_kept, small_groups
from benchmarks.harness import at_most, best_times, duration, row, table
from tests.helpers.streams import agreeing

ROWS, GROUPS = 4 * 10**6, 10**4


def beside(name, ours, peer_name, peer, count=1, target=None):
    mine, theirs = (each / count for each in best_times(ours, peer, seconds=2))
    row(name, duration(mine), f"{peer_name} {duration(theirs)}", at_most(mine / theirs, target))


def one_by_one(window, keys):
    true, pred = (side.tolist() for side in agreeing(len(keys), 10))
    samples = list(zip(keys, true, pred, map(float, range(len(keys))), strict=True))

    def in_groups():
        groups = ii.Grouped(window)
        for key, label, cluster, time in samples:
            groups.update(key, label, cluster, 1.0, time)

    def in_one_table():
        counted = ii.Contingency(window)
        for _, label, cluster, time in samples:
            counted.update(label, cluster, 1.0, time)

    return in_groups, "a table", in_one_table, len(keys)


def targets():
    table("Groups", "Work", "Ours", "Beside", "Ratio")
    keys = np.random.default_rng(1).integers(GROUPS, size=ROWS)
    for k in (10, 100):
        frame = pl.DataFrame(dict(zip("gyc", (keys, *agreeing(ROWS, k)), strict=True)))

        def ours(frame=frame):
            (groups := ii.Grouped()).update_many(*frame)
            return groups.scores(["nmi"])

        name = f"4 million rows into 10,000 groups and every NMI, k = {k}"
        beside(name, ours, "Polars", lambda frame=frame: frame.group_by(*"gyc").len(), target=1)
    some = (keys[:100_000] % 100).tolist()
    beside("update, 100 groups", *one_by_one(None, some))
    beside("The same by time", *one_by_one(ii.Sliding(timedelta(seconds=5000)), some))
    size = bytes_kept(lambda: small_groups(GROUPS)) / GROUPS
    row("A group of four cells (target 2 KB)", f"{size:,.0f} bytes", "", "")
