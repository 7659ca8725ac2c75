"""Each group equals a table of its own."""

import copy
import gc
import math
import pickle
import tracemalloc
import weakref
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import incremental_info as ii
from incremental_info._windows import goes_by_time
from tests.helpers.strategies import (
    assert_same_scores,
    columns,
    labels,
    real_weights,
    whole_weights,
)
from tests.helpers.streams import agreeing

SECONDS = timedelta(seconds=6)
WINDOWS = [None, ii.Sliding(4), ii.Sliding(SECONDS), ii.Fading(3), ii.Fading(SECONDS)]
every_window = pytest.mark.parametrize("window", WINDOWS, ids=str)
keys = st.sampled_from(["fr", "de", None, 1, (0, "x")])
streams = st.one_of(
    st.lists(st.tuples(keys, labels, labels, weights, st.integers(0, 20)), max_size=40)
    for weights in (whole_weights, real_weights)
)


def grouped(stream, window):
    groups = ii.Grouped(window)
    for row in stream:
        groups.update(*row)
    return groups


def assert_equals_own_tables(groups, stream):
    tables, clock = {key: ii.Contingency(groups.window) for key, *_ in stream}, 0
    for key, true, pred, w, t in stream:
        tables[key].advance(clock)
        tables[key].update(true, pred, w, t)
        clock = max(clock, t)
    for table in tables.values():
        table.advance(clock)
    assert set(groups) == {key for key, table in tables.items() if table.total}
    found = groups.scores()
    for place, key in enumerate(found.pop("group")):
        expected = {"total": tables[key].total, **tables[key].scores()}
        own, expected = (
            {name: x[name] for name in found}
            for x in ({n: c[place] for n, c in found.items()}, expected)
        )
        if isinstance(groups.window, ii.Fading):
            assert own == pytest.approx(expected, rel=1e-9, abs=1e-9)
        else:
            assert_same_scores(own, expected)
            assert_same_scores(groups[key], tables[key])
            assert groups[key].cells() == tables[key].cells()
    return sum(table.late for table in tables.values())


@every_window
@given(streams)
def test_a_group_equals_its_own_table(window, stream):
    groups = grouped(stream, window)
    assert groups.late == assert_equals_own_tables(groups, stream)


@every_window
@given(streams, st.sampled_from([1, 100]))
def test_bulk_equals_the_loop(window, stream, copies):
    groups, looped = ii.Grouped(window), grouped(stream * copies, window)
    groups.update_many(*columns(stream * copies, 5))
    np.testing.assert_equal(groups.scores(["nmi", "purity"]), looped.scores(["nmi", "purity"]))


@every_window
@given(streams, streams)
def test_it_goes_on_after_saving(window, first, second):
    groups = grouped(first, window)
    for loaded in (ii.Grouped.from_bytes(groups.to_bytes()), pickle.loads(pickle.dumps(groups))):
        assert list(loaded) == list(groups)
        loaded.update_many(*columns(second, 5))
        assert loaded.late == assert_equals_own_tables(loaded, first + second)


@every_window
@given(streams, streams)
def test_merging_equals_feeding(window, first, second):
    groups, other = grouped(first, window), grouped(second, window)
    if window and not goes_by_time(window):
        with pytest.raises(ValueError, match="no common order"):
            groups.merge(other)
        return
    groups.merge(other)
    assert_equals_own_tables(groups, first + second)


@pytest.mark.parametrize("window", [ii.Sliding(SECONDS), ii.Fading(SECONDS)], ids=str)
def test_idle_groups_go_and_are_freed(window):
    class Key:
        pass

    groups, key = ii.Grouped(window), Key()
    for time in (5, 3, 4):
        groups.update(key, 0, 0, t=time)
    groups.update("busy", 0, 0, t=1000)
    assert list(groups) == ["busy"]
    reference, key = weakref.ref(key), None
    gc.collect()
    assert reference() is None
    groups.advance(2000)
    assert (len(groups), groups.total, groups.scores(["nmi"])["group"]) == (0, 0, [])
    with pytest.raises(KeyError):
        groups["busy"]


@pytest.mark.parametrize("column", [list, np.array, pd.Series, pl.Series])
def test_keys_follow_the_rules_for_labels(column):
    groups = ii.Grouped()
    groups.update_many(column([1.0, math.nan, 2.5] * 500), *agreeing(1500, 3))
    groups.update(np.int64(1), 0, 0)
    groups.update(math.nan, 0, 0)
    frame = pd.DataFrame(groups.scores(["nmi"], min_total=501))
    assert frame.total.tolist() == [501, 501]
    assert list(groups) == [1, None, 2.5]
    assert math.nan in groups


@every_window
def test_a_refused_call_changes_nothing(window):
    groups = grouped([("a", 0, 0, 2.0**53, 1)], window)
    before = groups.to_bytes()
    for call, arguments in (
        (groups.update, ("new", [], 0, 1, 9)),
        (groups.update, ([], 0, 0, 1, 9)),
        (groups.update, ("new", 0, 0, -1, 9)),
        (groups.update_many, (["new", "a"], [0, 0], [0, 0], [1, 2.0**53], 1)),
        (groups.update_many, (["new"], [0, 0], [0, 0], None, 1)),
        (groups.merge, (copy.copy(groups),)),
        (groups.scores, (["nope"],)),
    ):
        with pytest.raises((TypeError, ValueError)):
            call(*arguments)
        assert groups.to_bytes() == before


def test_a_group_of_four_cells_takes_under_2_kb_also_after_being_read():
    tracemalloc.start()
    groups, rows = ii.Grouped(), np.arange(8000)
    groups.update_many(rows // 4, rows % 4, rows % 4)
    groups.scores()
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert size / len(groups) < 2000
